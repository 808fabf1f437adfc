"""A quick single-precision pass for Euclidean distance on three channels.

It settles only the pixels that rounding cannot get wrong, and leaves the rest to the exact path.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from chromaseg.engine.gamut import CELLS, INNER, OFFSET, PER_UNIT, SIDE, Cells
from chromaseg.image import ValueRange
from chromaseg.jit import Bytes, Floats, Values, kernel
from chromaseg.lanes import WIDTH, all_listed, convert, full, load_triples, store, view, where

f32, u32 = np.float32, np.uint32

# Cells are looked up this many pixels later, so that the processor never has to wait for them.
_LAG = 256
# Adding this leaves the nearest whole number in the low bits of a float.
_ROUNDER = 1.5 * 2.0**23
_ROUNDER_BITS = int(f32(_ROUNDER).view(u32))
# No pixel that is further than this from its centre is settled, which bounds the rounding.
_FARTHEST = 2.0


@cache
def _screen(stride: int) -> Callable[..., int]:
    def screen(values: Values, setup: Values, known: Bytes, labels: Bytes, unsure: Values) -> int:
        """``setup`` has two rows of constants, then the plane and label of each later centre."""
        scale, x0, y0, z0, margin = setup[0, 0], setup[0, 1], setup[0, 2], setup[0, 3], setup[0, 4]
        to_cells, black, limit = setup[1, 0], setup[1, 1], setup[1, 2]
        n, count = len(labels), 0
        planes, cells = setup[2:], unsure[n:]
        for i in range(0, n + _LAG, WIDTH):
            own = i & (_LAG - 1)
            if i >= _LAG and not all_listed(known, cells, own):
                for lane in range(min(WIDTH, n + _LAG - i)):
                    unsure[count] = i - _LAG + lane
                    count += 1 - known[cells[own + lane]]
            if i >= n:
                continue
            red, green, blue = load_triples(values, stride * i, stride)
            r, g, b = convert(red, f32), convert(green, f32), convert(blue, f32)
            x, y, z = r * scale + x0, g * scale + y0, b * scale + z0
            best, second, label = full(f32(0)), full(f32(np.inf)), full(f32(1))
            for j in range(len(planes)):
                score = planes[j, 0] * x + planes[j, 3] + planes[j, 1] * y + planes[j, 2] * z
                label = where(score < best, planes[j, 4], label)
                best, second = min(score, best), min(max(score, best), second)
            store(labels, i, label)
            u = view(r * to_cells + black + _ROUNDER, u32)
            v = view(g * to_cells + black + _ROUNDER, u32)
            w = view(b * to_cells + black + _ROUNDER, u32)
            sure = (second - best > margin) & (best + x * x + y * y + z * z < limit)
            sure &= ((u | v | w) ^ _ROUNDER_BITS) < SIDE  # Inside the grid.
            # Cell 0 is never known.
            store(cells, own, where(sure, ((u * SIDE + v) * SIDE + w) & (CELLS - 1), 0))
        return count

    return kernel(screen, stride)


def make_screen(
    centers: Floats, value_range: ValueRange, known: Cells | None, limit: float
) -> Callable[[Values, Bytes], Values]:
    """Return a function that labels rows of pixels from 1, and returns those it is unsure of.

    It is sure only of pixels in ``known`` cells that cost less than ``limit``, or next to nothing.
    """
    low, high = value_range
    scale, first = 1 / (high - low), centers[0].tolist()
    # With the origin at the first centre, |x − c|² = |x|² + |c|² − 2 c·x, and only the last two
    # terms are needed to compare centres.
    apart = (centers[1:] - centers[0]).tolist()
    planes = [
        (-2 * x, -2 * y, -2 * z, x * x + y * y + z * z, label)
        for label, (x, y, z) in enumerate(apart, 2)
    ]
    # A bound on the rounding of two scores, for any pixel inside the outermost cells.
    size = 2 + abs(low) * scale + float(np.abs(centers).max())
    margin = 64 * 2.0**-24 * size * max((abs(x) + abs(y) + abs(z) for x, y, z in apart), default=0)
    black = OFFSET - 0.5 - PER_UNIT * low * scale
    limit = min(max(limit, margin, 1e-12), _FARTHEST**2)
    origin = (-low * scale - value for value in first)
    setup = np.array(
        [(scale, *origin, margin), (PER_UNIT * scale, black, limit, 0, 0), *planes], f32
    )
    table = (INNER if known is None else INNER & known[0]).view(np.uint8)

    def run(rows: Values, labels: Bytes) -> Values:
        unsure = np.empty(len(labels) + _LAG, u32)  # Its end is scratch space.
        count = _screen(rows.shape[1])(rows.reshape(-1), setup, table, labels, unsure)
        return unsure[:count].astype(np.intp)

    return run
