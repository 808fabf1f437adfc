"""Which colours a model has seen, as cells of a coarse grid over each three channels in turn.

An axis has 32 cells, 16 to the value range, and so covers half that range again on either side.
"""

import numpy as np
from numpy.typing import NDArray

from chromaseg.jit import Bytes, Floats, helper, kernel

Cells = NDArray[np.bool_]
"""Shape (groups of three channels, CELLS)."""

SIDE = 32
CELLS = SIDE**3
PER_UNIT = 16
# Black and full scale lie in the middle of cells, where rounding cannot move them.
OFFSET = 8.5
# A colour is "well beyond" those seen when it is more than this many cells from all of them.
REACH = 3

f32 = np.float32
_NO_COUNTS = np.empty((0, 0), np.uint8)


def groups(channels: int) -> int:
    return -(-channels // 3)


@helper
def cell_at(x: float, y: float, z: float) -> np.int32:
    """Return the cell of three channels on 0-1."""
    along_x = np.int32(min(f32(SIDE - 1), max(f32(0), f32(x) * f32(PER_UNIT) + f32(OFFSET))))
    along_y = np.int32(min(f32(SIDE - 1), max(f32(0), f32(y) * f32(PER_UNIT) + f32(OFFSET))))
    along_z = np.int32(min(f32(SIDE - 1), max(f32(0), f32(z) * f32(PER_UNIT) + f32(OFFSET))))
    return np.int32((along_x * SIDE + along_y) * SIDE + along_z)


@kernel
def _locate(colors: Floats, cells: NDArray[np.uint16], counts: Bytes) -> None:
    last = len(colors) - 1
    for group in range(len(cells)):
        x, y, z = (
            colors[3 * group],
            colors[min(3 * group + 1, last)],
            colors[min(3 * group + 2, last)],
        )
        own = cells[group]
        for i in range(len(own)):
            own[i] = cell_at(x[i], y[i], z[i])
        for i in range(len(own) if len(counts) else 0):
            counts[group, own[i]] = min(counts[group, own[i]] + 1, 2)


def cells_of(colors: Floats, counts: Bytes = _NO_COUNTS) -> NDArray[np.uint16]:
    """Return the cell of each colour in each group of channels. A short group repeats its last."""
    cells = np.empty((groups(len(colors)), colors.shape[1]), np.uint16)
    _locate(colors, cells, counts)
    return cells


def census(colors: Floats) -> Bytes:
    """Count the colours in each cell, up to two."""
    counts = np.zeros((groups(len(colors)), CELLS), np.uint8)
    cells_of(colors, counts)
    return counts


def contains(known: Cells, colors: Floats, counts: Bytes = _NO_COUNTS) -> NDArray[np.bool_]:
    """Return whether each colour lies in a known cell in every group, and add it to ``counts``."""
    cells = cells_of(colors, counts)
    inside = known[0].take(cells[0])
    for table, own in zip(known[1:], cells[1:], strict=True):
        inside &= table.take(own)
    return inside


def with_neighbours(cells: Cells) -> Cells:
    """Add the cells that share a face with any of these."""
    flat, grown = cells.reshape(-1), cells.copy().reshape(-1)
    for step in 1, SIDE, SIDE * SIDE:  # Those that wrap around are far outside the value range.
        grown[step:] |= flat[:-step]
        grown[:-step] |= flat[step:]
    return grown.reshape(cells.shape)


def widened(seen: Cells) -> Cells:
    """Add every cell within reach of one that was seen."""
    squares = np.where(seen, 0, REACH**2 + 1).astype(np.uint8).reshape(-1, SIDE, SIDE, SIDE)
    for _ in range(3):
        nearest = squares.copy()
        for step in range(1, REACH + 1):
            np.minimum(nearest[:, step:], squares[:, :-step] + step**2, out=nearest[:, step:])
            np.minimum(nearest[:, :-step], squares[:, step:] + step**2, out=nearest[:, :-step])
        squares = nearest.transpose(0, 2, 3, 1).copy()
    return (squares <= REACH**2).reshape(seen.shape)
