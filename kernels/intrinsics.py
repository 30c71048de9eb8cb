"""Machine instructions that numba lacks, as portable LLVM. Only kernels can call them.

Loads and stores check no bounds. They assume a contiguous array and a little-endian machine.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

BIT, BYTE, INT32, WORD, DOUBLE_WORD = (ir.IntType(bits) for bits in (1, 8, 32, 64, 128))
FLOAT = ir.FloatType()
LANES = 32  # of a vector. LLVM splits it to fit the processor's registers
SIDE_BY_SIDE = 2  # sums, so that neither waits for its last addition


def instruction(typer: Callable[..., Any]) -> Callable[..., Any]:
    """Numba's `intrinsic`. `typer` gets the arguments' types, and returns a signature and a code emitter."""
    return intrinsic(typer)


def element_pointer(context: Any, builder: Any, signature: Any, arguments: Any, pointee: Any) -> Any:
    """The address of `array[index]`, for an instruction whose first arguments are those two."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), pointee.as_pointer())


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
        return builder.load(element_pointer(context, builder, signature, arguments, WORD), align=1)

    return types.uint64(array, types.int64), emit


@instruction
def store_word(typing: Any, array: Any, index: Any, word: Any) -> Any:
    """`store_word(array, index, word)`: writes a uint64 over the 8 bytes that start at `array[index]`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], element_pointer(context, builder, signature, arguments, WORD), align=1)

    return types.void(array, types.int64, types.uint64), emit


@instruction
def match_bytes(typing: Any, array: Any, index: Any, byte: Any) -> Any:
    """`match_bytes(array, index, byte)`: a bit for each of 32 bytes from `index`, set if it is `byte`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = element_pointer(context, builder, signature, arguments, ir.VectorType(BYTE, LANES))
        wanted = _in_each_lane(builder, builder.trunc(arguments[2], BYTE))
        matches = builder.icmp_unsigned("==", builder.load(pointer, align=1), wanted)
        return builder.zext(builder.bitcast(matches, INT32), WORD)

    return types.uint64(array, types.int64, types.int64), emit


@instruction
def store_floats(typing: Any, array: Any, index: Any, numbers: Any) -> Any:
    """`store_floats(array, index, numbers)`: writes a tuple of any numbers as float32. Returns its end."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = element_pointer(context, builder, signature, arguments, FLOAT)
        for place, kind in enumerate(numbers):
            number = context.cast(builder, builder.extract_value(arguments[2], place), kind, types.float32)
            builder.store(number, builder.gep(start, [WORD(place)]))
        return builder.add(arguments[1], WORD(len(numbers)))

    return types.int64(array, types.int64, numbers), emit


@instruction
def add_weighted_rows(typing: Any, sums: Any, factors: Any, rows: Any) -> Any:
    """`add_weighted_rows(sums, factors, rows)`: `sums += factors @ rows`, in float32 and in order.

    `sums` is SIDE_BY_SIDE by LANES, and stays in registers.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        sums, factors, rows = (
            context.make_array(kind)(context, builder, each)
            for kind, each in zip(signature.args, arguments, strict=True)
        )
        row_pointer, count = ir.VectorType(FLOAT, LANES).as_pointer(), builder.extract_value(rows.shape, 0)
        results = [
            builder.gep(builder.bitcast(sums.data, row_pointer), [WORD(n)]) for n in range(SIDE_BY_SIDE)
        ]
        totals = [cgutils.alloca_once_value(builder, builder.load(result, align=4)) for result in results]
        with cgutils.for_range(builder, count) as loop:
            row = builder.load(builder.gep(builder.bitcast(rows.data, row_pointer), [loop.index]), align=4)
            for number, total in enumerate(totals):
                place = builder.add(builder.mul(count, WORD(number)), loop.index)
                factor = _in_each_lane(builder, builder.load(builder.gep(factors.data, [place])))
                builder.store(builder.fadd(builder.load(total), builder.fmul(factor, row)), total)
        for result, total in zip(results, totals, strict=True):
            builder.store(builder.load(total), result, align=4)

    return types.void(sums, factors, rows), emit


def _in_each_lane(builder: Any, value: Any) -> Any:
    vector = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, INT32(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(INT32, LANES)(None))


@instruction
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """`prefetch(array, index)`: starts to bring `array[index]` into the cache. Any index is safe."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = element_pointer(context, builder, signature, arguments, BYTE)
        function_type = ir.FunctionType(ir.VoidType(), [pointer.type, INT32, INT32, INT32])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [pointer, INT32(0), INT32(3), INT32(1)])  # to read, into every level, as data

    return types.void(array, types.int64), emit
