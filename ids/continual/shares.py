"""How the buffer's capacity is shared among tasks, and between the two labels."""

from collections.abc import Sequence

import numpy as np


def fair_shares(capacity: int, available: Sequence[int]) -> list[int]:
    """Equal shares, as far as each can fill its own; what one leaves goes to the others."""
    shares = [0] * len(available)
    for served, index in enumerate(np.argsort(available, kind="stable")):
        shares[index] = min(available[index], capacity // (len(available) - served))
        capacity -= shares[index]
    return shares


def by_label(benign: np.ndarray, attack: np.ndarray, count: int) -> list[tuple[np.ndarray, int]]:
    """The benign rows and the attack rows, each with its share of `count`."""
    rows = [np.flatnonzero(benign), np.flatnonzero(attack)]
    return list(zip(rows, fair_shares(count, [len(part) for part in rows]), strict=True))
