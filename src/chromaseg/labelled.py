"""An image with its labels, from a model or from any other tool, read tile by tile."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from chromaseg import tiles
from chromaseg.arrays import checked_plane, kept_by
from chromaseg.image import ValueRange
from chromaseg.jit import Values
from chromaseg.parallel import stream
from chromaseg.pixels import Block, Pixels, crop
from chromaseg.ranges import evidence, is_full_scale, settle
from chromaseg.tiles import (
    Array,
    Window,
    absolute,
    is_lazy,
    narrowed,
    read_window,
    shape_of,
    tile_grid,
    whole,
)
from chromaseg.view import raw_for_fit

_NARROWEST, _DEEPEST = 256, 128


@dataclass(frozen=True, eq=False)
class Labelled:
    """What scores and measurements are taken from."""

    pixels: Pixels
    value_range: ValueRange
    read: Callable[[Window], tuple[Block, Values]]
    """Returns a window's pixels and labels. Pixels that take no part have label 0."""
    lazy: bool
    margin: int = 0
    """How far beyond a window ``read`` has to look."""

    @property
    def depth(self) -> int:
        """How many planes a tile takes, so that neither chunks nor margins are read for each."""
        pixels = self.pixels
        stored = pixels.chunks[-3] if len(pixels.shape) > 2 else 1
        needed = 2 * self.margin if pixels.spatial_ndim == 3 else 0
        most = min(_DEEPEST, self._most_pixels // _NARROWEST**2)
        return max(1, min(stored * max(1, -(-needed // stored)), most))

    @property
    def _most_pixels(self) -> int:
        return 4 * tiles.TILE_SIDE**2 // self.pixels.pixel_bytes

    def grid(self, shape: tuple[int, ...]) -> list[Window]:
        """Cover the image's shape, or a window's, with tiles that are smaller for larger pixels."""
        side, depth = tiles.TILE_SIDE // 2, self.depth
        while side > _NARROWEST and side * side > self._most_pixels:
            side //= 2
        return tile_grid(shape, narrowed(side, depth, _NARROWEST), depth)

    def labels_in(self, window: Window) -> Values:
        labels = np.empty(shape_of(window), np.uint8)
        grid, stored = self.grid(labels.shape), self.pixels.chunks[-2:]
        if math.prod(stored) > math.prod(
            shape_of(grid[0])[-2:]
        ):  # Each would decode a whole chunk.
            grid = tile_grid(labels.shape, max(stored), self.depth)
        for tile in grid:
            labels[tile] = self.read(absolute(tile, window))[1]
        return labels

    def each_tile[R](self, job: Callable[[Window], R], stage: str) -> Iterator[R]:
        """Run a job on each tile of a lazy image, or on the whole of one in memory."""
        if not self.lazy:
            return iter([job(whole(self.pixels.shape))])
        return stream(job, self.grid(self.pixels.shape), stage)


def _read_given(pixels: Pixels, labels: Array, window: Window) -> tuple[Block, Values]:
    block, values = pixels.read(window), read_window(labels, window)
    if (
        values.dtype.kind not in "bu"
        and not ((values >= 0) & (values < np.inf) & (values == np.floor(values))).all()
    ):
        raise ValueError("Labels must be whole numbers, 0 or more, with 0 for pixels to leave out.")
    if values.dtype != np.uint8:
        values = values.astype(np.uint8 if values.max() < 256 else np.int64)
    return block, np.ascontiguousarray(values if block.valid is None else values * block.valid)


def _range_of(pixels: Pixels, labels: Array, mask: Array | None = None) -> ValueRange:
    """Unlabelled pixels show the depth of an image whose labelled ones are dark, but set no other range."""
    counted = (pixels if is_lazy(labels) else pixels.masked(labels)).masked(mask)
    own = settle([evidence(pixels, partial(raw_for_fit, counted))])
    if own.certain or counted is pixels:
        return own.value_range
    block = raw_for_fit(pixels)
    every = settle([evidence(pixels, lambda: block)])
    if own != every and is_full_scale(every.value_range):
        values = block.values[..., : pixels.channels]
        brighter = (values > own.value_range[1]) & (values < block.extent[1])
        # Unless all that is brighter has one value, and so stands for no data.
        if (brighter if block.valid is None else brighter[block.valid]).any():
            return every.value_range
    return own.value_range


def with_labels(
    pixels: Pixels, labels: Array, value_range: ValueRange | None = None, mask: Array | None = None
) -> Labelled:
    """Pair an image with labels that are already made."""
    labels = checked_plane(labels, pixels.shape, "labels array")
    value_range = value_range or _range_of(pixels, labels, mask)
    lazy = pixels.lazy or is_lazy(labels)
    return Labelled(pixels, value_range, partial(_read_given, pixels.masked(mask), labels), lazy)


def restricted(labelled: Labelled, mask: Array | None) -> Labelled:
    """Leave out more pixels, without changing the labels of the rest."""
    if mask is None:
        return labelled
    mask = checked_plane(mask, labelled.pixels.shape, "mask")
    return replace(labelled, read=partial(_read_masked, labelled.read, mask))


def _read_masked(
    read: Callable[[Window], tuple[Block, Values]], mask: Array, window: Window
) -> tuple[Block, Values]:
    block, labels = read(window)
    valid = kept_by([mask], window)
    return replace(
        block, valid=valid if block.valid is None else valid & block.valid
    ), labels * valid


def read_with_next(labelled: Labelled, window: Window) -> tuple[Block, Values]:
    """Return a window's pixels, and its labels together with those of a volume's next slice."""
    outer = list(window)
    if labelled.pixels.spatial_ndim == 3:
        outer[-3] = slice(window[-3].start, min(window[-3].stop + 1, labelled.pixels.shape[-3]))
    block, labels = labelled.read(tuple(outer))
    return crop(block, whole(tiles.shape_of(window))), labels
