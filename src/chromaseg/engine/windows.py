"""Choosing windows from across an image that is too large to be read whole."""

import math
from collections import defaultdict
from contextlib import suppress
from functools import partial

import numpy as np

from chromaseg.arrays import kept_by
from chromaseg.engine.sampling import one_in_each, spread_out
from chromaseg.jit import Indices, Values
from chromaseg.parallel import stream
from chromaseg.pixels import Pixels
from chromaseg.tiles import Array, Window, is_lazy, shape_of, tile_grid, whole

# A lazy image up to this size is fitted on all its pixels, exactly as an array in memory is.
LOAD_BYTES = 384 << 20
_WINDOW_SIDE = 128
_WINDOWS = 1024
_WINDOW_BYTES = 96 << 20
_PROBES, _FEWEST_HITS = 64, 0.25
# A cell is unusual if it is this many times as far from the usual colour as most cells are, and
# the farthest is no more than this many times as far again.
_UNUSUAL = 8
_SMALLEST_SIDE = 8
_OVERVIEW_VALUES = 48 << 20


def _any_in_cells(marked: Values, side: int) -> Values:
    for axis in (-1, -2):
        marked = np.logical_or.reduceat(marked, range(0, marked.shape[axis], side), axis=axis)
    return marked


def _kept_cells(masks: list[Array], side: int, window: Window) -> Values:
    """Return which cells of a window hold a pixel that every mask keeps."""
    return _any_in_cells(kept_by(masks, window), side)


def _cells_in(window: Window, side: int) -> Window:
    return (*window[:-2], *(slice(p.start // side, -(-p.stop // side)) for p in window[-2:]))


def _windows_at(cells: Indices, shape: tuple[int, ...], side: int) -> list[Window]:
    """Return the windows of cells, given as rows of coordinates, as far as they lie on the image."""
    steps = [1] * (len(shape) - 2) + [side, side]
    corners = cells * steps
    return [
        tuple(
            slice(start, min(start + step, size))
            for start, step, size in zip(corner, steps, shape, strict=True)
        )
        for corner in corners[(corners < shape).all(axis=1)].tolist()
    ]


def _cells_at(marked: Values, ranks: Indices) -> Indices:
    return np.transpose(np.unravel_index(np.flatnonzero(marked)[ranks], marked.shape))


def _spread_windows(wanted: Values, shape: tuple[int, ...], side: int, seed: int) -> list[Window]:
    ranks = spread_out(int(wanted.sum()), _WINDOWS, seed)
    return _windows_at(_cells_at(wanted, ranks), shape, side)


def _overview(pixels: Pixels, side: int) -> Values | None:
    """Return a level with a pixel or more to each cell, if one is quick to read. NaN takes no part."""
    for level in reversed(pixels.coarser()):
        stored = zip(level.shape, level.chunks, strict=False)
        if (
            len(level.source.shape) == len(pixels.source.shape)
            and level.shape[:-2] == pixels.shape[:-2]
            and level.shape[-1] * side >= pixels.shape[-1]
            and math.prod(level.source.shape) <= _OVERVIEW_VALUES
            # One that is computed from the full resolution has as many chunks as that.
            and math.prod(-(-size // chunk) for size, chunk in stored) <= _WINDOWS
        ):
            with suppress(ValueError):  # A fit can do without a damaged level.
                block = level.read()
                values = block.values[..., : pixels.channels]
                if block.valid is None:
                    return values
                return np.where(block.valid[..., None], values, np.float32(np.nan))
    return None


def _unusual_cells(pixels: Pixels, wanted: Values, side: int) -> Values:
    """Return the wanted cells that stand out on a coarse level, as tissue does on glass."""
    unusual = np.zeros_like(wanted)
    if (values := _overview(pixels, side)) is None:
        return unusual
    rows, columns = (
        np.arange(0, full, side) * small // full
        for small, full in zip(values.shape[-3:-1], pixels.shape[-2:], strict=True)
    )
    low, high = (
        end.reduceat(end.reduceat(values, rows, -3), columns, -2) for end in (np.fmin, np.fmax)
    )
    if (judged := wanted & np.isfinite(low[..., 0])).any():
        low, high = low[judged].astype(float), high[judged].astype(float)
        usual = np.median(low / 2 + high / 2, axis=0)
        distances = np.maximum(usual - low, high - usual).max(axis=1)
        unusual[judged] = distances > max(
            _UNUSUAL * np.median(distances), distances.max() / _UNUSUAL
        )
    return unusual


def _steered(
    pixels: Pixels, wanted: Values, side: int, seed: int
) -> tuple[list[Window], float] | None:
    """Where little of a slide stands out, draw as many of its pixels as elsewhere, in more windows.

    A few whole windows would show neither its colours nor its share.
    """
    step = round(int(wanted.sum()) / _WINDOWS)
    if step < 2 or not (unusual := _unusual_cells(pixels, wanted, side)).any():
        return None
    count, parts = int(unusual.sum()), 1
    while side // parts > _SMALLEST_SIDE and count * (2 * parts) ** 2 <= step * _WINDOWS // 2:
        parts *= 2
    if parts == 1:
        return None
    rest = wanted & ~unusual
    large = _cells_at(rest, one_in_each(step, int(rest.sum()), seed))
    ranks, within = np.divmod(one_in_each(step, count * parts**2, seed), parts**2)
    small = _cells_at(unusual, ranks)
    small[:, -2:] = small[:, -2:] * parts + np.transpose(np.divmod(within, parts))
    shape = pixels.shape
    return _windows_at(large, shape, side) + _windows_at(small, shape, side // parts), step


def is_sampled(pixels: Pixels) -> bool:
    """Whether an image is so large that a fit reads only windows of it."""
    size = math.prod(pixels.shape) * pixels.pixel_bytes
    return pixels.lazy and size > LOAD_BYTES and len(pixels.shape) > 1


def fitting_windows(pixels: Pixels, seed: int) -> tuple[list[Window], float]:
    """Return the windows to fit on, and how many pixels each of theirs stands for."""
    shape, pixel_bytes = pixels.shape, pixels.pixel_bytes
    if not is_sampled(pixels):
        return [whole(shape)], 1.0
    side = _WINDOW_SIDE
    while side > 16 and _WINDOWS * side * side * pixel_bytes > _WINDOW_BYTES:
        side //= 2
    wanted = np.ones(shape_of(_cells_in(whole(shape), side)), bool)
    for mask in pixels.masks:
        if hasattr(mask, "touched_cells"):
            wanted &= mask.touched_cells(side)
        elif not is_lazy(mask):
            wanted &= _kept_cells([mask], side, whole(shape))
    windows = _spread_windows(wanted, shape, side, seed)
    if masks := [mask for mask in pixels.masks if is_lazy(mask)]:
        # They are read through only if they leave too little of the windows.
        kept = partial(_kept_cells, masks, side)
        probes = [windows[place] for place in spread_out(len(windows), _PROBES, seed)]
        if sum(kept(window).any() for window in probes) < _FEWEST_HITS * len(probes):
            tiles = [
                t for t in tile_grid(shape, 16 * _WINDOW_SIDE) if wanted[_cells_in(t, side)].any()
            ]
            for tile, cells in zip(tiles, stream(kept, tiles, "Reading the mask"), strict=True):
                wanted[_cells_in(tile, side)] &= cells
            windows = _spread_windows(wanted, shape, side, seed)
    evenly = windows, int(wanted.sum()) / max(1, len(windows))
    return _steered(pixels, wanted, side, seed) or evenly


def by_chunk(pixels: Pixels, windows: list[Window]) -> list[list[int]]:
    """Group the numbers of windows that begin in one stored chunk, and so can share its decoding."""
    chunks, groups = pixels.chunks, defaultdict(list)
    if math.prod(chunks) * pixels.pixel_bytes > LOAD_BYTES:
        return [[index] for index in range(len(windows))]
    for index, window in enumerate(windows):
        place = tuple(part.start // size for part, size in zip(window, chunks, strict=True))
        groups[place].append(index)
    return list(groups.values())
