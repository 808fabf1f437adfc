"""A quick single-precision pass for Euclidean distance on three channels.

It settles only the pixels that rounding cannot get wrong, and leaves the rest to the exact path.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from chromaseg.engine.gamut import SIDE, Cells, cell_at
from chromaseg.image import ValueRange
from chromaseg.jit import Bytes, Floats, Values, kernel

f32 = np.float32

_BLOCK = 512
# Rows of the work array, at fixed offsets so that the compiler can see that they do not overlap.
_X, _Y, _Z, _BEST, _SECOND, _LABEL = (row * _BLOCK for row in range(6))
_AT_ONCE = 4
_SETUP = 16
_RUN = 16
_INNER_CELLS = np.pad(np.full((SIDE - 2,) * 3, True), 1).reshape(-1)


@cache
def _screen(stride: int) -> Callable[..., int]:
    def screen(
        values: Values, setup: Values, planes: Values, known: Bytes, labels: Bytes, unsure: Values
    ) -> int:
        scale, offset, margin, limit = setup[0], setup[1], setup[2], setup[3]
        x0, y0, z0, work, cells = (
            setup[4],
            setup[5],
            setup[6],
            setup[_SETUP:],
            unsure[len(labels) :],
        )
        start = count = 0
        while start < len(labels):
            out, raw = labels[start : start + _BLOCK], values[start * stride :]
            n = min(len(out), _BLOCK)
            for i in range(n):
                work[_X + i] = f32(raw[stride * i]) * scale + offset
                work[_Y + i] = f32(raw[stride * i + 1]) * scale + offset
                work[_Z + i] = f32(raw[stride * i + 2]) * scale + offset
            for group in range(len(planes)):
                c = planes[group]
                four = (
                    (c[0], c[1], c[2], c[3], c[4]),
                    (c[5], c[6], c[7], c[8], c[9]),
                    (c[10], c[11], c[12], c[13], c[14]),
                    (c[15], c[16], c[17], c[18], c[19]),
                )
                for i in range(n):
                    x, y, z = work[_X + i], work[_Y + i], work[_Z + i]
                    best = work[_BEST + i] if group else f32(1e30)
                    second = work[_SECOND + i] if group else f32(1e30)
                    label = work[_LABEL + i]
                    for cx, cy, cz, constant, number in four:
                        score = constant + cx * x + cy * y + cz * z
                        second = min(second, max(best, score))
                        label = number if score < best else label
                        best = min(best, score)
                    work[_BEST + i], work[_SECOND + i], work[_LABEL + i] = best, second, label
            for i in range(n):
                x, y, z, best = work[_X + i], work[_Y + i], work[_Z + i], work[_BEST + i]
                cost = best + (x - x0) * (x - x0) + (y - y0) * (y - y0) + (z - z0) * (z - z0)
                sure = (work[_SECOND + i] - best > margin) & (cost < limit)
                out[i], cells[i] = np.int32(work[_LABEL + i]), cell_at(x, y, z) if sure else 0
            for first in range(0, n, _RUN):  # Cell 0 is never known.
                run, fine = cells[first:], 1
                for i in range(_RUN):
                    fine &= known[run[i]]
                for i in range(0 if fine else min(_RUN, n - first)):
                    unsure[count] = start + first + i
                    count += 1 - known[run[i]]
            start += _BLOCK
        return count

    return kernel(screen, stride, cell_at, fastmath=True)


def make_screen(
    centers: Floats, value_range: ValueRange, known: Cells | None, limit: float
) -> Callable[[Values, Bytes], Values]:
    """Return a function that labels rows of pixels from 1, and returns those it is unsure of.

    It is sure only of pixels in ``known`` cells that cost less than ``limit``, or next to nothing.
    """
    low, high = value_range
    k = len(centers)
    # With m the middle of the centres, |x − c|² = |x − m|² + constant + slope·x, and only the
    # linear part is needed to compare centres.
    middle = centers.sum(axis=0) / k
    slopes = 2 * (middle - centers)
    planes = np.zeros((-(-k // _AT_ONCE) * _AT_ONCE, 5), f32)
    planes[:k, :3], planes[:k, 4] = slopes, np.arange(1, k + 1)
    planes[:k, 3], planes[k:, 3] = (centers * centers).sum(axis=1) - middle @ middle, 1e30
    planes = planes.reshape(-1, 5 * _AT_ONCE)
    # A bound on the rounding of two scores, for any pixel inside the outermost cells.
    size = 2 + abs(low) / (high - low) + np.abs(centers).max()
    margin = 16 * 2.0**-24 * size * np.abs(slopes).sum(axis=1).max()
    scale = 1 / (high - low)
    setup = scale, -low * scale, margin, min(max(limit, margin, 1e-12), 1e30), *middle
    table = _INNER_CELLS if known is None else _INNER_CELLS & known[0]

    def run(rows: Values, labels: Bytes) -> Values:
        # The kernel takes the ends of these two arrays as its scratch space.
        unsure = np.empty(len(labels) + _BLOCK, np.uint32)
        unsure[len(labels) :] = 0
        work = np.zeros(_SETUP + 6 * _BLOCK, f32)
        work[:7] = setup
        count = _screen(rows.shape[1])(
            rows.reshape(-1), work, planes, table.view(np.uint8), labels, unsure
        )
        return unsure[:count].astype(np.intp)

    return run
