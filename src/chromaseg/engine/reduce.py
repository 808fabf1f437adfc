"""Many weighted points to few: the means of grid cells, or a weighted draw."""

from typing import NamedTuple

import numpy as np

from chromaseg.jit import Floats, Indices, Values, kernel

_FINEST = 2.0**-20
_PROBE = 2048
_FINE_CELLS_PER_COARSE = 2.5


class Cloud(NamedTuple):
    """Weighted points, with shape (features, n)."""

    points: Floats
    weights: Floats


@kernel
def _sum_cells(
    x: Floats,
    y: Floats,
    z: Floats,
    weights: Floats,
    grid: Floats,
    slots: Values,
    keys: Values,
    sums: Floats,
) -> int:
    """Add each point to its cell, found through the hash table ``slots``, and count the cells."""
    x0, y0, z0, scale = grid[0], grid[1], grid[2], grid[3]
    count, last = 0, len(slots) - 1
    for i in range(len(weights)):
        key = (
            int((x[i] - x0) * scale) << 42
            | int((y[i] - y0) * scale) << 21
            | int((z[i] - z0) * scale)
        )
        place = (key * -0x61C8864680B583EB >> 42) & last
        while slots[place] and keys[slots[place]] != key:
            place = (place + 1) & last
        if not slots[place]:
            count += 1
            slots[place], keys[count] = count, key
            sums[count, 0] = sums[count, 1] = sums[count, 2] = sums[count, 3] = 0.0
        cell, weight = slots[place], weights[i]
        sums[cell, 0] += weight * x[i]
        sums[cell, 1] += weight * y[i]
        sums[cell, 2] += weight * z[i]
        sums[cell, 3] += weight
    return count


def _cell_means(cloud: Cloud, corner: Floats, step: float) -> Cloud:
    points, weights = cloud
    n, features = len(weights), len(points)
    axes = [min(axis, features - 1) for axis in range(3)]
    grid = np.array([*(corner[axis] for axis in axes), 1 / step])
    slots, sums = np.zeros(1 << n.bit_length(), np.int32), np.empty((n + 1, 4))
    x, y, z = (points[axis] for axis in axes)
    count = _sum_cells(x, y, z, weights, grid, slots, np.empty(n + 1, np.int64), sums)
    cells = sums[1 : count + 1].T.copy()
    return Cloud(cells[:features] / cells[3], cells[3])


def binned(cloud: Cloud, target: int) -> tuple[Cloud, Cloud]:
    """Merge points of up to three features on a coarse grid of about ``target`` cells, and a fine one.

    The step adapts to how the points spread, so that greys get as many cells as noise does.
    """
    points, weights = cloud
    corner = points.min(axis=1)
    width = float((points.max(axis=1) - corner).max()) or 1.0
    every = max(1, len(weights) // max(_PROBE, 4 * target))
    probe = Cloud(points[:, ::every].copy(), weights[::every].copy())
    step = width / target**0.5
    for _ in range(6):
        crowding = len(_cell_means(probe, corner, step).weights) / target
        if 0.75 < crowding < 1.3:
            break
        step = max(step * crowding**0.45, width * _FINEST)
    if crowding < 0.5:  # There are few distinct points: keep each.
        step = width * _FINEST
    fine = _cell_means(cloud, corner, max(step / _FINE_CELLS_PER_COARSE, width * _FINEST))
    return _cell_means(fine, corner, step), fine


def draw(importance: Floats, count: int) -> tuple[Indices, Floats]:
    """Pick about ``count`` items in proportion to importance, and give the factor on their weights."""
    chance = np.minimum(importance * (count / importance.sum()), 1.0)
    chosen = np.flatnonzero(np.diff(np.floor(np.cumsum(chance) + 0.5), prepend=0))
    return chosen, 1 / chance[chosen]


def thinned(cloud: Cloud, *counts: int) -> list[Cloud]:
    """Draw smaller clouds with the same expected costs. Outlying points are the likeliest to stay."""
    points, weights = cloud
    if len(weights) <= min(counts):
        return [cloud] * len(counts)
    mean = np.einsum("fn,n->f", points, weights) / weights.sum()
    apart = sum((row - middle) ** 2 for row, middle in zip(points, mean, strict=True)) * weights
    importance = weights / weights.sum() + apart / (apart.sum() or 1.0)
    clouds = []
    for count in counts:
        chosen, factors = draw(importance, count)
        smaller = Cloud(points.take(chosen, axis=1), weights[chosen] * factors)
        clouds.append(smaller if count < len(weights) else cloud)
    return clouds
