"""Anomal-E and its augmentations: the studies `augmentations`, `rates` and `search`."""
