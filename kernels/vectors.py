"""Instructions on many values at once, and the bare pointers that they read through.

LLVM turns each into the widest vector instructions that the processor has. Only kernels can call them.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from webtext.kernels.intrinsics import BYTE, INT32, WORD, instruction

LANES = 64

_PAIR = ir.VectorType(WORD, 2)


@instruction
def unchecked(typing: Any, array: Any) -> Any:
    """`unchecked(array)`: a pointer, indexed like the array but with no test for negative indices.

    It does not keep the array alive, so take it only from an argument, in a `lean_kernel` or a helper.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_array(array)(context, builder, arguments[0]).data

    return types.CPointer(array.dtype)(array), emit


@instruction
def window(typing: Any, data: Any, position: Any) -> Any:
    """`window(data, position)`: a pointer to 64 bytes from `data[position]` on, zero beyond the array's end.

    Near the end it points to a copy on the stack, so it must not be returned from the calling function.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(data)(context, builder, arguments[0])
        in_place, left = builder.gep(array.data, [arguments[1]]), builder.sub(array.nitems, arguments[1])
        with builder.goto_entry_block():
            copy = builder.alloca(BYTE, LANES)
        far_from_end = builder.block
        with builder.if_then(builder.icmp_signed("<", left, WORD(LANES)), likely=False):
            cgutils.memset(builder, copy, WORD(LANES), 0)
            cgutils.raw_memcpy(builder, copy, in_place, left, 1)
            near_end = builder.block
        pointer = builder.phi(in_place.type)
        pointer.add_incoming(in_place, far_from_end)
        pointer.add_incoming(copy, near_end)
        return pointer

    return types.CPointer(types.uint8)(data, types.int64), emit


@instruction
def word_at(typing: Any, pointer: Any, index: Any) -> Any:
    """`word_at(pointer, index)`: the 8 bytes that start at `pointer[index]`, as a uint64."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _load(builder, builder.gep(arguments[0], [arguments[1]]), WORD)

    return types.uint64(pointer, types.int64), emit


@instruction
def copy_masked(typing: Any, source: Any, masks: Any, first: Any, target: Any, index: Any) -> Any:
    """`copy_masked(source, masks, first, target, index)`: copies 16 bytes to `target[index]` on.

    They are and-ed with the 16 bytes from `masks[first]`, and or-ed with the next 16.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source, masks, first, target, index = arguments
        mask = builder.gep(masks, [first])
        keep, add = _load(builder, mask, _PAIR), _load(builder, builder.gep(mask, [WORD(16)]), _PAIR)
        result = builder.or_(builder.and_(_load(builder, source, _PAIR), keep), add)
        builder.store(result, builder.bitcast(builder.gep(target, [index]), _PAIR.as_pointer()), align=1)

    return types.void(source, masks, types.int64, target, types.int64), emit


@instruction
def pairs_differ(typing: Any, one: Any, one_index: Any, other: Any, other_index: Any) -> Any:
    """`pairs_differ(one, i, other, j)`: whether the 16 bytes at `one[i]` differ from those at `other[j]`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = (_load(builder, builder.gep(arguments[at], [arguments[at + 1]]), _PAIR) for at in (0, 2))
        differences = builder.bitcast(builder.icmp_unsigned("!=", *pairs), ir.IntType(2))
        return builder.icmp_unsigned("!=", differences, differences.type(0))

    return types.boolean(one, types.int64, other, types.int64), emit


@instruction
def bytes_between(typing: Any, pointer: Any, low: Any, high: Any) -> Any:
    """`bytes_between(pointer, low, high)`: a uint64 whose bit `i` tells if `low <= pointer[i] <= high`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, low, high = arguments
        above_low = builder.sub(_load(builder, pointer, ir.VectorType(BYTE, LANES)), _spread(builder, low))
        inside = builder.icmp_unsigned("<=", above_low, _spread(builder, builder.sub(high, low)))
        return builder.bitcast(inside, WORD)

    return types.uint64(pointer, types.uint8, types.uint8), emit


@instruction
def least_of_lanes(typing: Any, pointer: Any, index: Any) -> Any:
    """`least_of_lanes(pointer, index)`: the least of the 64 int32s from `pointer[index]` on."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = _load(builder, builder.gep(arguments[0], [arguments[1]]), ir.VectorType(INT32, LANES))
        name = f"llvm.vector.reduce.smin.v{LANES}i32"
        least = cgutils.get_or_insert_function(builder.module, ir.FunctionType(INT32, [lanes.type]), name)
        return builder.sext(builder.call(least, [lanes]), WORD)

    return types.int64(pointer, types.int64), emit


def _load(builder: Any, pointer: Any, value_type: Any) -> Any:
    return builder.load(builder.bitcast(pointer, value_type.as_pointer()), align=1)


def _spread(builder: Any, value: Any) -> Any:
    """A vector with `value` in every lane."""
    empty = ir.VectorType(value.type, LANES)(None)
    first = builder.insert_element(empty, value, INT32(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(INT32, LANES)(None))
