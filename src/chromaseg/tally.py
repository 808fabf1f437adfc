"""Counts, means and spreads by key, and border counts. All of them add across tiles."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chromaseg.image import ValueRange
from chromaseg.jit import Bytes, Floats, Indices, Values, kernel
from chromaseg.parallel import map_threads
from chromaseg.pixels import JOB_PIXELS, Block, jobs
from chromaseg.representations import Context, optical_density

_HISTOGRAM_BINS = 1 << 18
_JOB_PIXELS = 4 * JOB_PIXELS
_BANKS = 4


@dataclass(frozen=True, eq=False)
class Tally:
    """One row for each key that has pixels. Channels are on 0-1."""

    keys: NDArray[np.int64]
    counts: NDArray[np.int64]
    means: Floats
    squares: Floats
    """Sums of squared differences from the mean."""
    densities: Floats
    """Mean optical densities; without columns unless they were asked for."""

    def rows(self, chosen: Values | slice) -> "Tally":
        return Tally(*(column[chosen] for column in vars(self).values()))


def merge(parts: Sequence[Tally]) -> Tally:
    """Add up tallies, in which a key may stand any number of times."""
    keys, counts, means, squares, densities = (
        np.concatenate(column)
        for column in zip(*(vars(part).values() for part in parts), strict=True)
    )
    keys, first, row = np.unique(keys, return_index=True, return_inverse=True)

    def summed(values: Values) -> Values:
        sums = np.zeros((len(keys), *values.shape[1:]), values.dtype)
        np.add.at(sums, row, values)
        return sums

    total, weights = summed(counts), counts[:, None]
    # Relative to one of the means, so that a flat region keeps its value exactly.
    mean = means[first] + summed(weights * (means - means[first][row])) / total[:, None]
    squares = summed(squares + weights * (means - mean[row]) ** 2)
    return Tally(keys, total, mean, squares, summed(weights * densities) / total[:, None])


@cache
def _histogram(stride: int, channels: int) -> Callable[[Bytes, Values, Values], None]:
    def histogram(values: Bytes, keys: Values, bins: Values) -> None:
        for i in range(len(keys)):
            first = keys[i] * channels * 256
            for channel in range(channels):
                bins[
                    np.uint64(first + channel * 256 + values[np.uint64(stride * i + channel)])
                ] += 1

    return kernel(histogram, stride, channels)


@kernel
def _sums(rows: Values, keys: Values, counts: Indices, sums: Floats) -> None:
    """Sum the differences from each key's first pixel, and their squares, beside that pixel."""
    for i in range(len(keys)):
        key = np.uint64(keys[i])
        for channel in range(sums.shape[1]):
            if not counts[key]:
                sums[key, channel, 0] = rows[i, channel]
            difference = rows[i, channel] - sums[key, channel, 0]
            sums[key, channel, 1] += difference
            sums[key, channel, 2] += difference * difference
        counts[key] += 1


def _moments(
    rows: Values, channels: int, keys: Values, size: int
) -> tuple[Indices, Floats, Floats]:
    counts, sums = np.zeros(size, np.intp), np.zeros((size, channels, 3))
    _sums(rows, keys, counts, sums)
    shift = sums[..., 1] / np.maximum(counts, 1)[:, None]
    return counts, sums[..., 0] + shift, np.maximum(sums[..., 2] - shift * sums[..., 1], 0)


def tally(
    block: Block, keys: Values, size: int, value_range: ValueRange, density: Context | None = None
) -> Tally:
    """Tally a block by ``keys``, which are whole numbers below ``size``, one for each pixel."""
    low, width = value_range[0], value_range[1] - value_range[0]
    rows, keys, channels = block.rows, keys.reshape(-1), block.channels
    by_histogram = (
        rows.dtype == np.uint8 and channels <= 4 and size * channels * 256 <= _HISTOGRAM_BINS
    )

    def of_bytes(part: slice) -> tuple[Values, ...]:
        bins = np.zeros((size, channels, 256), np.int32)
        _histogram(rows.shape[1], channels)(rows[part].reshape(-1), keys[part], bins.reshape(-1))
        counts, levels = bins[:, 0].sum(axis=1, dtype=np.int64), np.arange(256.0)
        shares = bins / np.maximum(counts, 1)[:, None, None]
        means = (shares * levels).sum(axis=2)
        squares = (bins * (levels - means[..., None]) ** 2).sum(axis=2)
        if density is None:
            return counts, means, squares, means[:, :0]
        table = optical_density((levels[None] - low) / width, density)
        return counts, means, squares, (shares * table).sum(axis=2)

    def of_any(part: slice) -> tuple[Values, ...]:
        counts, means, squares = _moments(rows[part], channels, keys[part], size)
        if density is None:
            return counts, means, squares, means[:, :0]
        scaled = (rows[part, :channels].astype(float) - low) / width
        densities = np.ascontiguousarray(optical_density(scaled.T, density).T)
        return counts, means, squares, _moments(densities, channels, keys[part], size)[1]

    def of_part(part: slice) -> Tally:
        with np.errstate(invalid="ignore", divide="ignore"):  # NaN pixels have a key of their own.
            counts, means, squares, densities = (of_bytes if by_histogram else of_any)(part)
        every = Tally(np.arange(size), counts, (means - low) / width, squares / width**2, densities)
        return every.rows(counts > 0)

    job = min(_JOB_PIXELS, max(JOB_PIXELS // 2, len(keys) // 4)) * 3 // max(3, channels)
    with np.errstate(invalid="ignore"):
        return merge(map_threads(of_part, jobs(len(keys), job), "Measuring"))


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
def _count_pairs(
    labels: Bytes, starts: Indices, length: int, step: int, size: int, codes: Values, table: Values
) -> None:
    """Count the labels of runs of pixels against those ``step`` further on.

    Neighbouring pixels count in different banks, or each would wait for the one before.
    """
    for start in starts:
        here, there = labels[start:], labels[start + step :]
        for i in range(length):
            codes[i] = (here[i] * size + there[i]) * _BANKS + (i & (_BANKS - 1))
        for i in range(length):
            table[codes[i]] += 1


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
    table, codes = np.zeros(size * size * _BANKS, np.int64), np.empty(extent[-1], np.uint32)
    _count_pairs(labels.reshape(-1), starts, extent[-1], steps[axis], size, codes, table)
    counts = table.reshape(size, size, _BANKS).sum(axis=2)
    return np.argwhere(counts), counts[counts > 0]
