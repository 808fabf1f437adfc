"""Arithmetic on lanes."""

import math
import operator
from collections.abc import Callable
from functools import partial
from itertools import zip_longest
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from chromaseg.lanes.vectors import (
    INDEX,
    WIDTH,
    LanesType,
    call,
    converted,
    operation,
    order,
    repeated,
)

type _Emit = Callable[..., ir.Value]
"""Takes the builder, the dtype of the lanes and their vectors, and writes one operation."""

_INSTRUCTIONS = {
    "add": "add",
    "sub": "sub",
    "mul": "mul",
    "truediv": "div",
    "and": "and_",
    "or": "or_",
    "xor": "xor",
    "lshift": "shl",
    "rshift": "lshr",
}
_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}


def _vectors(context: Any, builder: Any, signature: Any, values: Any, dtype: Any) -> list[ir.Value]:
    """Return the arguments of a call, with each plain number spread over lanes of ``dtype``."""
    return [
        value
        if isinstance(kind, LanesType)
        else repeated(builder, context.cast(builder, value, kind, dtype))
        for value, kind in zip(values, signature.args, strict=True)
    ]


def _halves(builder: Any, vector: ir.Value) -> list[ir.Value]:
    count = vector.type.count // 2
    picks = (order(range(first, first + count)) for first in (0, count))
    return [builder.shuffle_vector(vector, vector, pick) for pick in picks]


def _define(function: Any, emit: _Emit, *, unary: bool = False, result: Any = None) -> None:
    """Make one of Python's own functions work on lanes."""

    def typer(*kinds: Any) -> LanesType | None:
        lanes = {kind for kind in kinds if isinstance(kind, LanesType)}
        return (result or lanes.pop()) if len(lanes) == 1 else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        dtype = next(kind.dtype for kind in signature.args if isinstance(kind, LanesType))
        return emit(builder, dtype, *_vectors(context, builder, signature, values, dtype))

    type_callable(function)(lambda _: (lambda x: typer(x)) if unary else lambda x, y: typer(x, y))
    pairs = (LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)
    for kinds in [(LanesType,)] if unary else pairs:
        lower_builtin(function, *kinds)(lower)


def _instruction(name: str) -> _Emit:
    def emit(builder: Any, dtype: Any, x: ir.Value, y: ir.Value) -> ir.Value:
        if isinstance(dtype, types.Float):  # A product and a sum may be fused.
            return getattr(builder, f"f{name}")(x, y, flags=("contract",))
        return getattr(builder, name)(x, y)

    return emit


def _comparison(sign: str) -> _Emit:
    def emit(builder: Any, dtype: Any, x: ir.Value, y: ir.Value) -> ir.Value:
        if isinstance(dtype, types.Float):
            return builder.fcmp_ordered(sign, x, y)
        return (builder.icmp_signed if dtype.signed else builder.icmp_unsigned)(sign, x, y)

    return emit


def _choice(sign: str) -> _Emit:
    """The first of two if it wins the comparison, and so the second if either is NaN."""
    compare = _comparison(sign)
    return lambda builder, dtype, x, y: builder.select(compare(builder, dtype, x, y), x, y)


def _of_llvm(name: str) -> _Emit:
    return lambda builder, _, x, *more: call(builder, f"llvm.{name}.{{}}", x.type, x.type, x, *more)


for _name, _code in _INSTRUCTIONS.items():
    for _form in f"__{_name}__", f"__i{_name}__":
        _define(getattr(operator, _form), _instruction(_code))
for _name, _code in _COMPARISONS.items():
    _define(getattr(operator, _name), _comparison(_code), result=LanesType(types.boolean))
_define(min, _choice("<"))
_define(max, _choice(">"))
_define(abs, _of_llvm("fabs"), unary=True)
_define(math.sqrt, _of_llvm("sqrt"), unary=True)
_define(math.copysign, _of_llvm("copysign"))


@operation
def full(_: Any, value: Any) -> Any:
    """Return lanes that all hold a number."""
    kind = types.unliteral(value)
    return LanesType(kind)(kind), lambda _, builder, __, values: repeated(builder, values[0])


@operation
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """Choose lane by lane. One of the two choices may be a plain number."""
    lanes = chosen if isinstance(chosen, LanesType) else other
    return lanes(mask, chosen, other), lambda context, builder, signature, values: builder.select(
        *_vectors(context, builder, signature, values, lanes.dtype)
    )


@operation
def convert(_: Any, lanes: Any, dtype: Any) -> Any:
    """Convert lanes to a numpy type, as C would."""
    new = dtype.instance_type
    return LanesType(new)(lanes, dtype), lambda context, builder, _, values: converted(
        context, builder, values[0], lanes.dtype, new
    )


@operation
def view(_: Any, lanes: Any, dtype: Any) -> Any:
    """Take the bits of lanes as a numpy type of the same size."""
    new = LanesType(dtype.instance_type)
    return new(lanes, dtype), lambda context, builder, _, values: builder.bitcast(
        values[0], context.get_value_type(new)
    )


@operation
def bits(_: Any, mask: Any) -> Any:
    """Return a number with a bit for each lane that is true."""
    return types.intp(mask), lambda context, builder, _, values: builder.zext(
        builder.bitcast(values[0], ir.IntType(WIDTH)), context.get_value_type(types.intp)
    )


@operation
def first_bit(_: Any, number: Any) -> Any:
    """Return the place of the lowest bit that is set."""
    return number(number), lambda _, builder, __, values: builder.cttz(values[0], cgutils.true_bit)


@operation
def pair_products(_: Any, x: Any, y: Any) -> Any:
    """Take 32-bit lanes as pairs of 16-bit numbers, and return the dot product of each two pairs."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        halves = ir.VectorType(ir.IntType(16), 2 * WIDTH)
        vectors = _vectors(context, builder, signature, values, x.dtype)
        both = [builder.bitcast(vector, halves) for vector in vectors]
        # x86 has an instruction for this, which LLVM does not find once a factor leaves the loop.
        features = context.codegen().magic_tuple()[2].split(",")
        if "+avx512bw" in features:
            return call(builder, "llvm.x86.avx512.pmaddw.d.512", halves, vectors[0].type, *both)
        if "+avx2" in features:
            low, high = (
                call(builder, "llvm.x86.avx2.pmadd.wd", halves, ir.VectorType(INDEX, 8), *pair)
                for pair in zip(*(_halves(builder, one) for one in both), strict=True)
            )
            return builder.shuffle_vector(low, high, order(range(WIDTH)))
        half = vectors[0].type([16] * WIDTH)
        lows = (builder.ashr(builder.shl(vector, half), half) for vector in vectors)
        highs = (builder.ashr(vector, half) for vector in vectors)
        return builder.add(builder.mul(*lows), builder.mul(*highs))

    return x(x, y), lower


@operation
def polynomial(_: Any, x: Any, coefficients: Any) -> Any:
    """Evaluate a polynomial. Its coefficients are a tuple, the constant first."""

    def lower(_: Any, builder: Any, __: Any, values: Any) -> ir.Value:
        add, multiply = (partial(_instruction(name), builder, x.dtype) for name in ("add", "mul"))
        terms = [repeated(builder, one) for one in cgutils.unpack_tuple(builder, values[1])]
        factor = values[0]
        while len(terms) > 1:  # By pairs (Estrin), so that few steps wait for each other.
            pairs = zip_longest(terms[::2], terms[1::2])
            terms = [add(low, multiply(high, factor)) if high else low for low, high in pairs]
            factor = multiply(factor, factor)
        return terms[0]

    return x(x, coefficients), lower


def _reduction(emit: _Emit) -> Any:
    """Return a function that folds lanes into one number, half on half."""

    def lower(_: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        vector = values[0]
        while vector.type.count > 1:
            vector = emit(builder, signature.return_type, *_halves(builder, vector))
        return builder.extract_element(vector, INDEX(0))

    return operation(lambda _, lanes: (lanes.dtype(lanes), lower))


total = _reduction(_instruction("add"))
lowest = _reduction(_choice("<"))
highest = _reduction(_choice(">"))
