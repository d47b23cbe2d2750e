"""Distance to the k-th nearest fitted flow.

The references lie in tiles of near neighbours. A tile's bounding box, and then a distance in a few
leading directions, each bound a distance from below. Only references that neither can rule out are
measured in full, so the result is that of measuring them all.
"""

import numpy as np
from numba import njit

from ids.contrastive.detectors.base import DETECTORS, Points, State

NEIGHBOURS = (1, 2, 5, 10, 20)
REFERENCE_ROWS = 4096  # bounds the cost of a score, and the size of a saved model
_TILE = 64  # references
_COLUMNS_AT_ONCE = 4
_NARROW = 64  # columns, of which leaving some out saves less than finding them costs
_VARIANCE_LEFT_OUT = 0.02
_ROUNDING = 1e-5  # of a squared length: more than float32 loses of a bound

_compiled = njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})


@DETECTORS.register("nearest-neighbour")
class NearestNeighbour:
    @staticmethod
    def fit(points: Points, rng: np.random.Generator) -> State:
        rows, counts = points.at_most(REFERENCE_ROWS, rng)
        basis = _leading_directions(rows)
        order = _in_tiles(_projected(rows - rows.mean(axis=0), basis))
        state = {"settings": np.array(NEIGHBOURS), "rows": rows[order], "counts": counts[order]}
        return state | {"basis": basis}

    @staticmethod
    def score(state: State, rows: np.ndarray) -> np.ndarray:
        references, basis = state["rows"], state.get("basis", np.empty(0))
        counts, ranks, centre = state["counts"], state["settings"], references.mean(axis=0)
        # The kernel checks no bounds.
        if references.shape != (len(counts), rows.shape[1]) or min(counts.min(), ranks.min()) < 1:
            raise ValueError("the nearest neighbours' arrays do not fit together")
        x, r = rows - centre, _projected(references - centre, basis)
        # [tiles, columns, references]; the last reference fills up the last tile
        tiles = np.pad(r, ((0, -len(r) % _TILE), (0, 0)), "edge").reshape(-1, _TILE, r.shape[1])
        boxes = (np.ascontiguousarray(end(tiles, axis=1).T) for end in (np.min, np.max))
        bounding = _projected(x, basis), np.ascontiguousarray(tiles.mT), *boxes
        slack = _ROUNDING * np.einsum("ij,ij->i", x, x)
        return _distances_at(rows, references, counts, ranks, slack, *bounding)


def _leading_directions(rows: np.ndarray) -> np.ndarray:
    """[columns, a few], orthonormal; or empty, where all columns should be used."""
    if rows.shape[1] <= _NARROW or len(rows) <= 2 * rows.shape[1]:
        return np.empty(0, rows.dtype)
    centred = rows - rows.mean(axis=0)
    variance, directions = np.linalg.eigh((centred.T @ centred).astype(np.float64))
    left_out = np.searchsorted(variance.clip(0).cumsum(), _VARIANCE_LEFT_OUT * variance.sum())
    return np.ascontiguousarray(directions[:, left_out:], rows.dtype)


def _projected(centred: np.ndarray, basis: np.ndarray) -> np.ndarray:
    rows = centred @ basis if basis.size else centred
    return np.pad(rows, ((0, 0), (0, -rows.shape[1] % _COLUMNS_AT_ONCE)))


def _in_tiles(rows: np.ndarray) -> np.ndarray:
    """An order of the rows, by halving them again and again in the column that varies most."""
    if len(rows) <= _TILE:
        return np.arange(len(rows))
    order = np.argsort(rows[:, rows.var(axis=0).argmax()], kind="stable")
    halves = np.split(order, [-(-len(rows) // (2 * _TILE)) * _TILE])
    return np.concatenate([half[_in_tiles(rows[half])] for half in halves])


@_compiled
def _distances_at(
    rows: np.ndarray,
    references: np.ndarray,
    counts: np.ndarray,
    ranks: np.ndarray,
    slack: np.ndarray,
    projected: np.ndarray,
    tiles: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
) -> np.ndarray:
    """[ranks, rows]: the distance to the flow at each. A reference stands for counts[·] flows."""
    out = np.empty((len(ranks), len(rows)))
    squares = np.empty(min(ranks.max(), counts.sum()), tiles.dtype)  # of the nearest, ascending
    to_box, to_reference = np.empty(len(tiles), tiles.dtype), np.empty(_TILE, tiles.dtype)
    for i in range(len(rows)):
        squares[:], limit = np.inf, np.inf
        _to_boxes(to_box, projected[i], lows, highs)
        for _ in range(len(tiles)):
            tile = int(to_box.argmin())
            if not to_box[tile] < limit:
                break
            to_box[tile], first = np.inf, tile * _TILE
            if not _to_tile(to_reference, projected[i], tiles[tile], limit):
                continue
            for j in range(min(_TILE, len(references) - first)):
                if to_reference[j] < limit:
                    _insert(squares, _square(rows, i, references, first + j), counts[first + j])
                    limit = squares[-1] * (1 + _ROUNDING) + slack[i] * (squares[-1] > 0)
        for setting, rank in enumerate(ranks):
            out[setting, i] = np.sqrt(np.float64(squares[min(rank, len(squares)) - 1]))
    return out


@njit(cache=True, inline="always")
def _to_boxes(out: np.ndarray, row: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> None:
    out[:], zero = 0, row.dtype.type(0)
    for column, value in enumerate(row):
        for box in range(len(out)):
            below, above = lows[column, box] - value, value - highs[column, box]
            gap = (below if below > 0 else zero) + (above if above > 0 else zero)
            out[box] += gap * gap


@njit(cache=True, inline="always")
def _to_tile(out: np.ndarray, row: np.ndarray, tile: np.ndarray, limit: float) -> int:
    """Returns how many of the squared distances are below `limit`."""
    out[:], near = 0, 0
    for start in range(0, len(row), _COLUMNS_AT_ONCE):
        a, b, c, d = row[start], row[start + 1], row[start + 2], row[start + 3]
        four = tile[start : start + _COLUMNS_AT_ONCE]
        for j in range(len(out)):
            w, x, y, z = four[0, j] - a, four[1, j] - b, four[2, j] - c, four[3, j] - d
            out[j] += w * w + x * x + y * y + z * z
    for j in range(len(out)):
        near += out[j] < limit
    return near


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
