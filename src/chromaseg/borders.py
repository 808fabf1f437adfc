"""Counts of the pixel faces that labels share, which add across tiles."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chromaseg.jit import Bytes, Indices, Values, kernel
from chromaseg.parallel import map_threads
from chromaseg.tiles import Window

_BANKS = 4
_FEW_LABELS = 9
_PARTS = 8
_RUN = 1 << 14

type Seams = dict[tuple[int, ...], Values]
"""Lines of labels that wait for the tile beside them, by axis (-2 or -1) and where they meet it."""


@dataclass(frozen=True, eq=False)
class Borders:
    """How many face-adjacent pixel pairs two labels share, along each spatial axis."""

    pairs: NDArray[np.int64]
    """Shape (n, 2): two labels, the lower first and neither 0."""
    counts: NDArray[np.int64]
    """Shape (n, spatial axes)."""


def merge_borders(parts: Sequence[Borders]) -> Borders:
    """Add up border counts, in which a pair may stand several times and either way round."""
    pairs = np.sort(np.concatenate([part.pairs for part in parts]), axis=1)
    counts = np.concatenate([part.counts for part in parts])
    order = np.lexsort(pairs.T[::-1])
    order = order[(pairs[order, 0] != 0) & (pairs[order, 0] != pairs[order, 1])]
    pairs, counts = pairs[order], counts[order]
    firsts = np.flatnonzero(np.diff(pairs, axis=0, prepend=0).any(axis=1))
    return Borders(pairs[firsts], np.add.reduceat(counts, firsts) if len(firsts) else counts)


@kernel
def _count_few(
    labels: Bytes, starts: Indices, length: int, step: int, codes: Bytes, table: Values
) -> None:
    """Count the labels of runs of pixels against those ``step`` further on, a pair of labels at a time.

    That compares whole vectors of bytes, where a histogram goes pixel by pixel.
    """
    count = 0
    for run, start in enumerate(starts):
        for first in range(start, start + length, _RUN):
            here, there, own = labels[first:], labels[first + step :], codes[count:]
            taken = min(_RUN, start + length - first)
            for i in range(taken):
                own[i] = min(here[i], there[i]) * 16 + max(here[i], there[i])
            count += taken
            if count < _RUN and run < len(starts) - 1:
                continue
            part = count // _PARTS + 1
            for i in range(count, part * _PARTS):
                codes[i] = 0
            for low in range(1, len(table)):
                for high in range(low + 1, len(table)):
                    code, found = np.uint8(low * 16 + high), np.uint16(0)
                    for i in range(part):
                        few = np.uint8(0)  # Most adding is in bytes, of which a vector holds more.
                        for j in range(_PARTS):
                            few = np.uint8(few + (codes[np.uint64(j * part + i)] == code))
                        found = np.uint16(found + few)
                    table[low, high, 0] += found
            count = 0


@kernel
def _count_many(labels: Bytes, starts: Indices, length: int, step: int, table: Values) -> None:
    """The same by a histogram, with banks so that equal neighbours do not wait for each other."""
    for start in starts:
        here, there = labels[start:], labels[start + step :]
        for i in range(length):
            table[here[i], there[i], i & (_BANKS - 1)] += 1


def borders(labels: Values, core: tuple[int, ...], spatial_ndim: int, size: int) -> Borders:
    """Count the borders of the first ``core`` pixels along each axis with the pixels after them.

    ``labels`` are whole numbers below ``size``. They may reach one pixel beyond the core.
    """
    labels = np.ascontiguousarray(labels)

    def along(axis: int) -> Borders:
        extent = [min(n, labels.shape[a] - (a == axis)) for a, n in enumerate(core)]
        if labels.dtype == np.uint8:
            pairs, counts = _dense_pairs(labels, extent, axis, size)
        else:
            here = labels[tuple(slice(n) for n in extent)]
            there = labels[tuple(slice(a == axis, n + (a == axis)) for a, n in enumerate(extent))]
            differ = here != there
            codes, counts = np.unique(
                here[differ].astype(np.int64) * size + there[differ], return_counts=True
            )
            pairs = np.column_stack(np.divmod(codes, size))
        return Borders(pairs, counts[:, None] * (np.arange(labels.ndim) == axis)[-spatial_ndim:])

    return merge_borders(map_threads(along, range(labels.ndim)[-spatial_ndim:], "Measuring"))


def _dense_pairs(labels: Bytes, extent: list[int], axis: int, size: int) -> tuple[Values, Values]:
    steps = [int(np.prod(labels.shape[a + 1 :])) for a in range(labels.ndim)]
    starts: NDArray[Any] = np.zeros(1, np.intp)
    for count, step in zip(extent[:-1], steps, strict=False):
        starts = np.add.outer(starts, np.arange(count) * step).reshape(-1)
    runs = (labels.reshape(-1), starts, extent[-1], steps[axis])
    table = np.zeros((size, size, _BANKS), np.int64)
    if size <= _FEW_LABELS:
        _count_few(*runs, np.empty(2 * _RUN + _PARTS, np.uint8), table)
    else:
        _count_many(*runs, table)
    counts = table.sum(axis=2)
    return np.argwhere(counts), counts[counts > 0]


def seams_of(labels: Values, window: Window, shape: tuple[int, ...]) -> Seams:
    """Return the outermost rows and columns of a tile, where the image goes on beyond them."""
    seams: Seams = {}
    for axis in range(-min(2, len(shape)), 0):
        for meeting, line in (window[axis].start, 0), (window[axis].stop, -1):
            for plane in np.ndindex(labels.shape[:-2]) if 0 < meeting < shape[axis] else ():
                place = [
                    part.start + index for part, index in zip(window, (*plane, 0, 0), strict=False)
                ]
                place[axis] = meeting
                seams[(axis, *place)] = labels[plane].take([line], axis).reshape(-1)
    return seams


def join_seams(waiting: Seams, seams: Seams, spatial_ndim: int) -> list[Borders]:
    """Count the borders along seams that now have both sides, and add the rest to those waiting."""
    found = []
    for key, line in seams.items():
        if (other := waiting.pop(key, None)) is None:
            waiting[key] = line
        else:
            pairs = np.column_stack([line, other])[line != other].astype(np.int64)
            along = np.arange(-spatial_ndim, 0) == key[0]
            found.append(Borders(pairs, np.tile(along.astype(np.int64), (len(pairs), 1))))
    return [merge_borders(found)] if found else []
