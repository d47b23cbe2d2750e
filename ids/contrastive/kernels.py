"""The few primitives that views are made of. Numba serves the CPU, where torch is slow at them."""

from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic
from numpy import uint64
from torch import Tensor

_GPU_BLOCK_ROWS = 1 << 20
_ROWS_AHEAD = 48
_CACHE_BYTES = 1 << 19


def sum_rows(x: Tensor, rows: Tensor, segments: Tensor, size: int) -> Tensor:
    return add_rows(x.new_zeros((size, x.shape[1]), dtype=torch.float64), x, rows, segments)


def add_rows(out: Tensor, x: Tensor, rows: Tensor, segments: Tensor, sign: int = 1) -> Tensor:
    """out[segments[i]] += sign · x[rows[i]]. `out` is float64: a busy host sums millions."""
    if x.is_cpu:
        _add_rows(out.numpy(), x.contiguous().numpy(), rows.numpy(), segments.numpy(), float(sign))
        return out
    for start in range(0, len(rows), _GPU_BLOCK_ROWS):
        block = slice(start, start + _GPU_BLOCK_ROWS)
        out.index_add_(0, segments[block], x.index_select(0, rows[block]).double(), alpha=sign)
    return out


def count(segments: Tensor, size: int) -> Tensor:
    """How often each of 0 … size − 1 occurs. Unlike `bincount`, it never waits for a GPU."""
    out = segments.new_zeros(size, dtype=torch.int64)
    if segments.is_cpu:
        _count(out.numpy(), segments.numpy())
        return out
    return out.index_add_(0, segments, out.new_ones(1).expand(len(segments)))


@intrinsic
def _prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Asks the processor to start loading array[index]."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
        flag = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        prefetch = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(prefetch, [address, flag(0), flag(3), flag(1)])  # a read, of data, to keep

    return types.void(array, index), emit


@njit(cache=True, fastmath={"contract"})
def _add_rows(
    out: np.ndarray, x: np.ndarray, rows: np.ndarray, segments: np.ndarray, sign: float
) -> None:
    sums, values, width = out.reshape(-1), x.reshape(-1), x.shape[1]
    far = out.nbytes > _CACHE_BYTES
    for i in range(len(rows)):
        # Waiting for scattered rows would take five times as long as adding them.
        ahead = min(i + _ROWS_AHEAD, len(rows) - 1)
        _prefetch_row(values, rows[ahead] * width, width, 16)
        if far:
            _prefetch_row(sums, segments[ahead] * width, width, 8)
        into, start = uint64(segments[i] * width), uint64(rows[i] * width)
        for j in range(width):
            sums[into + uint64(j)] += sign * values[start + uint64(j)]


@njit(cache=True, inline="always")
def _prefetch_row(array: np.ndarray, start: int, width: int, in_a_cache_line: int) -> None:
    for j in range(0, width + in_a_cache_line - 1, in_a_cache_line):
        _prefetch(array, start + j)  # type: ignore[call-arg]


@njit(cache=True)
def _count(out: np.ndarray, segments: np.ndarray) -> None:
    for segment in segments:
        out[uint64(segment)] += 1


@njit(cache=True, inline="always")
def _below(seed: int, draw: int, high: int) -> np.uint64:
    """Draw number `draw` of a SplitMix64 stream, scaled to [0, high) for high < 2³²."""
    z = uint64(seed) + uint64(draw + 1) * uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> uint64(27))) * uint64(0x94D049BB133111EB)
    z ^= z >> uint64(31)
    low = (z & uint64(0xFFFFFFFF)) * uint64(high) >> uint64(32)
    return ((z >> uint64(32)) * uint64(high) + low) >> uint64(32)


@njit(cache=True)
def integers(seed: int, high: int, size: int) -> np.ndarray:
    out = np.empty(size, np.int32)
    for i in range(size):
        out[i] = _below(seed, i, high)
    return out


@njit(cache=True)
def shuffled(seed: int, values: np.ndarray) -> np.ndarray:
    """Fisher and Yates' shuffle, into a new array."""
    out = values.copy()
    for i in range(1, len(out)):
        j = _below(seed, i, i + 1)
        out[i], out[j] = out[j], out[i]
    return out


@njit(cache=True)
def subset(seed: int, size: int, chosen: int) -> np.ndarray:
    """Floyd's sample of `chosen` among `size`, ascending so that their rows are read in order."""
    taken = np.zeros(size, np.uint8)
    for i in range(size - chosen, size):
        j = _below(seed, i, i + 1)
        taken[i] = taken[j]
        taken[j] = 1
    out = np.empty(chosen + 1, np.int32)
    found = uint64(0)
    for i in range(size):
        out[found] = i  # without a branch, which would be mispredicted
        found += taken[i]
    return out[:chosen]
