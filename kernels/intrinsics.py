"""Machine instructions that numba lacks, as portable LLVM. Only kernels can call them.

Loads and stores take a contiguous array or a pointer, check no bounds, and assume a little-endian machine.
LLVM splits a vector to fit the widest registers that the processor has.
"""

from importlib import import_module
from types import ModuleType
from typing import Any

from llvmlite import ir

from webtext.kernels.compiling import instruction


class _LazyModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # such as the cache's digest asks for
            raise AttributeError(name)
        return getattr(import_module(self.__name__), name)


types, cgutils = _LazyModule("numba.core.types"), _LazyModule("numba.core.cgutils")

BIT, BYTE, INT32, WORD, DOUBLE_WORD = (ir.IntType(bits) for bits in (1, 8, 32, 64, 128))
FLOAT = ir.FloatType()
LANES = 64  # of a vector of bytes or integers
FLOAT_LANES = 32
MATCHED_BYTES = 32
_PAIR = ir.VectorType(WORD, 2)
SIDE_BY_SIDE = 2  # sums, so that neither waits for its last addition


@instruction
def trailing_zeros(typing: Any, bits: Any) -> Any:
    """`trailing_zeros(bits)`: the place of the lowest set bit of a uint64, or 64 if there is none."""
    return types.int64(types.uint64), lambda context, builder, _, args: builder.cttz(args[0], BIT(0))


@instruction
def count_ones(typing: Any, bits: Any) -> Any:
    """`count_ones(bits)`: how many bits of a uint64 are set."""
    return types.int64(types.uint64), lambda context, builder, _, args: builder.ctpop(args[0])


@instruction
def folded_product(typing: Any, left: Any, right: Any) -> Any:
    """`folded_product(left, right)`: the two halves of the 128-bit product of two uint64s, xor-ed."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        product = builder.mul(*(builder.zext(argument, DOUBLE_WORD) for argument in arguments))
        return builder.trunc(builder.xor(product, builder.lshr(product, DOUBLE_WORD(64))), WORD)

    return types.uint64(types.uint64, types.uint64), emit


@instruction
def load_word(typing: Any, array: Any, index: Any) -> Any:
    """`load_word(array, index)`: the 8 bytes that start at `array[index]`, as a uint64."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_element_pointer(context, builder, signature, arguments, WORD), align=1)

    return types.uint64(array, types.int64), emit


@instruction
def store_word(typing: Any, array: Any, index: Any, word: Any) -> Any:
    """`store_word(array, index, word)`: writes a uint64 over the 8 bytes that start at `array[index]`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _element_pointer(context, builder, signature, arguments, WORD), align=1)

    return types.void(array, types.int64, types.uint64), emit


@instruction
def match_bytes(typing: Any, array: Any, index: Any, byte: Any) -> Any:
    """`match_bytes(array, index, byte)`: a bit for each of 32 bytes from `index`, set if it is `byte`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _element_pointer(context, builder, signature, arguments, ir.VectorType(BYTE, MATCHED_BYTES))
        wanted = _broadcast(builder, builder.trunc(arguments[2], BYTE), MATCHED_BYTES)
        matches = builder.icmp_unsigned("==", builder.load(pointer, align=1), wanted)
        return builder.zext(builder.bitcast(matches, INT32), WORD)

    return types.uint64(array, types.int64, types.int64), emit


@instruction
def store_floats(typing: Any, array: Any, index: Any, numbers: Any) -> Any:
    """`store_floats(array, index, numbers)`: writes a tuple of any numbers as float32. Returns its end."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = _element_pointer(context, builder, signature, arguments, FLOAT)
        for place, kind in enumerate(numbers):
            number = context.cast(builder, builder.extract_value(arguments[2], place), kind, types.float32)
            builder.store(number, builder.gep(start, [WORD(place)]))
        return builder.add(arguments[1], WORD(len(numbers)))

    return types.int64(array, types.int64, numbers), emit


@instruction
def add_weighted_rows(typing: Any, sums: Any, factors: Any, rows: Any) -> Any:
    """`add_weighted_rows(sums, factors, rows)`: `sums += factors @ rows`, in float32 and in order.

    `sums` is SIDE_BY_SIDE by FLOAT_LANES, and stays in registers.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        sums, factors, rows = (
            context.make_array(kind)(context, builder, each)
            for kind, each in zip(signature.args, arguments, strict=True)
        )
        row_pointer, count = (
            ir.VectorType(FLOAT, FLOAT_LANES).as_pointer(),
            builder.extract_value(rows.shape, 0),
        )
        results = [
            builder.gep(builder.bitcast(sums.data, row_pointer), [WORD(n)]) for n in range(SIDE_BY_SIDE)
        ]
        totals = [cgutils.alloca_once_value(builder, builder.load(result, align=4)) for result in results]
        with cgutils.for_range(builder, count) as loop:
            row = builder.load(builder.gep(builder.bitcast(rows.data, row_pointer), [loop.index]), align=4)
            for number, total in enumerate(totals):
                place = builder.add(builder.mul(count, WORD(number)), loop.index)
                factor = _broadcast(builder, builder.load(builder.gep(factors.data, [place])), FLOAT_LANES)
                builder.store(builder.fadd(builder.load(total), builder.fmul(factor, row)), total)
        for result, total in zip(results, totals, strict=True):
            builder.store(builder.load(total), result, align=4)

    return types.void(sums, factors, rows), emit


@instruction
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """`prefetch(array, index)`: starts to bring `array[index]` into the cache. Any index is safe."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = _element_pointer(context, builder, signature, arguments, BYTE)
        function_type = ir.FunctionType(ir.VoidType(), [pointer.type, INT32, INT32, INT32])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [pointer, INT32(0), INT32(3), INT32(1)])  # to read, into every level, as data

    return types.void(array, types.int64), emit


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
        above_low = builder.sub(_load(builder, pointer, ir.VectorType(BYTE, LANES)), _broadcast(builder, low))
        inside = builder.icmp_unsigned("<=", above_low, _broadcast(builder, builder.sub(high, low)))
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


def _element_pointer(context: Any, builder: Any, signature: Any, arguments: Any, pointee: Any) -> Any:
    """The address of `array[index]`, for an instruction whose first arguments are those two."""
    kind, start = signature.args[0], arguments[0]
    if isinstance(kind, types.Buffer):  # an array or a bytearray
        start = context.make_array(kind)(context, builder, start).data
    return builder.bitcast(builder.gep(start, [arguments[1]]), pointee.as_pointer())


def _load(builder: Any, pointer: Any, value_type: Any) -> Any:
    return builder.load(builder.bitcast(pointer, value_type.as_pointer()), align=1)


def _broadcast(builder: Any, value: Any, lanes: int = LANES) -> Any:
    """A vector with `value` in every lane."""
    empty = ir.VectorType(value.type, lanes)(None)
    first = builder.insert_element(empty, value, INT32(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(INT32, lanes)(None))
