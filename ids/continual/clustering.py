"""k-means, at a cost that is linear in the points, and kept in bounds for many centres."""

import warnings

import numpy as np

POINTS_PER_CENTRE = 10
LEAST_CLUSTERED = 2000
MOST_AT_ONCE = 1000  # centres, since placing them costs points × centres
_PARTS = 16
_FEWEST_PER_CENTRE = 5  # points, or the parts' shares of the centres would be too rough


def sample_to_cluster(points: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """The rows that are enough to place `count` centres."""
    return rng.permutation(points)[: max(LEAST_CLUSTERED, POINTS_PER_CENTRE * count)]


def centres_of(
    points: np.ndarray, count: int, rng: np.random.Generator, weights: np.ndarray | None = None
) -> np.ndarray:
    """[count, width]. Identical points can leave some centres without a point."""
    from sklearn.cluster import KMeans  # takes seconds to import
    from sklearn.exceptions import ConvergenceWarning

    if count > MOST_AT_ONCE and len(points) >= _FEWEST_PER_CENTRE * count:
        return _part_by_part(
            points, count, rng, np.ones(len(points)) if weights is None else weights
        )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        k_means = KMeans(count, n_init=1, random_state=rng.integers(2**32))
        return k_means.fit(points, sample_weight=weights).cluster_centers_


def nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """[points]: the row of each one's nearest centre."""
    from sklearn.metrics import pairwise_distances_argmin

    return pairwise_distances_argmin(points, centres)


def _part_by_part(
    points: np.ndarray, count: int, rng: np.random.Generator, weights: np.ndarray
) -> np.ndarray:
    """A few coarse clusters are clustered each by itself. Those with more spread get more."""
    distinct, row = np.unique(points, axis=0, return_inverse=True)
    if len(distinct) <= count:
        return np.resize(distinct, (count, points.shape[1]))
    weights = np.bincount(row, weights)
    coarse = centres_of(distinct, _PARTS, rng, weights)
    part = nearest(distinct, coarse)
    if (part == part[0]).all():  # they differ by less than rounding
        return distinct[:count]
    # Each point bids for a centre, and within a part each bid is lower than the one before.
    spread = np.bincount(part, weights * np.square(distinct - coarse[part]).sum(axis=1))
    part_of_bid = np.sort(part)
    earlier = np.arange(len(part)) - np.searchsorted(part_of_bid, part_of_bid)
    bids = np.where(earlier, spread[part_of_bid] / earlier.clip(1) ** 1.5, np.inf)
    shares = np.bincount(part_of_bid[np.argsort(-bids, kind="stable")[:count]])
    return np.concatenate(
        [
            centres_of(distinct[part == each], shares[each], rng, weights[part == each])
            for each in np.flatnonzero(shares)
        ]
    )
