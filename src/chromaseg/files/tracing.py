"""Outlines of the pieces in a block of labels, along pixel edges."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray
from skimage.measure import label as number_regions

from chromaseg.jit import Values, kernel


@dataclass(slots=True)
class Piece:
    """An 8-connected region of one label. Its parts are 4-connected, and so valid polygons."""

    label: int
    pixels: int
    parts: list[list[str]]
    """The rings of each part as GeoJSON text, shell first."""
    cut: list[tuple[Values, list[str]]]
    """Of each further part, which reaches a seam, the corners of its shell and its holes."""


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


def ring_text(corners: Values) -> str:
    """Format rows of (x, y) as a GeoJSON ring."""
    return ("[" + "[%d,%d]," * (len(corners) - 1) + "[%d,%d]]") % tuple(corners.ravel().tolist())


def trace(labels: Values, origin: tuple[int, int], seams: NDArray[np.bool_]) -> Iterator[Piece]:
    """Outline the non-zero labels of a block whose first pixel is at (row, column) ``origin``.

    ``seams`` marks the pixels that have a neighbour in another block.
    """
    parts = np.pad(number_regions(labels, connectivity=1).astype(np.int32), 1)
    piece_of = number_regions(labels, connectivity=2)
    # An edge of a pixel serves at most two rings, and a ring has at least four corners.
    most = 4 * np.count_nonzero(parts[1:] != parts[:-1])
    corners, rings = np.empty((most + most // 4, 2), np.int32), np.empty((most // 4, 2), np.int64)
    count = _follow(parts, np.zeros(parts.shape, bool), corners, rings)

    stops = rings[:count, 1]
    starts = stops - np.diff(stops, prepend=0)
    columns, rows = corners[starts].T - 1
    table = np.stack([piece_of[rows, columns], rings[:count, 0], starts, stops])
    order = np.lexsort(table[1::-1])
    corners = corners[: stops.max(initial=0)] + np.array([origin[1] - 1, origin[0] - 1], np.int32)
    on_seam = set(parts[1:-1, 1:-1][seams].tolist())
    areas = np.bincount(piece_of.ravel()).tolist()
    label_of = np.zeros(len(areas), labels.dtype)
    label_of[table[0]] = labels[rows, columns]

    # One piece at a time: holding every piece of a noisy block keeps the garbage collector busy.
    for piece, its_rings in groupby(zip(*table[:, order].tolist(), strict=True), itemgetter(0)):
        found = Piece(int(label_of[piece]), areas[piece], [], [])
        for part, own in groupby(its_rings, itemgetter(1)):
            shell, *holes = (corners[start:stop] for _, _, start, stop in own)
            if part in on_seam:
                found.cut.append((shell.copy(), list(map(ring_text, holes))))
            else:
                found.parts.append(list(map(ring_text, (shell, *holes))))
        yield found
