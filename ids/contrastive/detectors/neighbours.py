"""Distance to the k-th nearest fitted flow.

One matrix product in a few leading directions bounds every distance from below. Only references
that the bound cannot rule out are measured in full, so the result is that of measuring them all.
"""

import numpy as np
from numba import njit

from ids.contrastive.detectors.base import DETECTORS, Points, State

NEIGHBOURS = (1, 2, 5, 10, 20)
REFERENCE_ROWS = 4096  # bounds the cost of a score, and the size of a saved model
_BLOCK_ROWS = 48  # their bounds for every reference stay in the processor's cache
_NARROW = 64  # columns, of which leaving some out saves less than finding them costs
_VARIANCE_LEFT_OUT = 0.02
_ROUNDING = 1e-5  # of two squared lengths: more than float32 loses in their product


@DETECTORS.register("nearest-neighbour")
class NearestNeighbour:
    @staticmethod
    def fit(points: Points, rng: np.random.Generator) -> State:
        rows, counts = points.at_most(REFERENCE_ROWS, rng)
        state = {"settings": np.array(NEIGHBOURS), "rows": rows, "counts": counts}
        return state | {"basis": _leading_directions(rows)}

    @staticmethod
    def score(state: State, rows: np.ndarray) -> np.ndarray:
        references, ranks = state["rows"], state["settings"]
        centre, basis = references.mean(axis=0), state.get("basis", np.empty(0))
        x, r = ((a - centre) @ basis if basis.size else a - centre for a in (rows, references))
        # ‖x‖² − 2 x·r + ‖r‖², a little too low, so that rounding rules out no neighbour.
        x2, r2 = ((1 - _ROUNDING) * np.einsum("ij,ij->i", a, a) for a in (x, r))
        left = np.column_stack([x, x2, np.ones_like(x2)])
        right = np.vstack([-2 * r.T, np.ones_like(r2), r2])
        out = np.empty((len(rows), len(ranks)))
        bounds = np.empty((_BLOCK_ROWS, len(references)), left.dtype)
        for start in range(0, len(rows), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            np.matmul(left[block], right, out=bounds[: len(left[block])])
            _distances_at(rows[block], references, state["counts"], bounds, ranks, out[block])
        return out.T


def _leading_directions(rows: np.ndarray) -> np.ndarray:
    """[columns, a few], orthonormal; or empty, where all columns should be used."""
    if rows.shape[1] <= _NARROW or len(rows) <= 2 * rows.shape[1]:
        return np.empty(0, rows.dtype)
    centred = rows - rows.mean(axis=0)
    variance, directions = np.linalg.eigh((centred.T @ centred).astype(np.float64))
    left_out = np.searchsorted(variance.clip(0).cumsum(), _VARIANCE_LEFT_OUT * variance.sum())
    return np.ascontiguousarray(directions[:, left_out:], rows.dtype)


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _distances_at(
    rows: np.ndarray,
    references: np.ndarray,
    counts: np.ndarray,
    bounds: np.ndarray,
    ranks: np.ndarray,
    out: np.ndarray,
) -> None:
    """The distance to the flow at each rank, where a reference stands for counts[·] flows."""
    squares = np.empty(min(ranks.max(), counts.sum()), bounds.dtype)  # of the nearest, ascending
    lanes = min(64, len(references))
    least, near = np.empty(lanes, bounds.dtype), np.empty(len(references), np.uint32)
    for i in range(len(rows)):
        # References are dealt into lanes, and those with the least bound in them are tried first.
        least[:], squares[:] = np.inf, np.inf
        for start in range(0, len(references), lanes):
            for j in range(min(lanes, len(references) - start)):
                bound = bounds[i, np.uint64(start + j)]
                least[j] = bound if bound < least[j] else least[j]
        for _ in range(lanes):
            lane = least.argmin()
            first = least[lane]
            if not first < squares[-1]:
                break
            least[lane], found = np.inf, 0
            for j in range(lane, len(references), lanes):
                near[found] = j
                found += bounds[i, j] < squares[-1]
            for rest in (False, True):
                for j in near[:found]:
                    if (bounds[i, j] != first) == rest and bounds[i, j] < squares[-1]:
                        _insert(squares, _square(rows, i, references, j), counts[j])
        for setting, rank in enumerate(ranks):
            out[i, setting] = np.sqrt(np.float64(squares[min(rank, len(squares)) - 1]))


@njit(cache=True, inline="always")
def _square(rows: np.ndarray, i: int, references: np.ndarray, j: int) -> float:
    total = rows.dtype.type(0)
    for column in range(rows.shape[1]):
        gap = rows[i, column] - references[j, column]
        total += gap * gap
    return total


@njit(cache=True, inline="always")
def _insert(ascending: np.ndarray, value: float, times: int) -> None:
    for _ in range(times):
        if not value < ascending[-1]:
            break
        for place in range(len(ascending) - 1, 0, -1):  # without a branch to mispredict
            ascending[place] = min(ascending[place], max(ascending[place - 1], value))
        ascending[0] = min(ascending[0], value)
