"""Choosing pixels from across a block, and windows from across a slide."""

import math

import numpy as np

from chromaseg.engine.chance import uniform
from chromaseg.jit import Indices
from chromaseg.parallel import map_threads
from chromaseg.pixels import Block, Pixels, jobs
from chromaseg.tiles import Window, is_lazy, whole

# A lazy image up to this size is fitted on all its pixels, exactly as an array in memory is.
LOAD_BYTES = 384 << 20
_WINDOW_SIDE = 128
_WINDOWS = 1024
_WINDOW_BYTES = 96 << 20


def spread_out(total: int, count: int, seed: int) -> Indices:
    """Return about ``count`` rising indices below ``total``: one at random from each equal run."""
    if total < 2 * count:
        return np.arange(total)
    step = round(total / count)
    # The offsets repeat after a prime number of runs, which is far quicker than drawing them all.
    # If it divided the image's width, the same columns would be drawn again and again.
    runs = 509 if total % 509 else 503
    pattern = np.arange(0, runs * step, step) + (uniform(seed, runs) * step).astype(np.intp)
    indices = (np.arange(0, total, runs * step)[:, None] + pattern).reshape(-1)
    return indices[: indices.searchsorted(total)]


def sample_indices(block: Block, count: int, seed: int) -> Indices:
    """Return the flat indices of about ``count`` pixels that take part."""
    if block.valid is None:
        return spread_out(len(block.rows), count, seed)
    valid, total = block.valid.reshape(-1), block.count
    if total > 0.99 * len(valid):  # A few missing pixels pass their turn to a neighbour.
        indices = spread_out(len(valid), count, seed)
        if len(indices) < len(valid):
            indices -= ~valid[indices] & (indices > 0)
        return indices[valid[indices]]
    if total > max(len(valid) // 16, 8 * count):  # It is quicker to draw more and drop the misses.
        indices = spread_out(len(valid), count * len(valid) // total, seed)
        return indices[valid[indices]]
    ranks, parts = spread_out(total, count, seed), jobs(len(valid))
    passed = np.cumsum([0, *(np.count_nonzero(valid[part]) for part in parts)])
    bounds = ranks.searchsorted(passed)

    def pick(job: int) -> Indices:
        own = ranks[bounds[job] : bounds[job + 1]] - passed[job]
        return valid[parts[job]].nonzero()[0][own] + parts[job].start

    return np.concatenate(map_threads(pick, range(len(parts)), "Sampling"))


def fitting_windows(pixels: Pixels, seed: int) -> tuple[list[Window], float]:
    """Return the windows to fit on, and how many pixels each of theirs stands for."""
    pixel_bytes = pixels.channels * pixels.dtype.itemsize
    shape = pixels.shape
    if not pixels.lazy or math.prod(shape) * pixel_bytes <= LOAD_BYTES or len(shape) < 2:
        return [whole(shape)], 1.0
    side = _WINDOW_SIDE
    while side > 16 and _WINDOWS * side * side * pixel_bytes > _WINDOW_BYTES:
        side //= 2
    grid = (*shape[:-2], *(-(-size // side) for size in shape[-2:]))
    wanted = np.ones(grid, bool)
    for mask in pixels.masks:
        if hasattr(mask, "touched_cells"):
            wanted &= mask.touched_cells(side)
        elif not is_lazy(mask):
            for axis in (-2, -1):
                mask = np.logical_or.reduceat(mask, range(0, shape[axis], side), axis=axis)
            wanted &= mask
    cells = np.flatnonzero(wanted)
    chosen = cells[spread_out(len(cells), _WINDOWS, seed)]
    steps = [1] * (len(shape) - 2) + [side, side]
    windows = [
        tuple(
            slice(i * step, min((i + 1) * step, size))
            for i, step, size in zip(cell, steps, shape, strict=True)
        )
        for cell in np.transpose(np.unravel_index(chosen, grid)).tolist()
    ]
    return windows, len(cells) / max(1, len(chosen))
