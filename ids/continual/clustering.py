"""k-means, at a cost that is linear in the points."""

import warnings

import numpy as np

POINTS_PER_CENTRE = 10
LEAST_CLUSTERED = 2000


def sample_to_cluster(points: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """The rows that are enough to place `count` centres."""
    return rng.permutation(points)[: max(LEAST_CLUSTERED, POINTS_PER_CENTRE * count)]


def centres_of(
    points: np.ndarray, count: int, rng: np.random.Generator, weights: np.ndarray | None = None
) -> np.ndarray:
    """[count, width]. Identical points can leave some centres without a point."""
    from sklearn.cluster import KMeans  # takes seconds to import
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        k_means = KMeans(count, n_init=1, random_state=rng.integers(2**32))
        return k_means.fit(points, sample_weight=weights).cluster_centers_


def nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """[points]: the row of each one's nearest centre."""
    from sklearn.metrics import pairwise_distances_argmin

    return pairwise_distances_argmin(points, centres)
