"""Giving every pixel its exact nearest centre."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from chromaseg.engine import gamut, lookup
from chromaseg.engine.colors import batches, colors_at
from chromaseg.engine.lloyd import nearest
from chromaseg.engine.screen import make_screen
from chromaseg.image import ValueRange
from chromaseg.jit import Bytes, Floats, Indices
from chromaseg.parallel import map_threads
from chromaseg.pixels import Block, jobs
from chromaseg.space import Space

_SCREEN_PIXELS = 1 << 19
# With more centres, a table of colours is quicker than the screen.
_MOST_SCREENED = 64


@dataclass(frozen=True, eq=False)
class Labeller:
    """Labels pixels from 1 by their nearest centre.

    Those outside the ``known`` cells, or that cost more than ``limit``, get 0.
    """

    space: Space
    centers: Floats
    value_range: ValueRange
    known: gamut.Cells | None = None
    limit: float = math.inf

    def nearest(self, colors: Floats) -> tuple[Bytes, Floats]:
        """Return the index of each colour's nearest centre, and its cost."""
        space = self.space
        return nearest(space.points(colors), self.centers, space.metric, space.settings.p)

    def label_colors(self, colors: Floats) -> Bytes:
        """Label colours of shape (channels, n) in double precision. All other paths agree with this."""
        labels, costs = self.nearest(colors)
        labels += 1
        if self.known is not None:
            labels *= gamut.contains(self.known, colors)
        if self.limit < math.inf:
            labels *= costs <= self.limit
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

    def screens(self, block: Block) -> bool:
        """Whether a `draft` is the quickest way to label a block. Its doubts then cover every tie."""
        k = len(self.centers)
        return self.space.plain and not (k > _MOST_SCREENED and lookup.pays(block, k))

    def label(self, block: Block) -> Bytes:
        """Return the labels of a block."""
        if not self.screens(block):
            return self._exact(block).reshape(block.shape)
        return self.settled(block, *self.draft(block))

    def settled(self, block: Block, labels: Bytes, doubtful: Indices) -> Bytes:
        """Put the doubtful labels of a draft right, in place."""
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

    def draft(self, block: Block) -> tuple[Bytes, Indices]:
        """Return labels, and the flat indices of those that may be wrong or should be 0."""
        valid = None if block.valid is None else block.valid.reshape(-1)
        bounds = self.value_range, self.known, self.limit
        if self.space.plain and (quick := make_screen(block.values.dtype, self.centers, *bounds)):
            labels, screen = np.empty(len(block.rows), np.uint8), quick
        else:
            labels, screen = self._exact(block), lambda _, own: np.flatnonzero(own == 0)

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
