"""What a detector is given, and what it must provide."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ids.registry import Registry

# Plain arrays, so that a fitted detector is saved without pickle. The entry "settings" lists the
# values that one fit serves, such as numbers of trees; one of them is chosen on validation flows.
State = dict[str, np.ndarray]


@dataclass(frozen=True)
class Points:
    """Rows that each stand for some flows. They are built on demand, as there may be millions."""

    counts: np.ndarray  # [rows], flows behind each; zero leaves a row out
    take: Callable[[np.ndarray], np.ndarray]  # row numbers → [len, width] float32

    def beside(self, other: "Points") -> "Points":
        first = len(self.counts)

        def take(rows: np.ndarray) -> np.ndarray:
            own = rows < first
            taken = np.concatenate([self.take(rows[own]), other.take(rows[~own] - first)])
            return taken[np.argsort(np.argsort(~own, kind="stable"))]

        return Points(np.concatenate([self.counts, other.counts]), take)

    def draw(self, flows: int, rng: np.random.Generator, times: int = 1) -> np.ndarray:
        """[times, at most `flows`]: the rows of flows drawn uniformly, without replacement."""
        ends = np.cumsum(self.counts)
        drawn = [rng.choice(ends[-1], min(flows, ends[-1]), replace=False) for _ in range(times)]
        return np.searchsorted(ends, drawn, side="right")

    def at_most(self, limit: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """(rows, counts): all of them if they are few enough, or else `limit` flows' worth."""
        rows = np.flatnonzero(self.counts)
        counts = self.counts[rows].astype(np.int64)
        if len(rows) > limit:
            rows, counts = np.unique(self.draw(limit, rng), return_counts=True)
        return self.take(rows), counts


class Detector(Protocol):
    """A class of two static methods, registered with `@DETECTORS.register(name)`."""

    def fit(self, points: Points, rng: np.random.Generator) -> State: ...

    def score(self, state: State, rows: np.ndarray) -> np.ndarray:
        """[len(state["settings"]), len(rows)]; higher is more suspicious.

        Several threads may call it at once.
        """
        ...


DETECTORS: Registry[Detector] = Registry("detector")
