"""Sixteen numbers at once, for kernels: a numba type that LLVM maps to any CPU's vector registers.

Operators, ``abs``, ``min``, ``max`` and the `math` functions listed here work lane by lane, and a
plain number beside lanes takes their type. Unlike a loop that is left to the compiler, this keeps
a whole formula in registers, rounds every element alike, and compiles quickly.
"""

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16

Lanes: TypeAlias = Any
_Emit: TypeAlias = Callable[..., ir.Value]

_INDEX = ir.IntType(32)
_FUSED = ("contract",)


class _Lanes(types.Type):
    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, WIDTH))


def _order(indices: range | list[int]) -> ir.Constant:
    return ir.VectorType(_INDEX, len(indices))(list(indices))


def _repeat(builder: Any, value: ir.Value, count: int = WIDTH) -> ir.Value:
    first = builder.insert_element(ir.VectorType(value.type, 1)(None), value, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, count)(None))


def _call(builder: Any, name: str, result: ir.Type, *values: ir.Value) -> ir.Value:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _suffix(vector: ir.VectorType) -> str:
    return f"v{vector.count}{vector.element.intrinsic_name}"


def _as_lanes(context: Any, builder: Any, value: ir.Value, kind: Any, dtype: Any) -> ir.Value:
    if isinstance(kind, _Lanes):
        return value
    return _repeat(builder, context.cast(builder, value, kind, dtype))


def _define(function: Any, arity: int, emit: _Emit, result: Any = None) -> None:
    """Make ``function`` work on lanes. ``emit`` gets the builder, their dtype and the vectors."""

    def typer(*kinds: Any) -> _Lanes | None:
        lanes = {kind for kind in kinds if isinstance(kind, _Lanes)}
        return (result or lanes.pop()) if len(lanes) == 1 else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        dtype = next(kind.dtype for kind in signature.args if isinstance(kind, _Lanes))
        given = zip(values, signature.args, strict=True)
        return emit(builder, dtype, *(_as_lanes(context, builder, *one, dtype) for one in given))

    if arity == 1:
        type_callable(function)(lambda _: lambda x: typer(x))
        lower_builtin(function, _Lanes)(lower)
        return
    type_callable(function)(lambda _: lambda x, y: typer(x, y))
    for pair in (_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes):
        lower_builtin(function, *pair)(lower)


def _instruction(name: str) -> _Emit:
    def emit(builder: Any, dtype: Any, x: ir.Value, y: ir.Value) -> ir.Value:
        if isinstance(dtype, types.Float):
            return getattr(builder, f"f{name}")(x, y, flags=_FUSED)
        return getattr(builder, name)(x, y)

    return emit


def _comparison(sign: str) -> _Emit:
    def emit(builder: Any, dtype: Any, x: ir.Value, y: ir.Value) -> ir.Value:
        if isinstance(dtype, types.Float):
            return builder.fcmp_ordered(sign, x, y)
        return (builder.icmp_signed if dtype.signed else builder.icmp_unsigned)(sign, x, y)

    return emit


def _choice(sign: str) -> _Emit:
    return lambda builder, dtype, x, y: builder.select(
        _comparison(sign)(builder, dtype, x, y), x, y
    )


def _of_llvm(name: str) -> _Emit:
    return lambda builder, _, x, *more: _call(
        builder, f"llvm.{name}.{_suffix(x.type)}", x.type, x, *more
    )


def _of_libm(name: str) -> _Emit:
    """Call a function of doubles for each lane in turn, as no processor has it for vectors."""

    def emit(builder: Any, _: Any, *vectors: ir.Value) -> ir.Value:
        results = vectors[0]
        for lane in map(_INDEX, range(WIDTH)):
            given = (builder.extract_element(vector, lane) for vector in vectors)
            result = _call(builder, name, ir.DoubleType(), *given)
            results = builder.insert_element(results, result, lane)
        return results

    return emit


for _name, _code in {
    **{"add": "add", "sub": "sub", "mul": "mul", "truediv": "div"},
    **{"and": "and_", "or": "or_", "xor": "xor", "lshift": "shl", "rshift": "lshr"},
}.items():
    for _form in f"__{_name}__", f"__i{_name}__":
        _define(getattr(operator, _form), 2, _instruction(_code))
for _name, _code in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _define(getattr(operator, _name), 2, _comparison(_code), _Lanes(types.boolean))
_define(math.sqrt, 1, _of_llvm("sqrt"))
_define(math.exp, 1, _of_libm("exp"))
_define(math.sin, 1, _of_libm("sin"))
_define(abs, 1, _of_llvm("fabs"))
_define(operator.pow, 2, _of_libm("pow"))
_define(math.copysign, 2, _of_llvm("copysign"))
_define(math.atan2, 2, _of_libm("atan2"))
_define(min, 2, _choice("<"))
_define(max, 2, _choice(">"))


@intrinsic
def full(_: Any, value: Any) -> Any:
    """Return lanes that all hold a number."""
    kind = types.unliteral(value)
    return _Lanes(kind)(kind), lambda _, builder, __, values: _repeat(builder, values[0])


@intrinsic
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """Choose lane by lane. One of the two choices may be a plain number."""
    lanes = chosen if isinstance(chosen, _Lanes) else other

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        given = zip(values, signature.args, strict=True)
        return builder.select(*(_as_lanes(context, builder, *one, lanes.dtype) for one in given))

    return lanes(mask, chosen, other), lower


def _converted(context: Any, builder: Any, vector: ir.Value, old: Any, new: Any) -> ir.Value:
    kind = context.get_value_type(_Lanes(new))
    wider = new.bitwidth > old.bitwidth
    if isinstance(old, types.Float):
        how = ("fpext" if wider else "fptrunc") if isinstance(new, types.Float) else "fptosi"
    elif isinstance(new, types.Float):
        how = "sitofp" if old.signed else "uitofp"
    else:
        how = ("sext" if old.signed else "zext") if wider else "trunc"
    return getattr(builder, how)(vector, kind)


@intrinsic
def convert(_: Any, lanes: Any, dtype: Any) -> Any:
    """Convert lanes to a numpy type, as C would."""
    new = dtype.instance_type
    return _Lanes(new)(lanes, dtype), lambda context, builder, _, values: _converted(
        context, builder, values[0], lanes.dtype, new
    )


@intrinsic
def view(_: Any, lanes: Any, dtype: Any) -> Any:
    """Take the bits of lanes as a numpy type of the same size."""
    new = _Lanes(dtype.instance_type)
    return new(lanes, dtype), lambda context, builder, _, values: builder.bitcast(
        values[0], context.get_value_type(new)
    )


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """Return a number with a bit for each lane that is true."""
    return types.intp(mask), lambda context, builder, _, values: builder.zext(
        builder.bitcast(values[0], ir.IntType(WIDTH)), context.get_value_type(types.intp)
    )


def _reduction(emit: _Emit) -> Any:
    def lower(_: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        vector, count = values[0], WIDTH
        while count := count // 2:
            halves = (_order(range(first, first + count)) for first in (0, count))
            parts = (builder.shuffle_vector(vector, vector, half) for half in halves)
            vector = emit(builder, signature.return_type, *parts)
        return builder.extract_element(vector, _INDEX(0))

    return intrinsic(lambda _, lanes: (lanes.dtype(lanes), lower))


total = _reduction(_instruction("add"))
lowest = _reduction(_choice("<"))
highest = _reduction(_choice(">"))


def _access(
    context: Any, builder: Any, signature: Any, values: Any, count: int, stored: ir.Value = None
) -> ir.Value:
    """Load or store ``count`` elements of a C array, as far as its last axis goes."""
    # Unrolling or splitting loops that are vectorised already would only cost compile time.
    builder.function.attributes.add("optsize")
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, values[0])
    index = cgutils.unpack_tuple(builder, values[1]) if kind.ndim > 1 else [values[1]]
    vector = ir.VectorType(context.get_data_type(kind.dtype), count)
    place = builder.bitcast(
        cgutils.get_item_pointer(context, builder, kind, array, index), vector.as_pointer()
    )
    left = builder.sub(builder.extract_value(array.shape, kind.ndim - 1), index[-1])
    out = cgutils.alloca_once(builder, vector)
    with builder.if_else(builder.icmp_signed(">=", left, left.type(count)), True) as (whole, part):
        with whole:
            if stored:
                builder.store(stored, place, align=1)
            else:
                builder.store(builder.load(place, align=1), out)
        with part:
            ends = _repeat(builder, builder.trunc(left, _INDEX), count)
            masked = place, _INDEX(1), builder.icmp_signed("<", _order(range(count)), ends)
            name = f"llvm.masked.{'store' if stored else 'load'}.{_suffix(vector)}.p0"
            if stored:
                _call(builder, name, ir.VoidType(), stored, *masked)
            else:
                builder.store(_call(builder, name, vector, *masked, vector(None)), out)
    return builder.load(out)


def _index_type(array: Any) -> Any:
    return types.UniTuple(types.intp, array.ndim) if array.ndim > 1 else types.intp


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Return the elements from an index on, along the last axis. Lanes beyond its end are 0."""
    if array.layout == "C":
        return _Lanes(array.dtype)(array, _index_type(array)), lambda *given: _access(*given, WIDTH)
    return None


@intrinsic
def feature(_: Any, array: Any, row: Any, start: Any) -> Any:
    """Return one feature: lanes of points with shape (features, n), or the number of one point."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        if array.ndim == 2:
            index = cgutils.pack_array(builder, values[1:])
            return _access(context, builder, signature, (values[0], index), WIDTH)
        data = context.make_array(array)(context, builder, values[0]).data
        return builder.load(builder.gep(data, [values[1]]))

    found = _Lanes(array.dtype) if array.ndim == 2 else array.dtype
    return (found(array, types.intp, types.intp), lower) if array.layout == "C" else None


@intrinsic
def all_listed(_: Any, table: Any, places: Any, start: Any) -> Any:
    """Return whether a table of 0 and 1 has 1 at all the `WIDTH` places from ``start`` on."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        entries, listed = (
            context.make_array(kind)(context, builder, value).data
            for kind, value in zip((table, places), values[:2], strict=True)
        )
        # One by one: the gather instructions of AMD's processors take twice as long.
        found = (
            builder.load(builder.gep(builder.gep(listed, [values[2]]), [_INDEX(lane)]))
            for lane in range(WIDTH)
        )
        return reduce(
            builder.and_,
            (
                builder.load(builder.gep(entries, [builder.zext(one, values[2].type)]))
                for one in found
            ),
        )

    return table.dtype(table, places, types.intp), lower


@intrinsic
def first_bit(_: Any, number: Any) -> Any:
    """Return the place of the lowest bit that is set."""
    return number(number), lambda _, builder, __, values: builder.cttz(values[0], cgutils.true_bit)


@intrinsic(prefer_literal=True)
def load_triples(_: Any, array: Any, index: Any, stride: Any) -> Any:
    """Like `load`, for the first three of every ``stride`` elements. ``stride`` is a constant."""
    step = stride.literal_value

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        mixed = _access(context, builder, signature, values, step * WIDTH)
        orders = (_order(range(first, step * WIDTH, step)) for first in range(3))
        parts = [builder.shuffle_vector(mixed, mixed, order) for order in orders]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(_Lanes(array.dtype), 3)(array, types.intp, stride), lower


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write lanes where `load` reads them, converted to the array's type."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        stored = _converted(context, builder, values[2], lanes.dtype, array.dtype)
        _access(context, builder, signature, values, WIDTH, stored)
        return context.get_dummy_value()

    return (types.none(array, _index_type(array), lanes), lower) if array.layout == "C" else None
