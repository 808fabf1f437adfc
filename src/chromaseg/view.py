"""An image as a model sees it: scaled, and smoothed or with spatial features if it asks for them."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from chromaseg import spatial
from chromaseg.engine.windows import by_chunk, fitting_windows
from chromaseg.image import ValueRange
from chromaseg.parallel import stream
from chromaseg.pixels import NO_PIXELS, Block, Pixels, crop, jobs, make_block
from chromaseg.settings import Settings
from chromaseg.tiles import Window, around, widen, within


class Seen(NamedTuple):
    """The pixels of a window as stored, and as they are clustered."""

    raw: Block
    prepared: Block


def zoom_between(model: tuple[float, ...] | None, image: tuple[float, ...] | None) -> float:
    """Return how many of an image's pixels span one of a model's, in the plane. 1 if unknown."""
    if model is None or image is None:
        return 1.0
    return math.sqrt(math.prod(model[-2:]) / math.prod(image[-2:]))


def zooms_between(model: tuple[float, ...] | None, pixels: Pixels) -> tuple[float, ...]:
    """Like `zoom_between`, for each spatial axis. Across slices, it is for the width of a pixel."""
    if (own := pixels.spacing) is None:
        return (1.0,) * pixels.spatial_ndim
    plane = (model or own)[-2:]
    sides = (plane[-1], plane[0], plane[-1])[-len(own) :]
    return tuple(side / size for side, size in zip(sides, own, strict=True))


def _copied(block: Block) -> Block:
    """Let go of the larger array that a block may be a view of."""
    valid = None if block.valid is None else block.valid.copy()
    return make_block(block.values.copy(), block.channels, valid)


def _join(blocks: list[Block]) -> Block:
    """Put the pixels of many blocks in one row."""
    if len(blocks) == 1:
        return blocks[0]
    valid = None
    if any(block.valid is not None for block in blocks):
        masks = (np.ones(b.shape, bool) if b.valid is None else b.valid for b in blocks)
        valid = np.concatenate([mask.reshape(-1) for mask in masks])
    return make_block(np.concatenate([block.rows for block in blocks]), blocks[0].channels, valid)


def _join_seen(parts: list[Seen]) -> Seen:
    raw = _join([part.raw for part in parts])
    unprepared = parts[0].raw is parts[0].prepared
    return Seen(raw, raw if unprepared else _join([part.prepared for part in parts]))


@dataclass(frozen=True, eq=False)
class View:
    """Reads windows of an image. A pixel comes out the same whichever window it is read in."""

    pixels: Pixels
    value_range: ValueRange = (0.0, 1.0)
    settings: Settings = Settings(representation="channels")  # noqa: RUF009 (it is frozen)
    zoom: float = 1.0
    color: bool | None = None
    """Whether the model takes the channels for RGB. By default, as the image does."""

    @cached_property
    def reach(self) -> int:
        return spatial.reach(self.settings.smoothing, self.settings.spatial, self.zoom)

    @property
    def prepared_range(self) -> ValueRange:
        return (0.0, 1.0) if self.reach else self.value_range

    def _with_reach(self, window: Window) -> tuple[Window, Window]:
        return widen(window, self.pixels.shape, self.reach, min(2, len(window)))

    def read(self, window: Window) -> Seen:
        outer, inner = self._with_reach(window)
        return self._prepared(self.pixels.read(outer), inner)

    def read_together(self, windows: list[Window]) -> list[Seen]:
        """Like `read` for each, with one read of all that lies around them."""
        outers, inners = zip(*map(self._with_reach, windows), strict=True)
        block = self.pixels.read(box := around(outers))
        raws = [_copied(crop(block, within(outer, box))) for outer in outers]
        return list(map(self._prepared, raws, inners, strict=True))

    def _prepared(self, raw: Block, inner: Window) -> Seen:
        pixels, settings = self.pixels, self.settings
        if not self.reach:
            return Seen(raw, raw)
        color = pixels.color if self.color is None else self.color
        prepared = spatial.prepare(
            raw, self.value_range, color, settings.smoothing, settings.spatial, self.zoom
        )
        return Seen(crop(raw, inner), crop(prepared, inner))

    def read_for_fit(self) -> tuple[Seen, float]:
        """Return all the pixels, or windows from across a slide, and how many each stands for."""
        windows, weight = fitting_windows(self.pixels, self.settings.seed)
        if not windows:
            raise ValueError(NO_PIXELS)
        if len(windows) == 1:
            return self.read(windows[0]), weight
        groups = by_chunk(self.pixels, windows)
        batches = [
            [[windows[index] for index in group] for group in groups[part]]
            for part in jobs(len(groups), max(1, len(groups) // 32))
        ]
        read = stream(partial(_read_all, self), batches, "Reading")
        seen = dict(zip(chain.from_iterable(groups), chain.from_iterable(read), strict=True))
        return _join_seen([seen[index] for index in range(len(windows))]), weight


def raw_for_fit(pixels: Pixels) -> Block:
    """Return the stored pixels that show an image's value range."""
    return View(pixels).read_for_fit()[0].raw


def _read_all(view: View, groups: list[list[Window]]) -> list[Seen]:
    return [seen for windows in groups for seen in view.read_together(windows)]
