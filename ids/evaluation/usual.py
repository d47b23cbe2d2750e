"""What benign flows look like, so that an alert can say what sets it apart."""

from dataclasses import dataclass

import numpy as np

_MOST_FLOWS = 20_000


@dataclass(frozen=True)
class Usual:
    """Each is [encoded features]. The bounds hold the middle 90% of the benign flows."""

    benign_low: np.ndarray
    benign_median: np.ndarray
    benign_high: np.ndarray

    @classmethod
    def of(cls, features: np.ndarray, benign: np.ndarray) -> "Usual | None":
        if not len(rows := np.flatnonzero(benign)):
            return None
        some = features[rows[:: len(rows) // _MOST_FLOWS + 1]]
        return cls(*np.quantile(some, [0.05, 0.5, 0.95], axis=0, method="nearest"))
