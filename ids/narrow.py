"""Matrix products with a side of a few dozen numbers, as a layer's are.

BLAS first copies both factors into a layout of its own, which for these takes as long as the
arithmetic. Here a tile of the result stays in the processor's registers, and nothing is copied.
"""

from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

from ids.intrinsics import address

ROWS = 6
# Float32 columns of a tile. It then fills three quarters of the vector registers.
_COLUMNS = 64 if torch.backends.cpu.get_cpu_capability() == "AVX512" else 16
_MOST_NARROW = 64


def fits(result: np.ndarray) -> bool:
    """Whether `product` can make a matrix like this one."""
    return result.dtype == np.float32 and _tiles_fit(*result.shape)


def suits(left: np.ndarray, right: np.ndarray) -> bool:
    """Whether `product` can multiply them, and is the faster."""
    return (
        left.dtype == np.float32
        and min(left.shape) <= _MOST_NARROW
        and _tiles_fit(len(left), right.shape[1])
        and right.flags.c_contiguous
    )


def _tiles_fit(rows: int, columns: int) -> bool:
    return rows >= ROWS and columns % 64 == 0  # the cached kernel may be another processor's


@intrinsic
def _fill_tile(typing_context: Any, out: Any, left: Any, right: Any, row: Any, column: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        wide, number = ir.VectorType(ir.FloatType(), _COLUMNS), ir.IntType(64)
        factors = context.make_array(left)(context, builder, arguments[1])
        shape = context.make_array(right)(context, builder, arguments[2]).shape
        terms, width = cgutils.unpack_tuple(builder, shape)
        rows = [builder.add(arguments[3], number(offset)) for offset in range(ROWS)]
        sums = [cgutils.alloca_once_value(builder, wide(None)) for _ in rows]

        def stretch(kind: Any, array: Any, at: Any) -> Any:
            first = builder.add(builder.mul(at, width), arguments[4])
            return builder.bitcast(address(context, builder, kind, array, first), wide.as_pointer())

        with cgutils.for_range(builder, terms) as loop:
            values = builder.load(stretch(right, arguments[2], loop.index), align=4)
            for at, own in zip(rows, sums, strict=True):
                place = cgutils.get_item_pointer(context, builder, left, factors, [at, loop.index])
                one = builder.insert_element(wide(None), builder.load(place), number(0))
                each = builder.shuffle_vector(
                    one, one, ir.VectorType(ir.IntType(32), _COLUMNS)(None)
                )
                term = builder.fmul(each, values, flags=["contract"])
                builder.store(builder.fadd(builder.load(own), term, flags=["contract"]), own)
        for at, own in zip(rows, sums, strict=True):
            builder.store(builder.load(own), stretch(out, arguments[0], at), align=4)

    return types.void(out, left, right, types.int64, types.int64), emit


@njit(cache=True)
def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """left @ right, if `suits` says so."""
    out = np.empty((len(left), right.shape[1]), np.float32)
    for column in range(0, right.shape[1], _COLUMNS):
        for row in range(0, len(left), ROWS):  # the last tile may overlap the one before
            _fill_tile(out, left, right, min(row, len(left) - ROWS), column)  # type: ignore
    return out
