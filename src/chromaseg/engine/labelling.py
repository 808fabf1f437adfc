"""Giving every pixel its exact nearest centre."""

import math
from dataclasses import dataclass

import numpy as np

from chromaseg.engine import gamut, lookup
from chromaseg.engine.screen import make_screen
from chromaseg.engine.steps import nearest
from chromaseg.image import ValueRange
from chromaseg.jit import Bytes, Floats, Indices, Values, kernel
from chromaseg.parallel import map_threads
from chromaseg.pixels import Block, jobs
from chromaseg.space import Space

# Enough work for each numpy call to outweigh handing over the GIL, yet little enough to stay cached.
_BATCH_PIXELS = 12_000
_BATCH_VALUES = 1 << 18
_SCREEN_PIXELS = 1 << 19


@kernel
def _gather(rows: Values, indices: Indices, low: float, width: float, colors: Floats) -> None:
    # A channel at a time over a short run: many reads from memory are then under way at once.
    for start in range(0, len(indices), 256):
        run = indices[start : start + 256]
        for channel in range(len(colors)):
            out = colors[channel, start:]
            for i in range(len(run)):
                out[i] = rows[np.uint64(run[i]), channel]
            for i in range(len(run)):
                out[i] = (out[i] - low) / width


def colors_at(block: Block, value_range: ValueRange, indices: Indices) -> Floats:
    """Return the pixels at flat indices, on 0-1, with shape (channels, n)."""
    low, high = value_range
    colors = np.empty((block.channels, len(indices)))
    _gather(block.rows, indices, low, high - low, colors)
    return colors


def batches(count: int, channels: int) -> list[slice]:
    """Split ``count`` pixels into parts that are a good size to convert at once."""
    return jobs(count, min(_BATCH_PIXELS, _BATCH_VALUES // channels))


@dataclass(frozen=True, eq=False)
class Labeller:
    """Labels pixels from 1 by their nearest centre.

    Strays get 0: the pixels outside the ``known`` cells, or that cost more than ``limit``.
    """

    space: Space
    centers: Floats
    value_range: ValueRange
    known: gamut.Cells | None = None
    limit: float = math.inf

    def label_colors(self, colors: Floats) -> Bytes:
        """Label colours of shape (channels, n) in double precision. All other paths agree with this."""
        space = self.space
        labels, costs = nearest(space.points(colors), self.centers, space.metric, space.settings.p)
        labels += 1
        if self.limit < math.inf:
            labels *= costs <= self.limit
        if self.known is not None:
            labels *= gamut.contains(self.known, colors)
        return labels

    def label_at(self, block: Block, indices: Indices) -> Bytes:
        """Label the pixels at flat indices."""
        labels = np.empty(len(indices), np.uint8)

        def fill(part: slice) -> None:
            labels[part] = self.label_colors(colors_at(block, self.value_range, indices[part]))

        map_threads(fill, batches(len(indices), block.channels), "Labelling")
        return labels

    @property
    def _screens(self) -> bool:
        return self.space.plain and self.centers.shape[1] == 3

    def label(self, block: Block) -> Bytes:
        """Return the labels of a block."""
        labels, doubtful = self.draft(block)
        if self._screens and len(doubtful):
            labels.reshape(-1)[doubtful] = self.label_at(block, doubtful)
        return labels

    def draft(self, block: Block) -> tuple[Bytes, Indices]:
        """Return labels, and the flat indices of those that may be wrong, among them every stray."""
        labels = np.empty(len(block.rows), np.uint8)
        valid = None if block.valid is None else block.valid.reshape(-1)

        def unlabelled(part: slice) -> Indices:
            missing = labels[part] == 0
            if valid is not None:
                labels[part] *= valid[part]
                missing &= valid[part]
            return missing.nonzero()[0] + part.start

        parts = jobs(len(labels), min(_SCREEN_PIXELS, max(1 << 18, len(labels) // 8)))
        if self._screens:
            screen = make_screen(self.centers, self.value_range, self.known, self.limit)

            def screened(part: slice) -> Indices:
                unsure = screen(block.rows[part], labels[part]) + part.start
                if valid is None:
                    return unsure
                labels[part] *= valid[part]
                return unsure[valid[unsure]]

            return labels.reshape(block.shape), np.concatenate(
                map_threads(screened, parts, "Labelling")
            )

        def fill(part: slice) -> None:
            labels[part] = 0
            indices = unlabelled(part)
            labels[indices] = self.label_at(block, indices)

        if lookup.suits(block):
            lookup.label_by_color(block, lambda indices: self.label_at(block, indices), labels)
        else:
            map_threads(fill, batches(len(labels), block.channels), "Labelling")
        return labels.reshape(block.shape), np.concatenate(
            map_threads(unlabelled, parts, "Labelling")
        )
