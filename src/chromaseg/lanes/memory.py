"""Moving lanes from and to C-ordered arrays. Runs stop at the end of the last axis."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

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


def _access(
    context: Any, builder: Any, signature: Any, values: Any, count: int, stored: ir.Value = None
) -> ir.Value:
    """Load ``count`` elements, or store them. The array and the index come first in ``values``."""
    # Unrolling or splitting loops that are vectorised already would only cost compile time.
    builder.function.attributes.add("optsize")
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, values[0])
    index = cgutils.unpack_tuple(builder, values[1]) if kind.ndim > 1 else [values[1]]
    vector = ir.VectorType(context.get_data_type(kind.dtype), count)
    first = cgutils.get_item_pointer(context, builder, kind, array, index)
    place, out = builder.bitcast(first, vector.as_pointer()), cgutils.alloca_once(builder, vector)
    left = builder.sub(builder.extract_value(array.shape, kind.ndim - 1), index[-1])
    with builder.if_else(builder.icmp_signed(">=", left, left.type(count)), True) as (whole, part):
        with whole:
            if stored:
                builder.store(stored, place, align=1)
            else:
                builder.store(builder.load(place, align=1), out)
        with part:
            # Far beyond the end, what is left would not fit 32 bits.
            left = builder.select(builder.icmp_signed("<", left, left.type(0)), left.type(0), left)
            ends = repeated(builder, builder.trunc(left, INDEX), count)
            masked = place, INDEX(1), builder.icmp_signed("<", order(range(count)), ends)
            if stored:
                call(builder, "llvm.masked.store.{}.p0", vector, ir.VoidType(), stored, *masked)
            else:
                loaded = call(
                    builder, "llvm.masked.load.{}.p0", vector, vector, *masked, vector(None)
                )
                builder.store(loaded, out)
    return builder.load(out)


def _index_type(array: Any) -> Any:
    if array.layout != "C":
        raise TypeError("Lanes need a C-ordered array.")
    return types.UniTuple(types.intp, array.ndim) if array.ndim > 1 else types.intp


@operation
def load(_: Any, array: Any, index: Any) -> Any:
    """Return the elements from an index on, along the last axis. Lanes beyond its end are 0."""
    return LanesType(array.dtype)(array, _index_type(array)), partial(_access, count=WIDTH)


@operation
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write lanes where `load` reads them, converted to the array's type."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        stored = converted(context, builder, values[2], lanes.dtype, array.dtype)
        _access(context, builder, signature, values, WIDTH, stored)
        return context.get_dummy_value()

    return types.none(array, _index_type(array), lanes), lower


@operation
def feature(_: Any, array: Any, row: Any, start: Any) -> Any:
    """Return one feature: lanes of points with shape (features, n), or the number of one point."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        if array.ndim == 2:
            index = cgutils.pack_array(builder, values[1:])
            return _access(context, builder, signature, (values[0], index), WIDTH)
        data = context.make_array(array)(context, builder, values[0]).data
        return builder.load(builder.gep(data, [values[1]]))

    found = array.dtype if _index_type(array) == types.intp else LanesType(array.dtype)
    return found(array, types.intp, types.intp), lower


def _triples_of_bytes(
    access: Callable[[int, int], ir.Value], builder: Any, step: int
) -> list[ir.Value]:
    """Give each pixel a 32-bit word, and cut its channels out of that."""
    mixed, words = access(0, 4 * WIDTH), ir.VectorType(INDEX, WIDTH)
    places = [step * lane + min(byte, step - 1) for lane in range(WIDTH) for byte in range(4)]
    pixels = builder.bitcast(builder.shuffle_vector(mixed, mixed, order(places)), words)
    shifted = (builder.lshr(pixels, words([8 * channel] * WIDTH)) for channel in range(3))
    return [builder.trunc(one, ir.VectorType(mixed.type.element, WIDTH)) for one in shifted]


def _triples(access: Callable[[int, int], ir.Value], builder: Any, step: int) -> list[ir.Value]:
    """Pick each channel out of pieces in turn, since LLVM shuffles only short vectors well."""
    pieces, channels = [access(piece * WIDTH, WIDTH) for piece in range(step)], []
    for channel in range(3):
        sources = [divmod(step * lane + min(channel, step - 1), WIDTH) for lane in range(WIDTH)]
        picked = builder.shuffle_vector(pieces[0], pieces[0], order([at for _, at in sources]))
        for index, piece in enumerate(pieces[1:], 1):
            places = [
                WIDTH + at if own == index else lane for lane, (own, at) in enumerate(sources)
            ]
            picked = builder.shuffle_vector(picked, piece, order(places))
        channels.append(picked)
    return channels


@partial(operation, literal=True)
def load_triples(_: Any, array: Any, index: Any, stride: Any) -> Any:
    """Like `load`, for the first three of every ``stride`` elements.

    ``stride`` is a constant up to 4. If it is below 3, the last element is repeated.
    """

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        def access(offset: int, count: int) -> ir.Value:
            start = builder.add(values[1], values[1].type(offset))
            return _access(context, builder, signature, (values[0], start), count)

        split = _triples_of_bytes if array.dtype.bitwidth == 8 else _triples
        channels = split(access, builder, stride.literal_value)
        return context.make_tuple(builder, signature.return_type, channels)

    return types.UniTuple(LanesType(array.dtype), 3)(array, _index_type(array), stride), lower


def _elements(context: Any, builder: Any, signature: Any, values: Any) -> list[ir.Value]:
    """Load ``array[offset + places[start + lane]]`` for each lane, given those four arguments."""
    array, places = (
        builder.gep(
            context.make_array(signature.args[n])(context, builder, values[n]).data, [values[n + 1]]
        )
        for n in (0, 2)
    )
    # One by one: the gather instructions of AMD's processors take twice as long.
    listed = (builder.load(builder.gep(places, [INDEX(lane)])) for lane in range(WIDTH))
    return [builder.load(builder.gep(array, [builder.zext(one, values[1].type)])) for one in listed]


@operation
def take(_: Any, array: Any, offset: Any, places: Any, start: Any) -> Any:
    """Return ``array[offset + places[start : start + WIDTH]]``. No bound is checked."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        lanes = context.get_value_type(signature.return_type)(None)
        for lane, element in enumerate(_elements(context, builder, signature, values)):
            lanes = builder.insert_element(lanes, element, INDEX(lane))
        return lanes

    return LanesType(array.dtype)(array, types.intp, places, types.intp), lower


@operation
def all_listed(_: Any, table: Any, offset: Any, places: Any, start: Any) -> Any:
    """Return whether all that `take` would give from a table of 0 and 1 is 1."""
    return table.dtype(
        table, types.intp, places, types.intp
    ), lambda context, builder, signature, values: reduce(
        builder.and_, _elements(context, builder, signature, values)
    )
