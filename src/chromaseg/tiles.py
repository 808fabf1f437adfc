"""Windows on arrays that may be too large for memory."""

import itertools
import math
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from chromaseg.parallel import distributed_in_use, map_threads

type Array = Any
"""numpy, dask, zarr, or anything else with ``shape``, ``dtype`` and slicing."""

type Window = tuple[slice, ...]
"""One slice per leading axis, each with explicit bounds inside the array and no step."""

TILE_SIDE = 4096
# The side of the chunks of the dask arrays that users are given.
CHUNK_SIDE = 1024
_MANY_CHUNKS = 64
_FEW_CHANNELS = 16
_STRIP_BYTES = 1 << 19


def is_lazy(array: Array) -> bool:
    """Whether the array's values must be read or computed before use."""
    return not isinstance(array, np.ndarray)


def is_dask(array: Array) -> bool:
    """Recognise a dask array without importing dask."""
    return hasattr(array, "__dask_graph__")


def whole(shape: tuple[int, ...]) -> Window:
    """Return the window that covers ``shape``."""
    return tuple(slice(0, size) for size in shape)


def shape_of(window: Window) -> tuple[int, ...]:
    """Return the size of a window along each axis."""
    return tuple(part.stop - part.start for part in window)


def _on_cluster(array: Array) -> bool:
    distributed = distributed_in_use()
    return bool(distributed and distributed.futures_of(array))


def within(part: Window, window: Window) -> Window:
    """Return the place of ``part`` in an array that holds ``window``."""
    return tuple(
        slice(p.start - w.start, p.stop - w.start) for p, w in zip(part, window, strict=True)
    )


def around(windows: Iterable[Window]) -> Window:
    """Return the smallest window that holds these, which is () for none."""
    return tuple(
        slice(min(part.start for part in axis), max(part.stop for part in axis))
        for axis in zip(*windows, strict=True)
    )


def absolute(part: Window, window: Window) -> Window:
    """Undo `within`: return the place in the whole array of a ``part`` of ``window``."""
    return tuple(
        slice(w.start + p.start, w.start + p.stop) for p, w in zip(part, window, strict=True)
    )


def cut_edges(window: Window, shape: tuple[int, ...], axes: int) -> NDArray[np.bool_]:
    """Mark the sides of a window beyond which ``shape`` goes on, on the last ``axes`` axes."""
    edges = np.zeros(shape_of(window), bool)
    for axis in range(len(shape))[-axes:]:
        sides = np.moveaxis(edges, axis, 0)
        sides[0] |= window[axis].start > 0
        sides[-1] |= window[axis].stop < shape[axis]
    return edges


def read_window(array: Array, window: Window) -> NDArray[Any]:
    """Return the values in a window, computed on the calling thread."""
    part = array[window]
    if not is_dask(part):
        return np.asarray(part)
    # Chunks that were persisted on a cluster can only be fetched from it.
    return np.asarray(part.compute(scheduler=None if _on_cluster(part) else "synchronous"))


def in_c_order(values: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    """Return a contiguous array of a type, which is ``values`` itself if that is one."""
    planar = values.ndim > 1 and abs(values.strides[-1]) > abs(values.strides[-2])
    if values.flags.c_contiguous or not planar:
        return np.ascontiguousarray(values, dtype)
    # numpy would weave planes together pixel by pixel, which takes up to six times as long.
    woven = np.empty(values.shape, dtype)
    rows = max(1, _STRIP_BYTES // woven[0].nbytes)

    def weave(row: int) -> None:
        planes, target = np.moveaxis(values[row : row + rows], -1, 0), woven[row : row + rows]
        if len(planes) <= _FEW_CHANNELS:
            for channel, plane in enumerate(planes):
                target[..., channel] = plane
        else:  # Planes that lie a power of two apart would push each other out of the cache.
            apart = np.empty((len(planes), planes[0].size + 40), dtype)[:, 40:].reshape(
                planes.shape
            )
            apart[...] = planes
            target[...] = np.moveaxis(apart, 0, -1)

    map_threads(weave, range(0, len(woven), rows), "Reading")
    return woven


def chunk_shape(array: Array) -> tuple[int, ...]:
    """Return the size of the pieces in which an array is stored or computed: 1s if it has none."""
    chunks = getattr(array, "chunks", None) or (1,) * len(array.shape)
    return tuple(int(np.max(sizes)) for sizes in chunks)


def narrowed(side: int, depth: int, least: int) -> int:
    """Halve a tile's side, down to ``least``, until so many planes hold about what one did."""
    while depth >= 4 and side >= 2 * least:
        side, depth = side // 2, depth // 4
    return side


def tile_grid(shape: tuple[int, ...], side: int | None = None, depth: int = 1) -> list[Window]:
    """Cover ``shape`` in C order with windows that are ``side`` long on the last two axes.

    They take ``depth`` planes, or a multiple of that where planes are small.
    """
    side = side or TILE_SIDE
    steps = [min(size, side) for size in shape[-2:]]
    for size in reversed(shape[:-2]):
        steps.insert(0, min(size, depth * max(1, side * side // math.prod(steps))))
        depth = 1
    spans = [
        [slice(start, min(start + step, size)) for start in range(0, size, step)]
        for size, step in zip(shape, steps, strict=True)
    ]
    return list(itertools.product(*spans))


def widen(window: Window, shape: tuple[int, ...], margin: int, axes: int) -> tuple[Window, Window]:
    """Add a margin on the last ``axes`` axes, as far as ``shape`` allows.

    Returns the wider window, and the place of the original within it.
    """
    margins = [0] * (len(shape) - axes) + [margin] * axes
    outer = tuple(
        slice(max(0, part.start - extra), min(size, part.stop + extra))
        for part, size, extra in zip(window, shape, margins, strict=True)
    )
    return outer, within(window, outer)


@dataclass(frozen=True, eq=False)
class Windowed:
    """A read-only array whose values come from ``fetch(window)``, with a slice for every axis."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    fetch: Callable[[Window], NDArray[Any]]
    chunks: tuple[int, ...] | None = None
    """The size of the pieces that ``fetch`` has to read whole."""

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __getitem__(self, key: int | slice | tuple[int | slice, ...]) -> NDArray[Any]:
        keys = key if isinstance(key, tuple) else (key,)
        keys += (slice(None),) * (self.ndim - len(keys))
        window, finish = [], list[int | slice]()
        for part, size in zip(keys, self.shape, strict=True):
            span = range(size)[part]
            if isinstance(span, int):
                window.append(slice(span, span + 1))
                finish.append(0)
            else:
                first, last = sorted((span[0], span[-1])) if span else (0, -1)
                window.append(slice(first, last + 1))
                finish.append(slice(None, None, span.step))
        shape = shape_of(tuple(window))
        values = self.fetch(tuple(window)) if all(shape) else np.empty(shape, self.dtype)
        return values[tuple(finish)]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[()], dtype)


@dataclass(frozen=True, eq=False)
class _Chunks:
    """Computes just the chunks of a dask array that a window touches."""

    array: Array

    @cached_property
    def _plan(self) -> tuple[dict[Any, Any], list[NDArray[np.int64]]]:
        edges = [np.cumsum([0, *sizes]) for sizes in self.array.chunks]
        return dict(self.array.__dask_graph__()), edges

    def __call__(self, window: Window) -> NDArray[Any]:
        from dask.local import get_sync
        from dask.optimization import cull

        graph, edges = self._plan
        spans = (
            range(edge.searchsorted(part.start, "right") - 1, edge.searchsorted(part.stop))
            for edge, part in zip(edges, window, strict=True)
        )
        keys = [(self.array.name, *index) for index in itertools.product(*spans)]
        values = np.empty(shape_of(window), self.array.dtype)
        for (_, *index), chunk in zip(keys, get_sync(cull(graph, keys)[0], keys), strict=True):
            own = tuple(slice(edge[i], edge[i + 1]) for edge, i in zip(edges, index, strict=True))
            both = tuple(
                slice(max(a.start, b.start), min(a.stop, b.stop))
                for a, b in zip(own, window, strict=True)
            )
            values[within(both, window)] = chunk[within(both, own)]
        return values


def sliceable(array: Array) -> Array:
    """Return an array that is cheap to slice. dask goes through all its chunks for every slice."""
    if is_dask(array) and array.npartitions > _MANY_CHUNKS and not _on_cluster(array):
        return Windowed(array.shape, array.dtype, _Chunks(array), array.chunksize)
    return array


def as_dask(array: Array, chunks: tuple[Any, ...]) -> Array:
    """Wrap a sliceable array in a dask array, without reading from it."""
    import dask.array as da

    meta = np.empty((0,) * len(array.shape), array.dtype)
    name = f"chromaseg-{uuid.uuid4().hex}"
    return da.from_array(array, chunks, name=name, fancy=False, meta=meta)


def strided_pyramid(array: Array, ndim: int) -> list[Array]:
    """Halve the last two of an array's first ``ndim`` axes by picking pixels, until it is small."""
    levels = [array]
    while len(levels) == 1 or max(levels[-1].shape[ndim - 2 : ndim]) > 1024:
        step = slice(None, None, 2 ** len(levels))
        levels.append(array[(*[slice(None)] * (ndim - 2), step, step)])
    return levels
