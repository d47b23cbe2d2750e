"""Sums and counts by segment. Numba serves the CPU, where torch is slow at them."""

import numpy as np
import torch
from numba import njit
from numpy import uint64
from torch import Tensor

from ids.intrinsics import add_vector, prefetch

_GPU_BLOCK_VALUES = 1 << 24
_ROWS_AHEAD = 40
_CACHE_BYTES = 1 << 19
_COLUMNS_AT_ONCE = 128


def serve(device: torch.device) -> bool:
    """Whether Numba's kernels run on this device. Elsewhere, torch's own do."""
    return device.type == "cpu"


def sum_rows(x: Tensor, rows: Tensor, segments: Tensor, size: int) -> Tensor:
    """In float64: a busy host sums millions."""
    return add_rows(x.new_zeros((size, x.shape[1]), dtype=torch.float64), x, rows, segments)


def add_rows(
    out: Tensor,
    x: Tensor,
    rows: Tensor,
    to: Tensor,
    weights: Tensor | float = 1.0,
    away: Tensor | None = None,
) -> Tensor:
    """Adds weights[i] · x[rows[i]] to out[to[i]], and takes as much from out[away[i]]."""
    if serve(x.device):
        given = out, x.contiguous(), rows, to, away, weights
        arrays = [part.numpy() if isinstance(part, Tensor) else part for part in given]
        for first in range(0, x.shape[1], _COLUMNS_AT_ONCE):
            # Numba compiles for a tuple's length, and a known width is added twice as fast.
            _add_rows(*arrays, (0,) * min(x.shape[1] - first, _COLUMNS_AT_ONCE), first)  # type: ignore
        return out
    at_once = _GPU_BLOCK_VALUES // x.shape[1]
    for start in range(0, len(rows), at_once):
        block = slice(start, start + at_once)
        taken = x.index_select(0, rows[block]).to(out.dtype)
        taken *= weights[block, None] if isinstance(weights, Tensor) else weights
        out.index_add_(0, to[block], taken)
        if away is not None:
            out.index_add_(0, away[block], taken, alpha=-1)
    return out


def count(segments: Tensor, size: int) -> Tensor:
    """How often each of 0 … size − 1 occurs. Unlike `bincount`, it never waits for a GPU."""
    out = segments.new_zeros(size, dtype=torch.int64)
    if serve(segments.device):
        _count(out.numpy(), segments.numpy())
        return out
    return out.index_add_(0, segments, out.new_ones(1).expand(len(segments)))


@njit(cache=True, fastmath={"contract"})
def _add_rows(
    out: np.ndarray,
    x: np.ndarray,
    rows: np.ndarray,
    to: np.ndarray,
    away: np.ndarray | None,
    weights: np.ndarray | float,
    columns: tuple[int, ...],
    first: int,
) -> None:
    sums, values, width = out.reshape(-1)[first:], x.reshape(-1)[first:], x.shape[1]
    far = out.nbytes > _CACHE_BYTES
    for i in range(len(rows)):
        # Waiting for scattered rows would take five times as long as adding them.
        ahead = uint64(min(i + _ROWS_AHEAD, len(rows) - 1))
        _prefetch_row(values, rows[ahead] * width, len(columns), 16)
        if far:
            _prefetch_row(sums, to[ahead] * width, len(columns), 8)
        by = weights if isinstance(weights, float) else weights[i]
        add_vector(sums, to[i] * width, values, rows[i] * width, by, columns)  # type: ignore
        if away is not None:
            if far:
                _prefetch_row(sums, away[ahead] * width, len(columns), 8)
            add_vector(sums, away[i] * width, values, rows[i] * width, -by, columns)


@njit(cache=True, inline="always")
def _prefetch_row(array: np.ndarray, start: int, width: int, in_a_cache_line: int) -> None:
    for j in range(0, width + in_a_cache_line - 1, in_a_cache_line):
        prefetch(array, start + j)  # type: ignore[call-arg]


@njit(cache=True)
def _count(out: np.ndarray, segments: np.ndarray) -> None:
    for segment in segments:
        out[uint64(segment)] += 1
