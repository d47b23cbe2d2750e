"""Clusters of flows, which stand in for kinds of traffic."""

import warnings

import numpy as np


def kinds_of(features: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """[flows], each below `count`"""
    return _k_means(features, count, rng)[1]


def centres_of(features: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """[at most `count`, features]"""
    return _k_means(features, count, rng)[0]


def nearest_kind(features: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """[flows], into `centres`"""
    from scipy.cluster.vq import vq

    return vq(features, centres)[0]


def _k_means(
    features: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    from scipy.cluster.vq import kmeans2  # slow to import, and scoring does without

    distinct = np.unique(features, axis=0)
    starts = distinct[rng.permutation(len(distinct))[:count]]
    with warnings.catch_warnings(action="ignore"):  # that a cluster is left empty
        return kmeans2(features.astype(np.float64), starts.astype(np.float64), minit="matrix")
