"""Choosing windows from across an image that is too large to be read whole."""

import math
from collections import defaultdict
from functools import partial

import numpy as np

from chromaseg.arrays import kept_by
from chromaseg.engine.sampling import spread_out
from chromaseg.jit import Values
from chromaseg.parallel import stream
from chromaseg.pixels import Pixels
from chromaseg.tiles import Array, Window, is_lazy, shape_of, tile_grid, whole

# A lazy image up to this size is fitted on all its pixels, exactly as an array in memory is.
LOAD_BYTES = 384 << 20
_WINDOW_SIDE = 128
_WINDOWS = 1024
_WINDOW_BYTES = 96 << 20
_PROBES, _FEWEST_HITS = 64, 0.25


def _any_in_cells(marked: Values, side: int) -> Values:
    for axis in (-1, -2):
        marked = np.logical_or.reduceat(marked, range(0, marked.shape[axis], side), axis=axis)
    return marked


def _kept_cells(masks: list[Array], side: int, window: Window) -> Values:
    """Return which cells of a window hold a pixel that every mask keeps."""
    return _any_in_cells(kept_by(masks, window), side)


def _cells_in(window: Window, side: int) -> Window:
    return (*window[:-2], *(slice(p.start // side, -(-p.stop // side)) for p in window[-2:]))


def _spread_windows(wanted: Values, shape: tuple[int, ...], side: int, seed: int) -> list[Window]:
    cells = np.flatnonzero(wanted)
    chosen = cells[spread_out(len(cells), _WINDOWS, seed)]
    steps = [1] * (len(shape) - 2) + [side, side]
    return [
        tuple(
            slice(i * step, min((i + 1) * step, size))
            for i, step, size in zip(cell, steps, shape, strict=True)
        )
        for cell in np.transpose(np.unravel_index(chosen, wanted.shape)).tolist()
    ]


def fitting_windows(pixels: Pixels, seed: int) -> tuple[list[Window], float]:
    """Return the windows to fit on, and how many pixels each of theirs stands for."""
    shape, pixel_bytes = pixels.shape, pixels.pixel_bytes
    if not pixels.lazy or math.prod(shape) * pixel_bytes <= LOAD_BYTES or len(shape) < 2:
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
    return windows, int(wanted.sum()) / max(1, len(windows))


def by_chunk(pixels: Pixels, windows: list[Window]) -> list[list[int]]:
    """Group the numbers of windows that begin in one stored chunk, and so can share its decoding."""
    chunks, groups = pixels.chunks, defaultdict(list)
    if math.prod(chunks) * pixels.pixel_bytes > LOAD_BYTES:
        return [[index] for index in range(len(windows))]
    for index, window in enumerate(windows):
        place = tuple(part.start // size for part, size in zip(window, chunks, strict=True))
        groups[place].append(index)
    return list(groups.values())
