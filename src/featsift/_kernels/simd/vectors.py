"""Loads, stores and functions of short vectors: values of a fixed number of lanes.

Offsets count elements from the start of a contiguous array. Loads and stores check bounds only
under ``NUMBA_BOUNDSCHECK=1``; `load_within` is always safe.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .vector_type import (
    I32,
    I64,
    Vector,
    as_vector,
    cast_lanes,
    comparison,
    primitive,
    shuffle_lanes,
)


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any, lanes: int) -> Any:
    record = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        for index in (offset, builder.add(offset, I64(lanes - 1))):
            unsigned = builder.select(builder.icmp_signed("<", index, I64(0)), record.nitems, index)
            cgutils.do_boundscheck(context, builder, unsigned, record.nitems)
    pointer = context.get_value_type(Vector(kind.dtype, lanes)).as_pointer()
    return builder.bitcast(builder.gep(record.data, [offset]), pointer)


def _emit_load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    vector = signature.return_type
    address = _address(context, builder, signature.args[0], args[0], args[1], vector.lanes)
    return builder.load(address, typ=context.get_value_type(vector), align=1)


@primitive
def load(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    return Vector(array.dtype, lanes.literal_value)(array, types.intp, lanes), _emit_load


@primitive
def line_lanes(_: Any, array: Any) -> Any:
    """The lanes in a 64-byte cache line, as a constant; `itemsize` is known only at run time."""
    lanes = 512 // array.dtype.bitwidth
    return types.literal(lanes)(array), lambda *_: I64(lanes)


@primitive
def load_line(_: Any, array: Any, offset: Any) -> Any:
    return Vector(array.dtype, 512 // array.dtype.bitwidth)(array, types.intp), _emit_load


@primitive
def load_within(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Load from an offset inside the array; lanes past its end read as zero."""
    vector = Vector(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        record = context.make_array(array)(context, builder, args[0])
        kind = context.get_value_type(vector)
        spare = cgutils.alloca_once(builder, kind)
        source, left = builder.gep(record.data, [args[1]]), builder.sub(record.nitems, args[1])
        whole, before = builder.bitcast(source, spare.type), builder.block
        with builder.if_then(builder.icmp_signed("<", left, I64(vector.lanes)), likely=False):
            builder.store(ir.Constant(kind, None), spare)
            cgutils.raw_memcpy(builder, spare, source, left, array.dtype.bitwidth // 8)
            ragged = builder.block
        address = builder.phi(spare.type)
        address.add_incoming(whole, before)
        address.add_incoming(spare, ragged)
        return builder.load(address, typ=kind, align=1)

    return vector(array, types.intp, lanes), emit


@primitive
def gather(_: Any, array: Any, offsets: Any) -> Any:
    """One element for each lane's offset, which is not negative."""
    vector = Vector(array.dtype, offsets.lanes)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        result, kind = (
            ir.Constant(context.get_value_type(vector), ir.Undefined),
            Vector(array.dtype, 1),
        )
        for lane in map(I32, range(vector.lanes)):
            offset = builder.extract_element(args[1], lane)
            offset = offset if offset.type == I64 else builder.zext(offset, I64)
            address = _address(context, builder, array, args[0], offset, 1)
            one = builder.load(address, typ=context.get_value_type(kind), align=1)
            result = builder.insert_element(result, builder.extract_element(one, I32(0)), lane)
        return result

    return vector(array, offsets), emit


@primitive
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Ask for a cache line that is wanted soon. Any offset is safe."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, I32, I32, I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, I32(0), I32(2), I32(1)])

    return types.void(array, types.intp), emit


@primitive
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        value = cast_lanes(context, builder, args[2], vector, Vector(array.dtype, vector.lanes))
        builder.store(value, _address(context, builder, array, args[0], args[1], vector.lanes), 1)

    return types.void(array, types.intp, vector), emit


@primitive
def splat(_: Any, scalar: Any, lanes: Any) -> Any:
    vector = Vector(types.unliteral(scalar), lanes.literal_value)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return as_vector(context, builder, args[0], scalar, vector)

    return vector(scalar, lanes), emit


@primitive
def lane_numbers(_: Any, lanes: Any) -> Any:
    count = lanes.literal_value
    return Vector(types.int64, count)(lanes), lambda *_: ir.VectorType(I64, count)([*range(count)])


@primitive
def convert(_: Any, vector: Any, dtype: Any) -> Any:
    """The same numbers in another type. `store` converts by itself."""
    target = Vector(dtype.dtype, vector.lanes)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return cast_lanes(context, builder, args[0], vector, target)

    return target(vector, dtype), emit


@primitive
def load_like(_: Any, array: Any, offset: Any, like: Any) -> Any:
    """Load as many lanes as a vector has, and convert them to its type."""
    stored = Vector(array.dtype, like.lanes)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        value = _emit_load(context, builder, stored(array, types.intp), args)
        return cast_lanes(context, builder, value, stored, like)

    return like(array, types.intp, like), emit


@primitive
def reinterpret(_: Any, vector: Any, dtype: Any) -> Any:
    """The same bits as another type of the same width."""
    target = Vector(dtype.dtype, vector.lanes)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(target))

    return target(vector, dtype), emit


@primitive
def where(_: Any, mask: Any, a: Any, b: Any) -> Any:
    vector = a if isinstance(a, Vector) else b

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        x = as_vector(context, builder, args[1], a, vector)
        return builder.select(args[0], x, as_vector(context, builder, args[2], b, vector))

    return vector(mask, a, b), emit


@primitive
def halves(_: Any, vector: Any) -> Any:
    size = vector.lanes // 2

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        parts = [shuffle_lanes(builder, args[0], args[0], [*range(k, k + size)]) for k in (0, size)]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(Vector(vector.dtype, size), 2)(vector), emit


@primitive
def add_lanes(_: Any, vector: Any) -> Any:
    """The sum of a float vector's lanes, taken in one fixed order on every machine."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        value, size = args[0], vector.lanes
        while size := size // 2:
            parts = [shuffle_lanes(builder, value, value, [*range(k, k + size)]) for k in (0, size)]
            value = builder.fadd(*parts)
        return builder.extract_element(value, I32(0))

    return vector.dtype(vector), emit


@primitive
def bits(_: Any, mask: Any) -> Any:
    """A comparison's outcome as an integer: bit i is lane i."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(mask.lanes)), I64)

    return types.int64(mask), emit


@primitive
def lowest_bit(_: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return types.int64(types.int64), emit


def _float_function(name: str) -> Any:
    def typer(_: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            kind = ir.FunctionType(args[0].type, [args[0].type])
            symbol = f"llvm.{name}.v{vector.lanes}f{vector.dtype.bitwidth}"
            return builder.call(cgutils.get_or_insert_function(builder.module, kind, symbol), args)

        return vector(vector), emit

    return primitive(typer)


absolute, nearest_whole, square_root = map(_float_function, ("fabs", "rint", "sqrt"))


@primitive
def multiply_add(_: Any, vector: Any, factor: Any, total: Any) -> Any:
    """vector * factor + total, fused where the machine can; the last bit varies with that."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        kind = ir.FunctionType(args[0].type, [args[0].type] * 3)
        symbol = f"llvm.fmuladd.v{vector.lanes}f{vector.dtype.bitwidth}"
        function = cgutils.get_or_insert_function(builder.module, kind, symbol)
        pairs = zip(args, (vector, factor, total), strict=True)
        return builder.call(function, [as_vector(context, builder, *p, vector) for p in pairs])

    return vector(vector, factor, total), emit


@primitive
def transpose_tile(
    _: Any, source: Any, start: Any, step: Any, target: Any, to: Any, to_step: Any, side: Any
) -> Any:
    """Copy a square tile, transposed in registers by rounds of perfect shuffles."""
    size = side.literal_value
    half = size // 2
    zips = [[k + i + size * b for i in range(half) for b in (0, 1)] for k in (0, half)]

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        def line(kind: Any, array: Any, first: Any, stride: Any, i: int) -> Any:
            offset = builder.add(first, builder.mul(stride, I64(i)))
            return _address(context, builder, kind, array, offset, size)

        kind = context.get_value_type(Vector(source.dtype, size))
        rows = [
            builder.load(line(source, args[0], args[1], args[2], i), typ=kind, align=1)
            for i in range(size)
        ]
        for _round in range(size.bit_length() - 1):
            rows = [
                shuffle_lanes(builder, rows[i], rows[i + half], z)
                for i in range(half)
                for z in zips
            ]
        for i, row in enumerate(rows):
            builder.store(row, line(target, args[3], args[4], args[5], i), 1)

    index = types.intp
    return types.void(source, index, index, target, index, index, side), emit


def _extreme(symbol: str) -> Any:
    def typer(_: Any, a: Any, b: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            x, y = args[0], as_vector(context, builder, args[1], b, a)
            return builder.select(comparison(symbol)(builder, a, x, y), x, y)

        return a(a, b), emit

    return primitive(typer)


lesser, greater = _extreme("<"), _extreme(">")  # the second argument wins if either is NaN
