"""Stored pixels to colours: planes of double precision, with shape (channels, n), on 0-1."""

from collections.abc import Callable
from functools import cache

import numpy as np

from chromaseg.image import ValueRange
from chromaseg.jit import Floats, Indices, Values, kernel
from chromaseg.lanes import WIDTH, convert, load, load_triples, store
from chromaseg.pixels import Block, jobs

# Enough work for each call to outweigh handing over the GIL, yet little enough to stay cached.
# Rows of a power of two would compete for the same places in the cache.
_BATCH_PIXELS = 15_000
_BATCH_VALUES = 120_000
_RUN = 256


@kernel
def _gather(rows: Values, indices: Indices, low: float, width: float, colors: Floats) -> None:
    channels, n = colors.shape
    # A channel at a time over a short run: many reads from memory are then under way at once.
    for start in range(0, n, _RUN):
        for channel in range(channels):
            out = colors[channel, start : start + _RUN]
            for i in range(len(out)):
                out[i] = rows[np.uint64(indices[np.uint64(start + i)]), channel]
            for i in range(0, len(out), WIDTH):
                store(out, i, (load(out, i) - low) / width)


@cache
def _unweave(stride: int) -> Callable[[Values, float, float, Floats], None]:
    def unweave(values: Values, low: float, width: float, colors: Floats) -> None:
        for i in range(0, colors.shape[1], WIDTH):
            triple = load_triples(values, stride * i, stride)
            for channel in range(len(colors)):
                store(colors, (channel, i), (convert(triple[channel], np.float64) - low) / width)

    return kernel(unweave, stride)


def colors_at(block: Block, value_range: ValueRange, places: Indices | slice) -> Floats:
    """Return the colours of the pixels at flat indices, or in a run of them."""
    (low, high), rows = value_range, block.rows
    if isinstance(places, slice):
        if block.channels <= 3:
            colors = np.empty((block.channels, places.stop - places.start))
            _unweave(rows.shape[1])(rows[places].reshape(-1), low, high - low, colors)
            return colors
        places = np.arange(places.start, places.stop)
    colors = np.empty((block.channels, len(places)))
    _gather(rows, places, low, high - low, colors)
    return colors


def batches(count: int, channels: int) -> list[slice]:
    """Split ``count`` pixels into parts that are a good size to convert at once."""
    return jobs(count, min(_BATCH_PIXELS, max(512, _BATCH_VALUES // channels)))
