"""Distance to the k-th nearest fitted flow."""

import numpy as np
import torch
from numba import njit

from ids.contrastive.detectors.base import DETECTORS, Points, State

NEIGHBOURS = (1, 2, 5, 10, 20)
REFERENCE_ROWS = 4096  # bounds the cost of a score, and the size of a saved model
_BLOCK_ROWS = 48  # their distances to every reference stay in the processor's cache


@DETECTORS.register("nearest-neighbour")
class NearestNeighbour:
    @staticmethod
    def fit(points: Points, rng: np.random.Generator) -> State:
        rows, counts = points.at_most(REFERENCE_ROWS, rng)
        return {"settings": np.array(NEIGHBOURS), "rows": rows, "counts": counts}

    @staticmethod
    def score(state: State, rows: np.ndarray) -> np.ndarray:
        references, ranks = state["rows"], state["settings"]
        # ‖r‖² − 2 x·r ranks the references in one product; centring keeps float32 precise enough.
        centre = references.mean(axis=0)
        centred = references - centre
        right = torch.from_numpy(np.vstack([-2 * centred.T, (centred**2).sum(axis=1)]))
        left = torch.from_numpy(np.column_stack([rows - centre, np.ones(len(rows), rows.dtype)]))
        nearest = np.empty((len(rows), min(ranks.max(), len(references))), np.int64)
        for start in range(0, len(rows), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            _smallest((left[block] @ right).numpy(), nearest[block])
        return _distances_at(rows, references, state["counts"], nearest, ranks)


@njit(cache=True)
def _smallest(values: np.ndarray, out: np.ndarray) -> None:
    """Fills each row of `out` with the columns of that row's smallest values, ascending."""
    best = np.empty(out.shape[1], values.dtype)
    for i in range(len(values)):
        best[:] = np.inf
        out[i] = 0
        for start in range(0, values.shape[1], 32):
            run, worst, closer = values[i, start : start + 32], best[-1], 0
            for j in range(len(run)):  # vectorised, and most runs end here
                closer += run[j] < worst
            for j in range(len(run) if closer else 0):
                if run[j] < best[-1]:
                    place = len(best) - 1
                    while place and best[place - 1] > run[j]:
                        best[place], out[i, place] = best[place - 1], out[i, place - 1]
                        place -= 1
                    best[place], out[i, place] = run[j], start + j


@njit(cache=True)
def _distances_at(
    rows: np.ndarray,
    references: np.ndarray,
    counts: np.ndarray,
    nearest: np.ndarray,
    ranks: np.ndarray,
) -> np.ndarray:
    """The distance to the flow at each rank, where a reference stands for counts[·] flows."""
    out = np.empty((len(ranks), len(rows)))
    for i in range(len(rows)):
        for setting in range(len(ranks)):
            passed = found = 0
            for found in nearest[i]:
                passed += counts[found]
                if passed >= ranks[setting]:
                    break
            square = 0.0
            for j in range(rows.shape[1]):
                square += (rows[i, j] - references[found, j]) ** 2
            out[setting, i] = np.sqrt(square)
    return out
