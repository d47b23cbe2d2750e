"""Many configurations against one reference, with seeds as blocks (Dunnett, 1955).

Five seeds say little about one configuration's noise, so the variance is pooled over them all.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from math import ceil

import numpy as np
from scipy import optimize, special

ALPHA = 0.05
POWER = 0.8


@dataclass(frozen=True)
class Noise:
    """What is left of a score after its configuration's mean and its seed's mean."""

    deviation: float
    degrees_of_freedom: int
    seeds: int

    @classmethod
    def pooled(cls, groups: Sequence[np.ndarray]) -> "Noise | None":
        """Each group is [configurations, seeds]. None if they are too few to show any noise."""
        degrees_of_freedom = sum((len(group) - 1) * (group.shape[1] - 1) for group in groups)
        if not degrees_of_freedom:
            return None
        residuals = (g - g.mean(0) - g.mean(1, keepdims=True) + g.mean() for g in groups)
        squares = sum(float((residual**2).sum()) for residual in residuals)
        return cls((squares / degrees_of_freedom) ** 0.5, degrees_of_freedom, groups[0].shape[1])

    def margin(self, comparisons: int, families: int = 1, two_sided: bool = True) -> float:
        """Half the width of intervals that hold for all differences of two means at once.

        A family is the comparisons with one reference; the error rate is split among families.
        """
        critical = critical_value(comparisons, self.degrees_of_freedom, ALPHA / families, two_sided)
        return critical * self.deviation * (2 / self.seeds) ** 0.5

    def seeds_to_detect(self, difference: float, comparisons: int, families: int = 1) -> int:
        """How many seeds would find a true `difference` four times in five."""
        per_seed = self.degrees_of_freedom // (self.seeds - 1)

        def needed(seeds: int) -> int:  # at the critical value that `seeds` would give
            critical = critical_value(comparisons, per_seed * (seeds - 1), ALPHA / families, True)
            ratio = (critical + special.ndtri(POWER)) * self.deviation / difference
            return max(2, ceil(2 * ratio**2))

        # The critical value falls as seeds are added, and each takes a while to find.
        most = needed(2)
        return bisect_left(range(most), True, needed(most), key=lambda n: n >= needed(n))


@cache
def critical_value(
    comparisons: int, degrees_of_freedom: int, alpha: float, two_sided: bool
) -> float:
    """The 1 − alpha quantile of the largest of several t statistics that share a reference."""
    reference, weights = special.roots_hermitenorm(96)
    shares, share_weights = special.roots_sh_legendre(192)
    spread = np.sqrt(special.chdtri(degrees_of_freedom, shares) / degrees_of_freedom)[:, None]

    def coverage_gap(critical: float) -> float:
        reach = np.sqrt(2) * critical * spread
        inside = special.ndtr(reference + reach) - two_sided * special.ndtr(reference - reach)
        return share_weights @ inside**comparisons @ weights / weights.sum() - (1 - alpha)

    return float(optimize.brentq(coverage_gap, 0, 1e6))


def mean_margin(deviation: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """Half the width of Student's interval for each mean by itself."""
    return special.stdtrit(seeds - 1, 1 - ALPHA / 2) * deviation / np.sqrt(seeds)
