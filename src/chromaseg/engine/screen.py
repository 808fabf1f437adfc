"""A quick single-precision pass for Euclidean distance on an image's own channels.

It settles only the pixels that rounding cannot get wrong, and leaves the rest to the exact path.
Like `gamut`, it takes the channels in groups of three.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from chromaseg.engine.gamut import CELLS, INNER, OFFSET, PER_UNIT, SIDE, Cells, groups
from chromaseg.image import ValueRange
from chromaseg.jit import Bytes, Floats, Values, kernel
from chromaseg.lanes import (
    WIDTH,
    all_listed,
    convert,
    full,
    load,
    load_triples,
    store,
    take,
    view,
    where,
)

f32, u32 = np.float32, np.uint32

# Cells are looked up this many pixels later, so that the processor never has to wait for them.
_LAG = 256
# Adding this leaves the nearest whole number in the low bits of a float.
_ROUNDER = 1.5 * 2.0**23
_ROUNDER_BITS = int(f32(_ROUNDER).view(u32))
# No pixel that costs more than this for each group is settled, which bounds the rounding.
_COSTLIEST = 4.0


@cache
def _screen(packed: int) -> Callable[..., int]:
    """``packed`` is the number of values to a pixel if they make one group, and otherwise 0."""

    def screen(
        rows: Values,
        values: Values,
        setup: Values,
        planes: Values,
        known: Bytes,
        labels: Bytes,
        unsure: Values,
        scores: Values,
    ) -> int:
        """``values`` is ``rows`` made flat. ``scores`` and the end of ``unsure`` are scratch space."""
        to_cells, black, margin, limit = setup[0], setup[1], setup[2], setup[3]
        (n, stride), last, count = rows.shape, 0 if packed else len(planes) - 1, 0
        places, cells = unsure[n : n + WIDTH], unsure[n + WIDTH :]
        for i in range(0, n + _LAG, WIDTH):
            own, fine = i & (_LAG - 1), 1
            for group in range(last + 1 if i >= _LAG else 0):
                fine &= all_listed(known, group * CELLS, cells, group * _LAG + own)
            for lane in range(0 if fine else min(WIDTH, n + _LAG - i)):
                unsure[count], fine = i - _LAG + lane, 1
                for group in range(last + 1):
                    fine &= known[group * CELLS + cells[group * _LAG + own + lane]]
                count += 1 - fine
            if i >= n:
                continue
            for lane in range(WIDTH if not packed and (i == 0 or i + WIDTH > n) else 0):
                places[lane] = lane * stride if i + lane < n else 0

            norm, best, second, label = full(f32(0)), full(f32(0)), full(f32(np.inf)), full(f32(1))
            for group in range(last + 1):
                if packed:
                    red, green, blue = load_triples(values, packed * i, packed)
                else:
                    first, end = stride * i + 3 * group, stride * (i + 1) - 1
                    red = take(values, first, places, 0)
                    green = take(values, min(first + 1, end), places, 0)
                    blue = take(values, min(first + 2, end), places, 0)
                r, g, b, plane = (
                    convert(red, f32),
                    convert(green, f32),
                    convert(blue, f32),
                    planes[group],
                )
                x = r * plane[0, 0] + plane[1, 0]
                y = g * plane[0, 1] + plane[1, 1]
                z = b * plane[0, 2] + plane[1, 2]
                norm, slopes = norm + x * x + y * y + z * z, plane[2:]
                for j in range(len(slopes)):
                    score = load(scores, (j, 0)) if group else full(slopes[j, 3])
                    score = slopes[j, 0] * x + score + slopes[j, 1] * y + slopes[j, 2] * z
                    if group < last:
                        store(scores, (j, 0), score)
                    else:
                        label = where(score < best, slopes[j, 4], label)
                        best, second = min(score, best), min(max(score, best), second)
                u = view(r * to_cells + black + _ROUNDER, u32)
                v = view(g * to_cells + black + _ROUNDER, u32)
                w = view(b * to_cells + black + _ROUNDER, u32)
                sure = ((u | v | w) ^ _ROUNDER_BITS) < SIDE
                if group == last:
                    sure &= (second - best > margin) & (best + norm < limit)
                # Cell 0 is never known.
                cell = where(sure, ((u * SIDE + v) * SIDE + w) & (CELLS - 1), 0)
                store(cells, group * _LAG + own, cell)
            store(labels, i, label)
        return count

    return kernel(screen, packed)


def _planes(centers: Floats, scale: float, shift: float) -> Values:
    """Return rows for each group: the scale and shift of its values, then one for each later centre.

    With the origin at the first centre, |x − c|² = |x|² + |c|² − 2 c·x, and only the last two terms
    are needed to compare centres. A centre's row has −2 c, then |c|² and its label.
    """
    (k, channels), apart = centers.shape, centers[1:] - centers[0]
    rows = np.zeros((k + 1, 3 * groups(channels)))
    rows[0, :channels], rows[1, :channels], rows[2:, :channels] = (
        scale,
        shift - centers[0],
        -2 * apart,
    )
    planes = np.zeros((groups(channels), k + 1, 5), f32)
    planes[..., :3] = rows.reshape(k + 1, -1, 3).swapaxes(0, 1)
    planes[:, 2:, 3], planes[:, 2:, 4] = (apart * apart).sum(axis=1), np.arange(2, k + 1)
    return planes


def make_screen(
    centers: Floats, value_range: ValueRange, known: Cells | None, limit: float
) -> Callable[[Values, Bytes], Values]:
    """Return a function that labels rows of pixels from 1, and returns those it is unsure of.

    It is sure only of pixels in ``known`` cells that cost less than ``limit``, or next to nothing.
    """
    low, high = value_range
    scale, shift = 1 / (high - low), -low / (high - low)
    planes = _planes(centers, scale, shift)
    # A bound on the rounding of two scores, for any pixel inside the outermost cells.
    size, slope = (
        2 + abs(shift) + np.abs(centers).max(),
        np.abs(centers - centers[0]).sum(axis=1).max(),
    )
    margin = (40 + 24 * len(planes)) * 2.0**-24 * size * slope
    limit = min(max(limit, margin, 1e-12), _COSTLIEST * len(planes))
    setup = np.array([PER_UNIT * scale, OFFSET - 0.5 + PER_UNIT * shift, margin, limit], f32)
    table = (
        (np.tile(INNER, len(planes)) if known is None else INNER & known).reshape(-1).view(np.uint8)
    )

    def run(rows: Values, labels: Bytes) -> Values:
        unsure = np.empty(len(labels) + WIDTH + len(planes) * _LAG, u32)
        screen, scores = (
            _screen(rows.shape[1] if len(planes) == 1 else 0),
            np.empty((len(centers), WIDTH), f32),
        )
        count = screen(rows, rows.reshape(-1), setup, planes, table, labels, unsure, scores)
        return unsure[:count].astype(np.intp)

    return run
