"""Cutting labels into the compressed tiles of a pyramid, one window at a time."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chromaseg import parallel, tiles
from chromaseg.tiles import Window, shape_of, whole

type Labels = NDArray[np.uint8]

STEP = 4
STORED_TILE_SIDE = 512
_TIFF_TILE_MULTIPLE = 16
_DEEPEST = 32


class Tile(NamedTuple):
    """One full tile, compressed, at (planes..., tile row, tile column) of a level."""

    level: int
    place: tuple[int, ...]
    data: bytes


@dataclass(frozen=True)
class Pyramid:
    """Levels that keep every fourth pixel of the last two axes, until one tile is left."""

    shape: tuple[int, ...]
    tile: tuple[int, ...]
    levels: int
    compress: Callable[[Labels], bytes]

    @classmethod
    def of(cls, shape: tuple[int, ...], compress: Callable[[Labels], bytes]) -> Pyramid:
        """Plan the pyramid for labels of ``shape``."""
        side = min(STORED_TILE_SIDE, tiles.TILE_SIDE)
        tile = tuple(min(side, size + -size % _TIFF_TILE_MULTIPLE) for size in shape[-2:])
        return cls(
            shape, tile, 1 + (((max(shape[-2:]) - 1) // side).bit_length() + 1) // 2, compress
        )

    def level_shape(self, level: int) -> tuple[int, ...]:
        """Return the size of a level in pixels."""
        return (*self.shape[:-2], *(math.ceil(size / STEP**level) for size in self.shape[-2:]))

    def grid(self, level: int) -> tuple[int, ...]:
        """Return the size of a level in tiles."""
        *planes, rows, columns = self.level_shape(level)
        return (*planes, math.ceil(rows / self.tile[0]), math.ceil(columns / self.tile[1]))

    def cut(self, labels: Labels, window: Window, level: int) -> Iterator[Tile]:
        """Compress ``labels``, the pixels of ``level`` that lie in a full-resolution window."""
        height, width = self.tile
        top, left = (part.start // STEP**level for part in window[-2:])
        for plane in np.ndindex(labels.shape[:-2]):
            place = tuple(part.start + index for part, index in zip(window, plane, strict=False))
            for row in range(0, labels.shape[-2], height):
                for column in range(0, labels.shape[-1], width):
                    part = labels[plane][row : row + height, column : column + width]
                    if part.shape != self.tile:
                        part = np.pad(part, [(0, height - len(part)), (0, width - part.shape[1])])
                    cell = ((top + row) // height, (left + column) // width)
                    yield Tile(level, place + cell, self.compress(part))


def _shrunk(labels: Labels) -> Labels:
    return np.ascontiguousarray(labels[..., ::STEP, ::STEP])


@dataclass(frozen=True)
class _Job[T]:
    """Label a window and compress its finest ``levels``; the coarser ones span several windows."""

    label_tile: Callable[[Window], tuple[Labels, T]]
    pyramid: Pyramid
    levels: int

    def __call__(self, window: Window) -> tuple[list[Tile], Labels, T]:
        labels, value = self.label_tile(window)
        if labels.dtype != np.uint8 or labels.shape != shape_of(window):
            raise ValueError(
                f"Expected uint8 labels of shape {shape_of(window)}, "
                f"not {labels.dtype} of shape {labels.shape}."
            )
        done: list[Tile] = []
        for level in range(self.levels):
            done += self.pyramid.cut(labels, window, level)
            labels = _shrunk(labels)
        return done, labels, value


def build[T](
    pyramid: Pyramid, label_tile: Callable[[Window], tuple[Labels, T]], depth: int, values: list[T]
) -> Iterator[Tile]:
    """Yield every tile of every level, and append what ``label_tile`` returns to ``values``."""
    # Narrower windows would leave more levels to be held in memory.
    side = tiles.narrowed(tiles.TILE_SIDE, depth, max(tiles.TILE_SIDE // 2, STORED_TILE_SIDE))
    windows = tiles.tile_grid(pyramid.shape, side, min(depth, _DEEPEST))
    fine = min(pyramid.levels, max(1, ((side // STORED_TILE_SIDE).bit_length() + 1) // 2))
    coarse = np.empty(pyramid.level_shape(fine), np.uint8) if fine < pyramid.levels else None
    results = parallel.stream(_Job(label_tile, pyramid, fine), windows, "Writing labels")
    for window, (done, rest, value) in zip(windows, results, strict=True):
        values.append(value)
        yield from done
        if coarse is not None:
            top, left = (part.start // STEP**fine for part in window[-2:])
            *_, height, width = rest.shape
            coarse[*window[:-2], top : top + height, left : left + width] = rest
    if coarse is not None:
        for level in range(fine, pyramid.levels):
            yield from pyramid.cut(coarse, whole(pyramid.shape), level)
            coarse = _shrunk(coarse)
