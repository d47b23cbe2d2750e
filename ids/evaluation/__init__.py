"""Metrics, thresholds and conditions: written once, for every method."""
