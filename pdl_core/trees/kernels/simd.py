"""Raw pointers and short vectors for Numba kernels.

LLVM does not keep sums for several features in registers by itself, so the kernels say so with this
small vocabulary. It is plain LLVM vector code, which runs on any processor. Vectors take ``+ - * /``,
comparisons and, for integers, ``& | ^ >>``; a number on the right of an operator stands for every lane.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 8

Pointer = Any
Vector = Any

intrinsic: Any = extending.intrinsic  # Any, because callers leave out each definition's first argument


class VectorType(types.Type):
    """Numba's type for ``lanes`` numbers of one ``dtype``."""

    def __init__(self, dtype: Any, lanes: int = LANES) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(
        first, second, ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes)
    )


def _as_vector(context: Any, builder: Any, value: Any, given: Any, vector: VectorType) -> Any:
    if isinstance(given, VectorType):
        return value
    empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
    lane = context.cast(builder, value, given, vector.dtype)
    return _shuffle(
        builder, builder.insert_element(empty, lane, ir.IntType(32)(0)), empty, [0] * vector.lanes
    )


def _compare(builder: Any, symbol: str, dtype: Any, a: Any, b: Any) -> Any:
    if isinstance(dtype, types.Float):
        return builder.fcmp_ordered(symbol, a, b)
    return (builder.icmp_signed if dtype.signed else builder.icmp_unsigned)(symbol, a, b)


def _binary(function: Any, emit: Callable[..., Any], *, gives_mask: bool = False) -> None:
    @type_callable(function)
    def infer(context: Any) -> Any:
        def result(a, b):  # type: ignore[no-untyped-def]  # Numba refuses annotations here
            if isinstance(a, VectorType) and (a == b or isinstance(b, types.Number)):
                return VectorType(types.boolean, a.lanes) if gives_mask else a
            return None

        return result

    @lower_builtin(function, VectorType, VectorType)
    @lower_builtin(function, VectorType, types.Number)
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, other = signature.args
        return emit(builder, vector.dtype, args[0], _as_vector(context, builder, args[1], other, vector))


def _arithmetic(on_floats: str, on_integers: str) -> Callable[..., Any]:
    return lambda builder, dtype, a, b: getattr(
        builder, on_floats if isinstance(dtype, types.Float) else on_integers
    )(a, b)


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, dtype, a, b: _compare(builder, symbol, dtype, a, b)


def _extreme(symbol: str) -> Callable[..., Any]:
    return lambda builder, dtype, a, b: builder.select(_compare(builder, symbol, dtype, a, b), a, b)


for _function, _names in {
    operator.add: ("fadd", "add"),
    operator.sub: ("fsub", "sub"),
    operator.mul: ("fmul", "mul"),
    operator.truediv: ("fdiv", "sdiv"),
    operator.and_: ("", "and_"),
    operator.or_: ("", "or_"),
    operator.xor: ("", "xor"),
    operator.rshift: ("", "lshr"),
}.items():
    _binary(_function, _arithmetic(*_names))
for _function, _symbol in {
    operator.lt: "<",
    operator.le: "<=",
    operator.eq: "==",
    operator.gt: ">",
    operator.ge: ">=",
}.items():
    _binary(_function, _comparison(_symbol), gives_mask=True)


def minimum(a: Vector, b: Vector) -> Vector:
    """The smaller of each lane."""


def maximum(a: Vector, b: Vector) -> Vector:
    """The larger of each lane; ``b`` where ``a`` is NaN."""


_binary(minimum, _extreme("<"))
_binary(maximum, _extreme(">"))


@intrinsic
def pointer(typing: Any, array: Any) -> Any:
    """An array's first element. Unlike an array, a pointer counts no references and wraps no index."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.make_array(array)(context, builder, args[0]).data

    return types.CPointer(array.dtype)(array), emit


@intrinsic
def advance(typing: Any, start: Any, offset: Any) -> Any:
    """The pointer ``offset`` elements after ``start``."""
    return start(start, types.intp), lambda context, builder, signature, args: builder.gep(args[0], [args[1]])


@intrinsic
def recast(typing: Any, start: Any, dtype: Any) -> Any:
    """The same address, read as another type."""
    result = types.CPointer(dtype.instance_type)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(result))

    return result(start, dtype), emit


def _address(context: Any, builder: Any, args: Any, vector: VectorType) -> Any:
    return builder.bitcast(builder.gep(args[0], [args[1]]), context.get_value_type(vector).as_pointer())


def _loader(lanes: int) -> Any:
    @intrinsic
    def load(typing: Any, start: Any, offset: Any) -> Any:
        vector = VectorType(start.dtype, lanes)

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.load(_address(context, builder, args, vector), align=1)

        return vector(start, types.intp), emit

    return load


load, load64, load4, load2 = _loader(LANES), _loader(64), _loader(4), _loader(2)


@intrinsic
def store(typing: Any, start: Any, offset: Any, vector: Any) -> Any:
    """Write a vector at ``start[offset]``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, args, vector), align=1)

    return (types.void(start, types.intp, vector), emit) if start.dtype == vector.dtype else None


@intrinsic
def prefetch(typing: Any, start: Any, offset: Any) -> Any:
    """Ask for ``start[offset]`` to be brought into the cache. Any address is safe."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.bitcast(builder.gep(args[0], [args[1]]), cgutils.voidptr_t)
        read, keep, data = map(ir.IntType(32), (0, 3, 1))
        kind = ir.FunctionType(ir.VoidType(), [address.type, read.type, keep.type, data.type])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, read, keep, data])

    return types.void(start, types.intp), emit


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """One number in all eight lanes."""
    vector = VectorType(value)
    return vector(value), lambda context, builder, _, args: _as_vector(
        context, builder, args[0], value, vector
    )


@intrinsic
def pack(typing: Any, first: Any, second: Any) -> Any:
    """A vector of two numbers of one type."""
    vector = VectorType(first, 2)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.insert_element(
            _as_vector(context, builder, args[0], first, vector), args[1], ir.IntType(32)(1)
        )

    return vector(first, first), emit


@intrinsic
def lane_numbers(typing: Any) -> Any:
    """0 to 7, as int32."""
    vector = VectorType(types.int32)
    return vector(), lambda context, *_: ir.Constant(context.get_value_type(vector), list(range(LANES)))


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """``numpy.where`` on vectors, or on numbers without a branch that could be mispredicted."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if isinstance(chosen, VectorType):
            return builder.select(args[0], args[1], _as_vector(context, builder, args[2], otherwise, chosen))
        choice = builder.select(args[0], args[1], context.cast(builder, args[2], otherwise, chosen))
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    return chosen(mask, chosen, otherwise), emit


@intrinsic
def to_float32(typing: Any, vector: Any) -> Any:
    """Round each lane, an integer or a float64, to float32."""
    result = VectorType(types.float32, vector.lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        convert = builder.fptrunc if isinstance(vector.dtype, types.Float) else builder.sitofp
        return convert(args[0], context.get_value_type(result))

    return result(vector), emit


@intrinsic
def count_if(typing: Any, counts: Any, mask: Any) -> Any:
    """Add one to the lanes of ``counts`` where ``mask`` holds."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sub(args[0], builder.sext(args[1], args[0].type))

    return counts(counts, mask), emit


@intrinsic
def add_if(typing: Any, sums: Any, mask: Any, value: Any) -> Any:
    """Add a number to the lanes of ``sums`` where ``mask`` holds."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        addend = _as_vector(context, builder, args[2], value, sums)
        add = _arithmetic("fadd", "add")
        return add(
            builder, sums.dtype, args[0], builder.select(args[1], addend, ir.Constant(addend.type, None))
        )

    return sums(sums, mask, value), emit


@intrinsic
def largest(typing: Any, vector: Any) -> Any:
    """The largest lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value, half = args[0], vector.lanes // 2
        while half:
            low = _shuffle(builder, value, value, list(range(half)))
            high = _shuffle(builder, value, value, list(range(half, 2 * half)))
            value, half = _extreme(">")(builder, vector.dtype, low, high), half // 2
        return builder.extract_element(value, ir.IntType(32)(0))

    return vector.dtype(vector), emit


@intrinsic
def gather(typing: Any, table: Any, indices: Any) -> Any:
    """``table[indices[k]]`` for the eight k from 0, where both are pointers."""
    vector = VectorType(table.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = ir.Constant(context.get_value_type(vector), ir.Undefined)
        for lane in map(ir.IntType(32), range(LANES)):
            index = builder.load(builder.gep(args[1], [lane]))
            result = builder.insert_element(result, builder.load(builder.gep(args[0], [index])), lane)
        return result

    return vector(table, indices), emit


def _permute(context: Any, builder: Any, vector: Any, order: Any) -> Any:
    """Reorder int32 lanes. LLVM has no general operation for an order that is not known in advance."""
    if "+avx2" in context.codegen().magic_tuple()[2].split(","):
        kind = ir.FunctionType(vector.type, [vector.type, order.type])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx2.permd"), [vector, order]
        )
    result = vector
    for lane in map(ir.IntType(32), range(LANES)):
        chosen = builder.extract_element(vector, builder.extract_element(order, lane))
        result = builder.insert_element(result, chosen, lane)
    return result


@intrinsic
def compress(typing: Any, mask: Any, vector: Any) -> Any:
    """Move the lanes where ``mask`` holds to the front, in order; give that vector and their number."""
    result = types.Tuple([vector, types.intp])
    masks = (np.arange(2**LANES)[:, None] >> np.arange(LANES)) & 1
    orders = np.argsort(-masks, axis=1, kind="stable").astype(np.int32)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        table_type = types.Array(types.int32, 2, "C")
        table = context.make_array(table_type)(
            context, builder, context.make_constant_array(builder, table_type, orders)
        )
        bits = builder.zext(builder.bitcast(args[0], ir.IntType(LANES)), context.get_value_type(types.intp))
        row = _address(
            context, builder, (table.data, builder.mul(bits, bits.type(LANES))), VectorType(types.int32)
        )
        packed = _permute(context, builder, args[1], builder.load(row, align=1))
        return context.make_tuple(builder, result, [packed, builder.ctpop(bits)])

    return result(mask, vector), emit


@intrinsic
def small_to_float64(typing: Any, vector: Any, less: Any) -> Any:
    """Each int64 lane, which is from 0 to 2**52 - 1, minus a whole number. AVX2 cannot convert them."""
    result = VectorType(types.float64, vector.lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        two_to_52 = ir.Constant(args[0].type, [0x433 << 52] * vector.lanes)
        raised = builder.bitcast(builder.or_(args[0], two_to_52), context.get_value_type(result))
        offset = builder.add(args[1], args[1].type(2**52))
        return builder.fsub(raised, _as_vector(context, builder, offset, types.int64, result))

    return result(vector, types.int64), emit


@intrinsic
def to_bits(typing: Any, mask: Any) -> Any:
    """A mask of 64 lanes as one int64, with the first lane in the lowest bit."""
    return types.int64(mask), lambda context, builder, _, args: builder.bitcast(args[0], ir.IntType(64))


@intrinsic
def count_bits(typing: Any, word: Any) -> Any:
    """The number of bits that are set."""
    return word(word), lambda context, builder, _, args: builder.ctpop(args[0])


@intrinsic
def lowest_bit(typing: Any, word: Any) -> Any:
    """The position of the lowest bit that is set."""
    return word(word), lambda context, builder, _, args: builder.cttz(args[0], cgutils.false_bit)


@intrinsic
def transpose(typing: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Turn four vectors of two lanes into two vectors of four."""
    result = types.UniTuple(VectorType(a.dtype, 4), 2)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        even = _shuffle(builder, args[0], args[2], [0, 1, 2, 3])
        odd = _shuffle(builder, args[1], args[3], [0, 1, 2, 3])
        rows = [_shuffle(builder, even, odd, lanes) for lanes in ([0, 4, 2, 6], [1, 5, 3, 7])]
        return context.make_tuple(builder, result, rows)

    return result(a, b, c, d), emit
