"""Which colours a model has seen, as cells of a coarse grid over each three channels in turn.

An axis has 32 cells, 16 to the value range, and so covers half that range again on either side.
"""

import numpy as np
from numpy.typing import NDArray

from chromaseg.jit import Floats

Cells = NDArray[np.bool_]
"""Shape (groups of three channels, CELLS)."""

SIDE = 32
CELLS = SIDE**3
PER_UNIT = 16
# Black and full scale lie in the middle of cells, where rounding cannot move them.
OFFSET = 8.5
# A colour is "well beyond" those seen when it is more than this many cells from all of them.
REACH = 3


def groups(channels: int) -> int:
    return -(-channels // 3)


def cells_of(colors: Floats) -> NDArray[np.int16]:
    """Return the cell of each colour in each group of channels."""
    steps = colors * PER_UNIT
    steps += OFFSET
    along = steps.clip(0, SIDE - 1, out=steps).astype(np.int16)
    cells = along[::3] * np.int16(SIDE * SIDE)
    cells[: len(along[1::3])] += along[1::3] * np.int16(SIDE)
    cells[: len(along[2::3])] += along[2::3]
    return cells


def census(colors: Floats) -> NDArray[np.intp]:
    """Count the colours in each cell."""
    return np.array([np.bincount(cells, minlength=CELLS) for cells in cells_of(colors)])


def contains(known: Cells, colors: Floats) -> NDArray[np.bool_]:
    """Return whether each colour lies in a known cell in every group."""
    inside = [table.take(cells) for table, cells in zip(known, cells_of(colors), strict=True)]
    return np.all(inside, axis=0)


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
