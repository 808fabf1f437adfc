"""A model bound to one image: the final labels of any window, the same for any tiling."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from chromaseg.arrays import kept_by
from chromaseg.cleanup import Plan, clean
from chromaseg.engine.labelling import Labeller
from chromaseg.engine.lookup import renumber
from chromaseg.jit import Bytes, Values
from chromaseg.labelled import Labelled
from chromaseg.notes import unclassified_notes
from chromaseg.pixels import NO_PIXELS, Block, crop
from chromaseg.ranges import beyond, evidence, too_dark
from chromaseg.tiles import (
    CHUNK_SIDE,
    Array,
    Window,
    Windowed,
    as_dask,
    cut_edges,
    is_dask,
    shape_of,
    whole,
    widen,
)
from chromaseg.view import View


@dataclass(frozen=True, eq=False)
class Application:
    """Everything needed to label an image. It can be sent to the workers of a cluster."""

    view: View
    labeller: Labeller
    class_of: Bytes | None
    """The label of each cluster, or None where the two are the same."""
    plan: Plan
    certain: bool
    """Whether the model's range is a full scale, which no value should pass."""
    brightest: float
    """The highest value of its mean colours, on 0-1."""
    channel_notes: tuple[str, ...]

    def _classified(self, window: Window) -> tuple[Block, Bytes]:
        raw, prepared = self.view.read(window)
        labels = self.labeller.label(prepared)
        return raw, labels if self.class_of is None else renumber(labels, self.class_of)

    def read(self, window: Window) -> tuple[Block, Bytes]:
        """Return the pixels of a window and their labels."""
        pixels = self.view.pixels
        costly = pixels.lazy and (self.view.reach or self.plan.changes_labels)
        if costly and pixels.masks and not kept_by(pixels.masks, window).any():
            return pixels.read(window), np.zeros(shape_of(window), np.uint8)
        if not self.plan.changes_labels:
            return self._classified(window)
        margin = self.plan.margin
        while True:
            outer, inner = widen(window, pixels.shape, margin, pixels.spatial_ndim)
            raw, labels = self._classified(outer)
            doubt = None
            if labels[inner].any():  # Clean-up never labels a pixel that is left out.
                edges = _open_edges(outer, pixels.shape, pixels.spatial_ndim)
                labels, doubt = clean(labels, self.plan, edges)
            if doubt is None or not doubt[inner].any():
                return crop(raw, inner), np.ascontiguousarray(labels[inner])
            margin *= 2

    def labelled(self) -> Labelled:
        """Return the image with labels that are made as they are read."""
        view, margin = self.view, self.plan.margin * self.plan.changes_labels
        return Labelled(view.pixels, view.value_range, self.read, view.pixels.lazy, margin)

    def fetch(self, window: Window) -> Bytes:
        return self.read(window)[1]

    def checked_labels(self) -> tuple[Array, tuple[str, ...]]:
        """Return `labels` with notes, which for a lazy image are only those on its channels."""
        pixels = self.view.pixels
        if pixels.lazy:
            return self.labels(), self.channel_notes
        block, labels = self.read(whole(pixels.shape))
        if not block.count:
            raise ValueError(NO_PIXELS)
        missed = block.count - int(np.count_nonzero(labels))
        return labels, (
            *self.channel_notes,
            *self.range_notes(lambda: block),
            *unclassified_notes(missed, block.count),
        )

    def range_notes(self, block: Callable[[], Block]) -> tuple[str, ...]:
        """Return a note if an image in memory has values outside a known range, or far too low."""
        pixels, value_range = self.view.pixels, self.view.value_range
        known = pixels.stated_range or self.certain
        if pixels.lazy or not (known or pixels.color):
            return ()
        found = evidence(pixels, block)
        note = (known and beyond(value_range, found)) or (
            pixels.color and too_dark(value_range, found, self.brightest)
        )
        return (note,) if note else ()

    def labels(self) -> Array:
        """Return all the labels: computed for an image in memory, as a dask array for a lazy one."""
        pixels = self.view.pixels
        if not pixels.lazy:
            return self.fetch(whole(pixels.shape))
        shape = pixels.shape
        chunks: tuple[Any, ...] = (1,) * (len(shape) - 2) + (CHUNK_SIDE,) * min(2, len(shape))
        if is_dask(data := pixels.image.data):
            chunks = tuple(c for axis, c in enumerate(data.chunks) if axis != pixels.channel_axis)
        if self.plan.changes_labels and pixels.spatial_ndim == 3:
            # Each chunk cleans its whole margin, which would be most of the work for a thin one.
            depth = max(self.plan.margin, int(np.max(chunks[-3])))
            chunks = (*chunks[:-3], depth, *chunks[-2:])
        return as_dask(Windowed(shape, np.dtype(np.uint8), self.fetch), chunks)


def _open_edges(window: Window, shape: tuple[int, ...], spatial_ndim: int) -> Values | None:
    """Return the `cut_edges` of a window, or None if it holds whole frames."""
    if window[-spatial_ndim:] == whole(shape)[-spatial_ndim:]:
        return None
    return cut_edges(window, shape, spatial_ndim)
