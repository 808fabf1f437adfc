"""Two quick ways to find the nearest centre in Euclidean distance, each with a bound on its rounding.

``judge(red, green, blue, group, last, before, setup, planes, scores)`` takes lanes of one group of three
channels. It returns the labels, the `gamut` cells, and what the next group takes as ``before``.
A pixel that rounding may get wrong, or that costs more than a limit, gets cell 0, which is never known.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from chromaseg.engine.gamut import CELLS, OFFSET, PER_UNIT, SIDE, groups
from chromaseg.image import ValueRange
from chromaseg.jit import Floats, Values, helper
from chromaseg.lanes import Lanes, Triple, convert, full, load, pair_products, store, view, where

f32, i32, u32 = np.float32, np.int32, np.uint32

# Adding this leaves the nearest whole number in the low bits of a float.
_ROUNDER = 1.5 * 2.0**23
_ROUNDER_BITS = int(f32(_ROUNDER).view(u32))
# No pixel that costs more than this for each group is settled, which bounds the rounding.
_COSTLIEST = 4.0

# Bytes are multiplied by this, which leaves room for a label in the low bits of a score.
_ROOM = 64
_SLOPE = 128
_BOTH = 0x10001
# Keeps a score above zero, however it is rounded.
_BIAS = 1 << 16
# At d levels from a centre, two scores are together off by at most 111 d + 256. That is less than
# 4 d² + this, which takes no root.
_MARGIN = 1100


class Judge(NamedTuple):
    function: Callable[..., Triple]
    setup: Values
    planes: Values


@helper
def _in_floats(
    red: Lanes,
    green: Lanes,
    blue: Lanes,
    group: int,
    last: int,
    before: Lanes,
    setup: Values,
    planes: Values,
    scores: Values,
) -> Triple:
    to_cells, black, margin, limit = setup[0], setup[1], setup[2], setup[3]
    r, g, b = convert(red, f32), convert(green, f32), convert(blue, f32)
    plane = planes[group]
    x = r * plane[0, 0] + plane[1, 0]
    y = g * plane[0, 1] + plane[1, 1]
    z = b * plane[0, 2] + plane[1, 2]
    norm, slopes = before + x * x + y * y + z * z, plane[2:]
    best, second, label = full(f32(0)), full(f32(np.inf)), full(i32(1))
    for j in range(len(slopes)):
        score = load(scores, (j, 0)) if group else full(slopes[j, 3])
        score = slopes[j, 0] * x + score + slopes[j, 1] * y + slopes[j, 2] * z
        if group == last:
            label = where(score < best, j + 2, label)
            best, second = min(score, best), min(max(score, best), second)
        else:
            store(scores, (j, 0), score)
    u = view(r * to_cells + black + _ROUNDER, u32)
    v = view(g * to_cells + black + _ROUNDER, u32)
    w = view(b * to_cells + black + _ROUNDER, u32)
    sure = ((u | v | w) ^ _ROUNDER_BITS) < SIDE
    if group == last:
        sure &= (second - best > margin) & (best + norm < limit)
    return label, where(sure, ((u * SIDE + v) * SIDE + w) & (CELLS - 1), 0), norm


def _floats(centers: Floats, value_range: ValueRange, limit: float) -> Judge | None:
    """Single precision, for any image.

    With the origin at the first centre, |x − c|² = |x|² + |c|² − 2 c·x, and only the last two terms
    are needed to compare centres. Each group has rows for the scale and shift of its values, and
    then one for each later centre, with −2 c and |c|².
    """
    (k, channels), apart, (low, high) = centers.shape, centers[1:] - centers[0], value_range
    scale, shift, count = 1 / (high - low), -low / (high - low), groups(channels)
    # A bound on the rounding of two scores, for any pixel inside the outermost cells.
    size, slope = 2 + abs(shift) + np.abs(centers).max(), np.abs(apart).sum(axis=1).max(initial=0)
    margin = (40 + 24 * count) * 2.0**-24 * size * slope
    if limit < margin or not 1e-30 < scale < 1e30:
        return None
    rows, planes = np.zeros((k + 1, 3 * count)), np.zeros((count, k + 1, 4), f32)
    rows[:, :channels] = np.full(channels, scale), shift - centers[0], *(-2 * apart)
    planes[..., :3] = rows.reshape(k + 1, -1, 3).swapaxes(0, 1)
    planes[:, 2:, 3] = (apart * apart).sum(axis=1)
    limit = min(max(limit, 1e-12), _COSTLIEST * count)
    setup = np.array([PER_UNIT * scale, OFFSET - 0.5 + PER_UNIT * shift, margin, limit], f32)
    return Judge(_in_floats, setup, planes)


@helper
def _in_integers(
    red: Lanes,
    green: Lanes,
    blue: Lanes,
    group: int,
    last: int,
    before: Lanes,
    setup: Values,
    planes: Values,
    scores: Values,
) -> Triple:
    x, y = (convert(red, i32) | convert(blue, i32) << 16) * _ROOM, convert(green, i32) * _ROOM
    best = pair_products(x, planes[0, 0]) + planes[0, 2] + pair_products(y, planes[0, 1])
    second = full(i32(2**31 - 1))
    for j in range(1, len(planes)):
        score = pair_products(x, planes[j, 0]) + planes[j, 2] + pair_products(y, planes[j, 1])
        best, second = min(score, best), min(max(score, best), second)
    white = 255 * _ROOM * _BOTH
    half_cost = (best >> 1) - (pair_products(x, white - x) + pair_products(y, white - y))
    # Along an axis, the cell of a byte is (value + 136) // 16.
    black, whole = 136 * _ROOM * _BOTH, 16 * (SIDE - 1) * _ROOM * _BOTH
    cell = pair_products(x + black & whole, SIDE * SIDE | 1 << 16)
    cell += pair_products(y + black & whole, SIDE)
    sure = (second - best > (half_cost >> 10) + _MARGIN) & (half_cost < setup[0])
    return (best & _ROOM - 1) + 1, where(sure, cell >> 10, 0), before


def _integers(centers: Floats, limit: float) -> Judge:
    """For 8-bit RGB, where products of 16 bits take two channels at once.

    A score is |x − c|² + x·(255 − x), which is linear in x. A centre's row has its slopes for red
    and blue, the one for green, and a constant that makes the score exact at the centre itself.
    """
    levels, unit = 255 * centers, _ROOM * _SLOPE
    slopes = np.rint(exact := _SLOPE * (255 - 2 * levels))
    errors, planes = slopes - exact, np.zeros((len(centers), 3), i32)
    planes.view(np.int16)[:, (0, 2, 1)] = slopes
    constants = np.rint((levels * (_SLOPE * levels - errors)).sum(axis=1))
    planes[:, 2] = _ROOM * constants + np.arange(_BIAS, _BIAS + len(centers))
    limit = min(limit, 1.0) * 255**2
    error = 111 * math.sqrt(limit) + 256
    setup = np.array([(max(unit * limit - error, error) + _BIAS) / 2], i32)
    return Judge(_in_integers, setup, planes)


def judge_for(
    dtype: np.dtype, centers: Floats, value_range: ValueRange, limit: float
) -> Judge | None:
    """Return the quickest judge for pixels of a type, if one is precise enough for the ``limit``."""
    fitting = centers.shape[1] == 3 and len(centers) <= _ROOM and dtype == np.uint8
    if fitting and value_range == (0, 255) and np.abs(centers - 0.5).max() <= 0.501:
        return _integers(centers, limit)
    return _floats(centers, value_range, limit)
