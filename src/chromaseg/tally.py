"""Counts, means and spreads by key, which add across tiles."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from chromaseg.image import ValueRange
from chromaseg.jit import Bytes, Floats, Indices, Values, kernel
from chromaseg.parallel import map_threads
from chromaseg.pixels import JOB_PIXELS, Block, jobs
from chromaseg.representations import Context, optical_density

_HISTOGRAM_BINS = 1 << 18
_CACHED_VALUES = 1 << 16
_JOB_PIXELS = 4 * JOB_PIXELS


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

    def rows(self, chosen: Values | slice) -> Tally:
        return Tally(*(column[chosen] for column in vars(self).values()))


def sum_by(groups: Values, count: int, values: Values) -> Values:
    """Add up the rows of ``values`` by their group, which is a number below ``count``."""
    sums = np.zeros((count, *values.shape[1:]), values.dtype)
    np.add.at(sums, groups, values)
    return sums


def merge(parts: Sequence[Tally]) -> Tally:
    """Add up tallies, in which a key may stand any number of times."""
    keys, counts, means, squares, densities = (
        np.concatenate(column)
        for column in zip(*(vars(part).values() for part in parts), strict=True)
    )
    keys, first, row = np.unique(keys, return_index=True, return_inverse=True)
    summed = partial(sum_by, row, len(keys))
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


@cache
def _sums(few: int) -> Callable[[Values, Values, Indices, Floats], None]:
    """``few`` is the number of channels if that is small enough to unroll, and otherwise 0."""

    def add(rows: Values, keys: Values, counts: Indices, sums: Floats) -> None:
        """Sum the differences from each key's first pixel, and their squares, beside that pixel."""
        channels = few or sums.shape[2]
        for i in range(len(keys)):
            key = np.uint64(keys[i])
            for channel in range(0 if counts[key] else channels):
                sums[key, 0, channel] = rows[i, channel]
            for channel in range(channels):
                difference = rows[i, channel] - sums[key, 0, channel]
                sums[key, 1, channel] += difference
                sums[key, 2, channel] += difference * difference
            counts[key] += 1

    return kernel(add, few)


def _moments(
    rows: Values, channels: int, keys: Values, size: int
) -> tuple[Indices, Floats, Floats]:
    counts, sums = np.zeros(size, np.intp), np.zeros((size, 3, channels))
    _sums(channels if channels <= 4 else 0)(rows, keys, counts, sums)
    shift = sums[:, 1] / np.maximum(counts, 1)[:, None]
    return counts, sums[:, 0] + shift, np.maximum(sums[:, 2] - shift * sums[:, 1], 0)


def tally(
    block: Block, keys: Values, size: int, value_range: ValueRange, density: Context | None = None
) -> Tally:
    """Tally a block by ``keys``, which are whole numbers below ``size``, one for each pixel."""
    low, width = value_range[0], value_range[1] - value_range[0]
    rows, keys, channels = block.rows, keys.reshape(-1), block.channels
    by_histogram = (
        rows.dtype == np.uint8 and channels <= 4 and size * channels * 256 <= _HISTOGRAM_BINS
    )

    def densities_of(values: Values) -> Floats:
        assert density
        return np.ascontiguousarray(
            optical_density((values.T.astype(float) - low) / width, density).T
        )

    table = None
    if density and not density.white and rows.dtype == np.uint16 and rows.size > 1 << 18:
        table = densities_of(np.arange(1 << 16)[:, None]).reshape(-1)

    def of_bytes(part: slice) -> tuple[Values, ...]:
        bins = np.zeros((size, channels, 256), np.int32)
        _histogram(rows.shape[1], channels)(rows[part].reshape(-1), keys[part], bins.reshape(-1))
        counts, levels = bins[:, 0].sum(axis=1, dtype=np.int64), np.arange(256.0)
        shares = bins / np.maximum(counts, 1)[:, None, None]
        means = (shares * levels).sum(axis=2)
        squares = (bins * (levels - means[..., None]) ** 2).sum(axis=2)
        if density is None:
            return counts, means, squares, means[:, :0]
        return counts, means, squares, (shares * densities_of(levels[:, None]).T).sum(axis=2)

    def of_any(part: slice) -> tuple[Values, ...]:
        counts, means, squares = _moments(rows[part], channels, keys[part], size)
        if density is None:
            return counts, means, squares, means[:, :0]
        sums = np.zeros((size, channels))
        for run in jobs(len(own := keys[part]), max(size, _CACHED_VALUES // channels)):
            values = rows[part][run, :channels]
            densities = densities_of(values) if table is None else table.take(values, mode="wrap")
            count, mean, _ = _moments(densities, channels, own[run], size)
            sums += count[:, None] * mean
        return counts, means, squares, sums / np.maximum(counts, 1)[:, None]

    def of_part(part: slice) -> Tally:
        with np.errstate(invalid="ignore", divide="ignore"):  # NaN pixels have a key of their own.
            counts, means, squares, densities = (of_bytes if by_histogram else of_any)(part)
        every = Tally(np.arange(size), counts, (means - low) / width, squares / width**2, densities)
        return every.rows(counts > 0)

    job = min(_JOB_PIXELS, max(JOB_PIXELS // 2, len(keys) // 4)) * 3 // max(3, channels)
    with np.errstate(invalid="ignore"):
        return merge(map_threads(of_part, jobs(len(keys), job), "Measuring"))
