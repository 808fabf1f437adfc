"""Outlines of the pieces in a block of labels, along pixel edges."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from skimage.measure import label as number_regions

from chromaseg.jit import Values, kernel


@dataclass(slots=True)
class Part:
    """A 4-connected region, which is a valid polygon. Rings are GeoJSON text, in (x, y)."""

    shell: str
    holes: list[str]
    inside: tuple[float, float]
    on_seam: bool


@dataclass(slots=True)
class Piece:
    """An 8-connected region of one label: parts that meet only at corners."""

    label: int
    pixels: int
    parts: list[Part]


@kernel
def _follow(parts: Values, seen: Values, corners: Values, rings: Values) -> int:
    """Trace each ring of ``parts``, which has a border of zeros, and return their count.

    A row of ``rings`` gets the part's number and the end of its closed ring in ``corners``.
    A part's first ring is its shell.
    """
    used = count = 0
    for top in range(1, parts.shape[0] - 1):
        for left in range(1, parts.shape[1] - 1):
            part = parts[top, left]
            if part == 0 or parts[top - 1, left] == part or seen[top, left]:
                continue
            corners[used, 0], corners[used, 1] = left, top
            used += 1
            x, y, dx, dy = left, top, 1, 0
            while True:
                if dx == 1:
                    seen[y, x] = True
                x, y = x + dx, y + dy
                # The part is on the right. Turning left first keeps a hole apart from any ring
                # that it meets at a corner, so that no ring touches itself.
                if parts[y + (dy - dx - 1) // 2, x + (dx + dy - 1) // 2] == part:
                    dx, dy = dy, -dx
                elif parts[y + (dy + dx - 1) // 2, x + (dx - dy - 1) // 2] != part:
                    dx, dy = -dy, dx
                else:
                    continue
                corners[used, 0], corners[used, 1] = x, y
                used += 1
                if x == left and y == top:
                    break
            rings[count, 0], rings[count, 1] = part, used
            count += 1
    return count


def ring_text(coordinates: list[int]) -> str:
    """Format x0, y0, x1, y1, … as a GeoJSON ring."""
    return ("[" + "[%d,%d]," * (len(coordinates) // 2 - 1) + "[%d,%d]]") % tuple(coordinates)


def trace(
    labels: NDArray[np.uint8], origin: tuple[int, int], seams: NDArray[np.bool_]
) -> list[Piece]:
    """Outline the non-zero labels of a block whose first pixel is at (row, column) ``origin``.

    ``seams`` marks the pixels that have a neighbour in another block.
    """
    parts = np.pad(number_regions(labels, connectivity=1).astype(np.int32), 1)
    piece_of = number_regions(labels, connectivity=2)
    # An edge of a pixel serves at most two rings, and a ring has at least four corners.
    most = 4 * np.count_nonzero(parts[1:] != parts[:-1])
    corners, rings = np.empty((most + most // 4, 2), np.int32), np.empty((most // 4, 2), np.int64)
    count = _follow(parts, np.zeros(parts.shape, bool), corners, rings)

    bounds = [0, *rings[:count, 1].tolist()]
    columns, rows = corners[bounds[:-1]].T - 1
    corners = corners[: bounds[-1]] + np.array([origin[1] - 1, origin[0] - 1], np.int32)
    on_seam = set(parts[1:-1, 1:-1][seams].tolist())
    areas = np.bincount(piece_of.ravel()).tolist()
    pieces: dict[int, Piece] = {}
    found: dict[int, Part] = {}
    for (start, stop), part, piece, label in zip(
        pairwise(bounds),
        rings[:count, 0].tolist(),
        piece_of[rows, columns].tolist(),
        labels[rows, columns].tolist(),
        strict=True,
    ):
        ring = corners[start:stop].ravel().tolist()
        if part in found:
            found[part].holes.append(ring_text(ring))
            continue
        found[part] = Part(ring_text(ring), [], (ring[0] + 0.5, ring[1] + 0.5), part in on_seam)
        if piece not in pieces:
            pieces[piece] = Piece(label, areas[piece], [])
        pieces[piece].parts.append(found[part])
    return list(pieces.values())
