"""Which colours a model has seen, as cells of a coarse grid over each three channels in turn.

An axis has 32 cells, 16 to the value range, and so covers half that range again on either side.
"""

import numpy as np
from numpy.typing import NDArray

from chromaseg.jit import Bytes, Floats, Values, kernel
from chromaseg.lanes import WIDTH, convert, full, load, store

type Cells = NDArray[np.bool_]
"""Shape (groups of three channels, CELLS)."""

SIDE = 32
CELLS = SIDE**3
PER_UNIT = 16
# Black and full scale lie in the middle of cells, where rounding cannot move them.
OFFSET = 8.5
# A colour is "well beyond" those seen when it is more than this many cells from all of them.
REACH = 3
INNER = np.pad(np.full((SIDE - 2,) * 3, True), 1).reshape(-1)
"""The cells with a bound on every side. The outermost also hold all that lies beyond them."""

_NO_COUNTS, _NO_CELLS = np.empty((0, 0), np.uint8), np.empty((0, 0), bool)


def groups(channels: int) -> int:
    return -(-channels // 3)


@kernel
def _locate(colors: Floats, cells: Values, counts: Bytes, known: Cells, inside: Cells) -> None:
    """Find each colour's cell in each group of channels. A short group repeats its last."""
    last, n = len(colors) - 1, colors.shape[1]
    for group in range(last // 3 + 1):
        for i in range(0, n, WIDTH):
            cell = full(np.int32(0))
            for channel in range(3 * group, 3 * group + 3):
                along = load(colors, (channel if channel < last else last, i))
                along = convert(along, np.float32) * PER_UNIT + OFFSET
                cell = cell * SIDE + convert(min(max(along, 0), SIDE - 1), np.int32)
            store(cells, i, cell)
        for i in range(n if len(counts) else 0):
            if counts[group, cells[i]] < 2:
                counts[group, cells[i]] += 1
        for i in range(len(inside)):
            inside[i] &= known[group, cells[i]]


def census(colors: Floats) -> Bytes:
    """Count the colours in each cell, up to two."""
    counts = np.zeros((groups(len(colors)), CELLS), np.uint8)
    _locate(colors, np.empty(colors.shape[1], np.uint16), counts, _NO_CELLS, _NO_CELLS.reshape(-1))
    return counts


def contains(known: Cells, colors: Floats, counts: Bytes = _NO_COUNTS) -> NDArray[np.bool_]:
    """Return whether each colour lies in a known cell in every group, and add it to ``counts``."""
    inside = np.ones(colors.shape[1], bool)
    _locate(colors, np.empty(len(inside), np.uint16), counts, known, inside)
    return inside


def with_neighbours(cells: Cells) -> Cells:
    """Add the inner cells that share a face with any of these."""
    flat, grown = cells.reshape(-1), cells.copy().reshape(-1)
    for step in 1, SIDE, SIDE * SIDE:  # Only outermost cells wrap around.
        grown[step:] |= flat[:-step]
        grown[:-step] |= flat[step:]
    return grown.reshape(cells.shape) & INNER | cells


def widened(seen: Cells, channels: int) -> Cells:
    """Add every cell within reach of one that was seen."""
    squares = np.where(seen, 0, REACH**2 + 1).astype(np.uint8).reshape(-1, SIDE, SIDE, SIDE)
    # The channel that a short group repeats must count only once.
    squares[-1] = squares[-1].min(axis=tuple(range(channels % 3 or 3, 3)), keepdims=True)
    for _ in range(3):
        nearest = squares.copy()
        for step in range(1, REACH + 1):
            np.minimum(nearest[:, step:], squares[:, :-step] + step**2, out=nearest[:, step:])
            np.minimum(nearest[:, :-step], squares[:, step:] + step**2, out=nearest[:, :-step])
        squares = nearest.transpose(0, 2, 3, 1).copy()
    return (squares <= REACH**2).reshape(seen.shape)
