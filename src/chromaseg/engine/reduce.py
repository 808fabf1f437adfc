"""Many weighted points to few: the means of grid cells, or a weighted draw."""

from typing import NamedTuple

import numpy as np

from chromaseg.jit import Floats, Indices, Values, kernel

_FINEST = 2.0**-20
_PROBE = 1024


class Cloud(NamedTuple):
    """Weighted points, with shape (features, n)."""

    points: Floats
    weights: Floats


@kernel
def _sum_cells(
    points: Floats,
    weights: Floats,
    corner: Floats,
    scale: float,
    slots: Values,
    keys: Values,
    sums: Floats,
) -> int:
    """Add each point to its cell, found through the hash table ``slots``, and count the cells."""
    a, b = min(1, len(points) - 1), len(points) - 1
    x, y, z, x0, y0, z0 = points[0], points[a], points[b], corner[0], corner[a], corner[b]
    for i in range(len(weights)):
        keys[i] = (
            int((x[i] - x0) * scale) << 42
            | int((y[i] - y0) * scale) << 21
            | int((z[i] - z0) * scale)
        )
    count, last = np.uint32(0), np.uint64(len(slots) - 1)
    for i in range(len(weights)):
        key = keys[i]
        place = np.uint64(key * -0x61C8864680B583EB >> 42) & last
        # The keys of the cells overwrite those of points that are done with.
        while slots[place] and keys[np.uint32(slots[place] - 1)] != key:
            place = np.uint64(place + np.uint64(1)) & last
        if not slots[place]:
            keys[count] = key
            sums[count, 0] = sums[count, 1] = sums[count, 2] = sums[count, 3] = 0.0
            slots[place] = count = np.uint32(count + 1)
        cell, w = sums[np.uint32(slots[place] - 1)], weights[i]
        cell[0], cell[1], cell[2], cell[3] = (
            cell[0] + w * x[i],
            cell[1] + w * y[i],
            cell[2] + w * z[i],
            cell[3] + w,
        )
    return int(count)


def _cell_means(cloud: Cloud, corner: Floats, step: float) -> Cloud:
    points, weights = cloud
    n = len(weights)
    slots, sums = np.zeros(1 << n.bit_length(), np.uint32), np.empty((n, 4))
    count = _sum_cells(points, weights, corner, 1 / step, slots, np.empty(n, np.int64), sums)
    cells = sums[:count].T.copy()
    return Cloud(cells[: len(points)] / cells[3], cells[3])


def binned(cloud: Cloud, target: int, refinement: float) -> list[Cloud]:
    """Merge points of up to three features on three grids, the coarsest of about ``target`` cells.

    The step adapts to how the points spread, so that greys get as many cells as noise does. The
    finest step is ``refinement`` times smaller than the coarsest.
    """
    points, weights = cloud
    corner = points.min(axis=1)
    width = float((points.max(axis=1) - corner).max()) or 1.0
    every = max(1, len(weights) // max(_PROBE, 4 * target))
    probe = Cloud(points[:, ::every].copy(), weights[::every].copy())
    step = width / target**0.45
    for _ in range(6):
        crowding = len(_cell_means(probe, corner, step).weights) / target
        if 0.75 < crowding < 1.3:
            break
        step = max(step * crowding**0.45, width * _FINEST)
    if crowding < 0.5:  # There are few distinct points: keep each.
        step = width * _FINEST
    fine = _cell_means(cloud, corner, max(step / refinement, width * _FINEST))
    middle = _cell_means(fine, corner, max(step / refinement**0.5, width * _FINEST))
    return [_cell_means(middle, corner, step), middle, fine]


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
