"""The vector type, and its operators.

Only generic LLVM operations are emitted, so one source lowers to AVX-512, AVX2, SSE or NEON.
Operators work lane by lane, take a scalar on either side, and never promote: integer lanes
wrap around.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

I32, I64 = ir.IntType(32), ir.IntType(64)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


def primitive(typer: Callable[..., Any]) -> Any:
    return intrinsic(prefer_literal=True)(typer)


def _is_float(vector: Vector) -> bool:
    return isinstance(vector.dtype, types.Float)


def shuffle_lanes(builder: Any, a: Any, b: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(I32, len(picks)), picks))


def as_vector(context: Any, builder: Any, value: Any, given: Any, vector: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    blank = ir.Constant(context.get_value_type(vector), ir.Undefined)
    first = builder.insert_element(blank, context.cast(builder, value, given, vector.dtype), I32(0))
    return shuffle_lanes(builder, first, blank, [0] * vector.lanes)


def cast_lanes(context: Any, builder: Any, value: Any, source: Vector, target: Vector) -> Any:
    if source == target:
        return value
    signed = getattr(source.dtype, "signed", False)
    wider = getattr(source.dtype, "bitwidth", 1) < target.dtype.bitwidth
    if _is_float(source):
        name = ("fpext" if wider else "fptrunc") if _is_float(target) else "fptosi"
    elif _is_float(target):
        name = "sitofp" if signed else "uitofp"
    else:
        name = ("sext" if signed else "zext") if wider else "trunc"
    return getattr(builder, name)(value, context.get_value_type(target))


def _define(function: Any, emit: Callable[..., Any], compares: bool = False) -> None:
    @infer_global(function)
    class Template(AbstractTemplate):
        def generic(self, args: Any, _: Any) -> Any:
            vectors = {arg for arg in args if isinstance(arg, Vector)}
            if len(vectors) != 1:
                return None
            (vector,) = vectors
            return (Vector(types.boolean, vector.lanes) if compares else vector)(*args)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = next(kind for kind in signature.args if isinstance(kind, Vector))
        pairs = zip(args, signature.args, strict=True)
        return emit(builder, vector, *(as_vector(context, builder, *p, vector) for p in pairs))

    for kinds in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(function, *kinds)(lower)


def _arithmetic(on_floats: str, on_integers: str) -> Callable[..., Any]:
    return lambda builder, vector, a, b: getattr(
        builder, on_floats if _is_float(vector) else on_integers
    )(a, b)


def comparison(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, vector: Vector, a: Any, b: Any) -> Any:
        if not _is_float(vector):
            return builder.icmp_signed(symbol, a, b)
        return (builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered)(symbol, a, b)

    return emit


for _name, _instructions in {
    "add": ("fadd", "add"),
    "sub": ("fsub", "sub"),
    "mul": ("fmul", "mul"),
    "truediv": ("fdiv", ""),
    "and": ("", "and_"),
    "or": ("", "or_"),
    "xor": ("", "xor"),
    "rshift": ("", "ashr"),
    "lshift": ("", "shl"),
}.items():
    for _spelling in (f"__{_name}__", f"__i{_name}__"):
        _define(getattr(operator, _spelling), _arithmetic(*_instructions))

for _name, _symbol in {
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "eq": "==",
    "ne": "!=",
}.items():
    _define(getattr(operator, _name), comparison(_symbol), compares=True)
