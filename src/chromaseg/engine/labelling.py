"""Giving every pixel its exact nearest centre."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from chromaseg.engine import gamut, lookup
from chromaseg.engine.lloyd import nearest
from chromaseg.engine.screen import make_screen
from chromaseg.image import ValueRange
from chromaseg.jit import Bytes, Floats, Indices, Values, kernel
from chromaseg.lanes import WIDTH, load, store
from chromaseg.parallel import map_threads
from chromaseg.pixels import Block, jobs
from chromaseg.space import Space

# Enough work for each call to outweigh handing over the GIL, yet little enough to stay cached.
# Rows of a power of two would compete for the same places in the cache.
_BATCH_PIXELS = 15_000
_BATCH_VALUES = 120_000
_SCREEN_PIXELS = 1 << 19
_RUN = 256
_NO_INDICES = np.empty(0, np.intp)


@kernel
def _gather(rows: Values, indices: Indices, low: float, width: float, colors: Floats) -> None:
    """Scale the rows at ``indices``, or all the rows if there are none."""
    channels, n = colors.shape
    # A channel at a time over a short run: many reads from memory are then under way at once.
    for start in range(0, n, _RUN):
        for channel in range(channels):
            out = colors[channel, start : start + _RUN]
            if len(indices):
                for i in range(len(out)):
                    out[i] = rows[np.uint64(indices[np.uint64(start + i)]), channel]
            else:
                for i in range(len(out)):
                    out[i] = rows[np.uint64(start + i), channel]
            for i in range(0, len(out), WIDTH):
                store(out, i, (load(out, i) - low) / width)


def colors_at(block: Block, value_range: ValueRange, places: Indices | slice) -> Floats:
    """Return the pixels at flat indices, on 0-1, with shape (channels, n)."""
    low, high = value_range
    if isinstance(places, slice):
        rows, indices = block.rows[places], _NO_INDICES
        count = len(rows)
    else:
        rows, indices, count = block.rows, places, len(places)
    colors = np.empty((block.channels, count))
    _gather(rows, indices, low, high - low, colors)
    return colors


def batches(count: int, channels: int) -> list[slice]:
    """Split ``count`` pixels into parts that are a good size to convert at once."""
    return jobs(count, min(_BATCH_PIXELS, max(512, _BATCH_VALUES // channels)))


@dataclass(frozen=True, eq=False)
class Labeller:
    """Labels pixels from 1 by their nearest centre. Those outside the ``known`` cells get 0."""

    space: Space
    centers: Floats
    value_range: ValueRange
    known: gamut.Cells | None = None

    def label_colors(self, colors: Floats) -> Bytes:
        """Label colours of shape (channels, n) in double precision. All other paths agree with this."""
        space = self.space
        labels = nearest(space.points(colors), self.centers, space.metric, space.settings.p)[0]
        labels += 1
        if self.known is not None:
            labels *= gamut.contains(self.known, colors)
        return labels

    def label_at(self, block: Block, indices: Indices) -> Bytes:
        """Label the pixels at flat indices."""
        labels = np.empty(len(indices), np.uint8)

        def fill(part: slice) -> None:
            labels[part] = self.label_colors(colors_at(block, self.value_range, indices[part]))

        map_threads(fill, self._batches(len(indices)), "Labelling")
        return labels

    def _batches(self, count: int) -> list[slice]:
        return batches(count, max(self.space.channels, self.centers.shape[1]))

    def label(self, block: Block) -> Bytes:
        """Return the labels of a block."""
        if not self.space.plain:
            return self._exact(block).reshape(block.shape)
        labels, doubtful = self.draft(block)
        labels.reshape(-1)[doubtful] = self.label_at(block, doubtful)
        return labels

    def _exact(self, block: Block) -> Bytes:
        labels = np.empty(len(block.rows), np.uint8)
        valid = None if block.valid is None else block.valid.reshape(-1)

        def fill(part: slice) -> None:
            places: Indices | slice = part
            if valid is not None and not valid[part].all():
                labels[part], places = 0, valid[part].nonzero()[0] + part.start
            labels[places] = self.label_colors(colors_at(block, self.value_range, places))

        if not lookup.pays(block, len(self.centers)):
            map_threads(fill, self._batches(len(labels)), "Labelling")
            return labels
        lookup.label_by_color(block, partial(self.label_at, block), labels)
        return labels if valid is None else np.multiply(labels, valid, out=labels)

    def draft(self, block: Block, limit: float = math.inf) -> tuple[Bytes, Indices]:
        """Return labels in a plain space, and the flat indices of those that may be wrong.

        Among these is every pixel outside the known cells, or that costs more than ``limit``.
        """
        labels = np.empty(len(block.rows), np.uint8)
        valid = None if block.valid is None else block.valid.reshape(-1)
        screen = make_screen(block.values.dtype, self.centers, self.value_range, self.known, limit)

        def doubtful(part: slice) -> Indices:
            unsure = screen(block.rows[part], labels[part]) + part.start
            if valid is None:
                return unsure
            labels[part] *= valid[part]
            return unsure[valid[unsure]]

        size = min(_SCREEN_PIXELS, max(1 << 18, len(labels) // 8)) // gamut.groups(block.channels)
        return labels.reshape(block.shape), np.concatenate(
            map_threads(doubtful, jobs(len(labels), size), "Labelling")
        )
