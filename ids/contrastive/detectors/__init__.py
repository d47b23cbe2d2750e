"""Outlier detectors over weighted rows. Importing this package registers the built-in ones."""

from ids.contrastive.detectors import anomal_e, forest, neighbours
from ids.contrastive.detectors.base import DETECTORS, Detector, Points, State

__all__ = ["DETECTORS", "Detector", "Points", "State", "anomal_e", "forest", "neighbours"]
