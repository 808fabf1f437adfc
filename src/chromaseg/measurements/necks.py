"""The centres of touching objects: peaks of their depth, with a neck between each two."""

import math

import numpy as np

from chromaseg.jit import Floats, Indices, Values, helper, kernel

# A neck is at least this much thinner than the smaller of the two bodies: a share, and pixels.
_NECK_SHARE = 0.04
_NECK_PIXELS = 0.25
# Of a plateau with more points than this, only one in so many is tried.
_PLATEAU, _THINNING = 1 << 16, 17


def peaks_of(depth: Floats, inside: Values) -> Indices:
    """Return the local maxima, which in a thin volume can be most of a slice."""
    from scipy.ndimage import label, maximum_filter

    highest = (depth == maximum_filter(depth, 3)) & inside
    if len(peaks := np.argwhere(highest)) <= _PLATEAU:
        return peaks
    plateaus = label(highest, np.ones((3,) * depth.ndim))[0][highest]
    narrow = np.bincount(plateaus)[plateaus] <= _PLATEAU
    return peaks[narrow | (np.arange(len(peaks)) % _THINNING == 0)]


@helper
def _dips(depth: Floats, strides: Indices, start: Indices, end: Indices, level: float) -> bool:
    """Whether the flat ``depth`` falls below a level on a line, looked at twice in each pixel."""
    steps = 0
    for axis in range(len(start)):
        steps = max(steps, 2 * abs(end[axis] - start[axis]))
    for step in range(1, steps + 1):
        between = 0.0
        for corner in range(1 << len(start)):
            weight, place = 1.0, 0
            for axis in range(len(start)):
                along = start[axis] + (end[axis] - start[axis]) * step / steps
                beside = int(along) + (corner >> axis & 1)
                weight *= 1 - abs(along - beside)
                place += beside * strides[axis]
            between += weight * depth[place]
        if between < level:
            return True
    return False


@kernel
def _choose(
    depth: Floats,
    strides: Indices,
    peaks: Indices,
    heights: Floats,
    owners: Indices,
    pixel: Floats,
    apart: float,
    neck: float,
    chosen: Indices,
) -> int:
    first = count = 0
    for i in range(len(peaks)):
        if owners[i] != owners[chosen[first]]:
            first = count
        least, nearest = math.inf, i
        for other in chosen[first:count]:
            squared = 0.0
            for axis in range(len(pixel)):
                squared += ((peaks[other, axis] - peaks[i, axis]) * pixel[axis]) ** 2
            if squared < least:
                least, nearest = squared, other
        level = heights[i] - max(_NECK_SHARE * heights[i], neck)
        if nearest == i or (
            math.sqrt(least) >= apart and _dips(depth, strides, peaks[i], peaks[nearest], level)
        ):
            chosen[count] = i
            count += 1
    return count


def centers_among(
    peaks: Indices, owners: Indices, depth: Floats, pixel: Floats, apart: float
) -> Indices:
    """Return the places of the peaks that are centres, by their object and then from the deepest.

    Each lies at least ``apart`` from the deeper centres, with a neck on the way to the nearest.
    """
    heights, strides = depth[tuple(peaks.T)], np.array(depth.strides) // depth.itemsize
    order, chosen = np.lexsort((-heights, owners)), np.zeros(len(peaks), np.intp)
    ranked, neck = (peaks[order], heights[order], owners[order]), _NECK_PIXELS * pixel.min()
    count = _choose(depth.reshape(-1), strides, *ranked, pixel, float(apart), neck, chosen)
    return order[chosen[:count]]
