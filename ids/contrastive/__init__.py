"""Anomal-E and its graph augmentations, computed on hosts and distinct host pairs."""
