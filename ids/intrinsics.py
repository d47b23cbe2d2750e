"""Processor instructions that Numba has no name for."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


def address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index])


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Asks the processor to start loading array[index]."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        place = address(context, builder, array, *arguments)
        place, flag = builder.bitcast(place, ir.IntType(8).as_pointer()), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [place.type, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch", [place.type], kind)
        builder.call(function, [place, flag(0), flag(3), flag(1)])  # a read, of data, to keep

    return types.void(array, index), emit


@intrinsic
def add_vector(typing_context: Any, out: Any, i: Any, x: Any, j: Any, by: Any, size: Any) -> Any:
    """out[i : i + n] += by · x[j : j + n] in one go, n being the length of the tuple `size`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        wide, narrow = (ir.VectorType(context.get_data_type(a.dtype), size.count) for a in (out, x))
        into = builder.bitcast(address(context, builder, out, *arguments[:2]), wide.as_pointer())
        row = builder.bitcast(address(context, builder, x, *arguments[2:4]), narrow.as_pointer())
        factors = wide(None)
        for lane in range(size.count):
            factors = builder.insert_element(factors, arguments[4], ir.IntType(32)(lane))
        terms = builder.fmul(builder.fpext(builder.load(row, align=4), wide), factors)
        builder.store(builder.fadd(builder.load(into, align=4), terms), into, align=4)

    return types.void(out, i, x, j, out.dtype, size), emit
