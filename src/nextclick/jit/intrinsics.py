"""Machine operations that Numba has no words for. Only kernels can call them."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from nextclick.jit.internals import array_parts, check_bounds, declare_function

BLOCK = 16  # elements that one block operation moves
_POINTER = ir.IntType(8).as_pointer()

machine_operation: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


def _address(context: Any, builder: Any, kind: Any, array: Any, position: Any) -> Any:
    return builder.gep(array_parts(context, builder, kind, array).data, [position])


def block_at(context: Any, builder: Any, kind: Any, array: Any, position: Any) -> Any:
    if context.enable_boundscheck:
        last = builder.add(position, position.type(BLOCK - 1))
        size = array_parts(context, builder, kind, array).nitems
        check_bounds(context, builder, last, size)
    vector = ir.VectorType(context.get_data_type(kind.dtype), BLOCK)
    return builder.bitcast(_address(context, builder, kind, array, position), vector.as_pointer())


def broadcast(builder: Any, value: Any) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, BLOCK), ir.Undefined)
    first = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(
        first, empty, ir.Constant(ir.VectorType(ir.IntType(32), BLOCK), None)
    )


@machine_operation
def copy_block(_typing: Any, target: Any, at: Any, source: Any, start: Any) -> Any:
    """target[at : at + BLOCK] = source[start : start + BLOCK]"""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        block = builder.load(block_at(context, builder, source, *values[2:]), align=1)
        builder.store(block, block_at(context, builder, target, *values[:2]), align=1)

    return types.void(target, types.intp, source, types.intp), emit


@machine_operation
def fill_block(_typing: Any, target: Any, at: Any, value: Any) -> Any:
    """target[at : at + BLOCK] = value"""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        block = broadcast(builder, values[2])
        builder.store(block, block_at(context, builder, target, *values[:2]), align=1)

    return types.void(target, types.intp, target.dtype), emit


@machine_operation
def prefetch(_typing: Any, array: Any, at: Any) -> Any:
    """Start loading array[at] into the processor's cache. Any position is harmless."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        address = builder.bitcast(_address(context, builder, array, *values), _POINTER)
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [_POINTER, word, word, word])
        function = declare_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(3), word(1)])  # read, keep close, data

    return types.void(array, types.intp), emit


@machine_operation
def float_bits(_typing: Any, value: Any) -> Any:
    """The bits of `value` in single precision. They order as values from zero up do."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(32)), ir.IntType(64))

    return types.int64(types.float32), emit


@machine_operation
def bits_float(_typing: Any, bits: Any) -> Any:
    """The inverse of `float_bits`."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], ir.FloatType())

    return types.float32(types.uint32), emit


@machine_operation
def choose(_typing: Any, condition: Any, one: Any, other: Any) -> Any:
    """`one if condition else other` without a branch, for a condition that has no pattern."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        chosen = builder.select(*values)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64, types.int64), emit


@machine_operation
def is_zero(_typing: Any, value: Any) -> Any:
    """Compares the bits, which is quicker than comparing numbers. So -0.0 is not zero."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        bits = builder.bitcast(values[0], ir.IntType(64))
        return builder.icmp_unsigned("==", bits, bits.type(0))

    return types.boolean(types.float64), emit


@machine_operation
def bit_length(_typing: Any, value: Any) -> Any:
    """As `int.bit_length`, for values from zero up."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.sub(values[0].type(64), builder.ctlz(values[0], ir.IntType(1)(0)))

    return types.int64(types.int64), emit
