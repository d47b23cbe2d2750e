"""Anomal-E's other three detectors, as PyOD defines them, on weighted rows."""

import warnings

import numpy as np
from numba import njit

from ids.contrastive.detectors.base import DETECTORS, Points, State

FITTED_ROWS = 100_000  # beyond this, a uniform sample of the flows stands for them
_RUN = 4096


@DETECTORS.register("pca")
class PCA:
    """Sum of the distances to the leading components, each over its share of the variance."""

    COMPONENTS = (5, 10, 15, 20, 25, 30)

    @staticmethod
    def fit(points: Points, rng: np.random.Generator) -> State:
        rows, counts = points.at_most(FITTED_ROWS, rng)
        mean = np.average(rows.astype(np.float64), axis=0, weights=counts)
        centred = rows - mean
        covariance = (centred.T * (counts / counts.sum())) @ centred
        deviation = np.sqrt(covariance.diagonal())
        deviation = np.where(deviation > 1e-9, deviation, 1)
        variance, components = np.linalg.eigh(covariance / np.outer(deviation, deviation))
        # Few hosts span few directions; the rest is float32 rounding, and would dominate the score.
        usable = np.flatnonzero(variance > 1e-9 * variance[-1])[::-1][: max(PCA.COMPONENTS)]
        components = components.T[usable]
        largest = np.take_along_axis(components, np.abs(components).argmax(1, keepdims=True), 1)
        return {
            "settings": np.array(PCA.COMPONENTS),
            "mean": mean,
            "deviation": deviation,
            "components": components * np.sign(largest),  # scikit-learn's choice of sign
            "share": variance[usable] / variance.sum(),
        }

    @staticmethod
    def score(state: State, rows: np.ndarray) -> np.ndarray:
        standardised = (rows - state["mean"]) / state["deviation"]
        terms = _distances(standardised, state["components"]) / state["share"]
        return np.stack([terms[:, :components].sum(axis=1) for components in state["settings"]])


@DETECTORS.register("hbos")
class HBOS:
    """Sum over the columns of −log₂(histogram density + α)."""

    BINS = (5, 10, 15, 20, 25, 30)
    ALPHA = 0.1

    @staticmethod
    def fit(points: Points, rng: np.random.Generator) -> State:
        rows, counts = points.at_most(FITTED_ROWS, rng)
        low, high = rows.min(axis=0).astype(np.float64), rows.max(axis=0).astype(np.float64)
        margin = 0.5 * (low == high)
        state, columns = {"settings": np.array(HBOS.BINS)}, _transposed(rows)
        for bins in HBOS.BINS:
            edges = np.ascontiguousarray(np.linspace(low - margin, high + margin, bins + 1).T)
            flows = _histograms(columns, counts, _least_at(edges[:, 1:-1], rows.dtype))
            density = flows / counts.sum() / np.diff(edges)
            state |= {f"edges/{bins}": edges, f"rarity/{bins}": -np.log2(density + HBOS.ALPHA)}
        return state

    @staticmethod
    def score(state: State, rows: np.ndarray) -> np.ndarray:
        columns, scores = _transposed(rows), []
        for bins in state["settings"]:
            edges, rarity = state[f"edges/{bins}"], state[f"rarity/{bins}"]
            # Half a bin beyond either end, a value is as rare as the rarest bin. And PyOD scores
            # a value on an edge in the bin below, though it counts it above.
            half, rarest = (edges[:, 1:2] - edges[:, :1]) / 2, rarity.max(axis=1, keepdims=True)
            first = _least_at(edges[:, :1] - half, rows.dtype)
            later = np.hstack([edges[:, 1:-1], edges[:, -1:] + half])
            cuts = np.hstack([first, _least_at(later, rows.dtype, above=True)])
            scores.append(_looked_up(columns, cuts, np.hstack([rarest, rarity, rarest])))
        return np.stack(scores)


@DETECTORS.register("cblof")
class CBLOF:
    """Distance to the nearest large k-means cluster."""

    CLUSTERS = (2, 3, 5, 7, 9, 10)
    ALPHA, BETA = 0.9, 5

    @staticmethod
    def fit(points: Points, rng: np.random.Generator) -> State:
        from sklearn.cluster import KMeans  # two seconds that other detectors need not pay
        from sklearn.exceptions import ConvergenceWarning

        rows, counts = points.at_most(FITTED_ROWS, rng)
        state = {"settings": np.array(CBLOF.CLUSTERS)}
        for clusters in CBLOF.CLUSTERS:
            means = KMeans(min(clusters, len(rows)), random_state=int(rng.integers(2**31)))
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # repeats
                sizes = np.bincount(means.fit_predict(rows, sample_weight=counts), counts)
            state[f"centres/{clusters}"] = means.cluster_centers_[CBLOF.large_clusters(sizes)]
        return state

    @staticmethod
    def large_clusters(sizes: np.ndarray) -> np.ndarray:
        """The first to hold α of the flows, and β times the next one's; all, if there is no gap."""
        order = np.argsort(-sizes)[: np.count_nonzero(sizes)]
        most = np.cumsum(sizes[order])[:-1] >= CBLOF.ALPHA * sizes.sum()
        gap = sizes[order[:-1]] >= CBLOF.BETA * sizes[order[1:]]
        for boundary in (most & gap, most, gap):
            if boundary.any():
                return order[: boundary.argmax() + 1]
        return order

    @staticmethod
    def score(state: State, rows: np.ndarray) -> np.ndarray:
        rows = rows.astype(np.float64)
        return np.stack(
            [_distances(rows, state[f"centres/{k}"]).min(axis=1) for k in state["settings"]]
        )


@njit(cache=True, nogil=True)
def _transposed(rows: np.ndarray) -> np.ndarray:
    columns = np.empty(rows.shape[::-1], rows.dtype)
    for start in range(0, len(rows), 64):  # NumPy's copy would miss the cache on every value
        for column in range(len(columns)):
            for i in range(start, min(start + 64, len(rows))):
                columns[column, i] = rows[i, column]
    return columns


def _distances(rows: np.ndarray, centres: np.ndarray) -> np.ndarray:
    centres = centres.astype(np.float64)
    squares = np.einsum("ij,ij->i", rows, rows)[:, None] + (centres**2).sum(axis=1)
    return np.sqrt(np.maximum(squares - 2 * rows @ centres.T, 0))


@njit(cache=True, inline="always")
def _bins(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """How many of `edges` each value has reached. Counting is vectorised, and a search is not."""
    reached = np.zeros(len(values), np.uint32)
    for edge in edges:
        for i in range(len(values)):
            reached[i] += values[i] >= edge
    return reached


@njit(cache=True)
def _histograms(columns: np.ndarray, counts: np.ndarray, inner: np.ndarray) -> np.ndarray:
    flows = np.zeros((len(inner), inner.shape[1] + 1))
    for column in range(len(inner)):
        for start in range(0, len(counts), _RUN):
            for i, found in enumerate(_bins(columns[column, start : start + _RUN], inner[column])):
                flows[column, found] += counts[start + i]
    return flows


@njit(cache=True, nogil=True)
def _looked_up(columns: np.ndarray, edges: np.ndarray, table: np.ndarray) -> np.ndarray:
    sums = np.zeros(columns.shape[1])
    for column in range(len(edges)):
        found = _bins(columns[column], edges[column])
        for i in range(len(sums)):
            sums[i] += table[column, found[i]]
    return sums


def _least_at(edges: np.ndarray, dtype: np.dtype, above: bool = False) -> np.ndarray:
    """The least values of `dtype` that reach each edge, or that are `above` it."""
    rounded = edges.astype(dtype)
    short = rounded <= edges if above else rounded < edges
    return np.where(short, np.nextafter(rounded, np.inf), rounded)
