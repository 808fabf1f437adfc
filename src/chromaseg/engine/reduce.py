"""Many weighted points to few: the means of grid cells, or a weighted draw."""

from typing import NamedTuple

import numpy as np

from chromaseg.jit import Floats, Indices, Values, kernel
from chromaseg.lanes import WIDTH, full, load, store, view

_FINEST = 2.0**-20
_PROBE = 1024
# Adding this leaves the nearest whole number in the low bits of a double.
_ROUNDER = 1.5 * 2.0**52
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Cloud(NamedTuple):
    """Weighted points, with shape (features, n)."""

    points: Floats
    weights: Floats


@kernel
def _merge(
    points: Floats, weights: Floats, scale: float, slots: Values, keys: Values, cells: Floats
) -> int:
    """Count the cells that hold points, and begin ``cells`` with their means and weights, by rows.

    ``slots`` is a hash table of cell numbers, from 1, which becomes free for the sums.
    """
    features, n = points.shape
    for i in range(0, n, WIDTH):
        key = full(np.uint64(0))
        for f in range(features):
            key = (key + view(load(points, (f, i)) * scale + _ROUNDER, np.uint64)) * _MIXER
            key ^= key >> 29
        store(keys, i + 1, key * _MIXER)
    count, size = np.uint32(0), np.uint64(len(slots) - n)
    for i in range(n):
        # An empty slot leads to the key that is sought, so only a collision goes round again.
        keys[0] = sought = keys[i + 1]
        place = (sought >> np.uint8(32)) * size >> np.uint8(32)
        while keys[slots[place]] != sought:
            place = place - np.uint64(1) if place else size - np.uint64(1)
        if not slots[place]:
            slots[place] = count = np.uint32(count + 1)
            keys[count] = sought
        slots[size + np.uint64(i)] = slots[place] - 1
    for i in range((features + 1) * count):
        cells[i] = 0.0
    for i in range(n):
        cell, w = np.uint64(slots[size + np.uint64(i)]), weights[i]
        for f in range(features):
            cells[cell] += w * points[f, i]
            cell += count
        cells[cell] += w
    return count


def merged(cloud: Cloud, step: float) -> Cloud:
    """Replace the points in each cell of a grid by their mean."""
    (features, n), slots = cloud.points.shape, np.zeros(3 * len(cloud.weights), np.uint32)
    cells = np.empty((features + 1) * n)
    count = _merge(*cloud, 1 / step, slots, np.empty(n + 1, np.uint64), cells)
    cells = cells[: (features + 1) * count].reshape(-1, count)
    return Cloud(cells[:-1] / cells[-1], cells[-1])


def binned(cloud: Cloud, target: int, refinement: float) -> list[Cloud]:
    """Merge points on three grids, the coarsest of about ``target`` cells.

    The step adapts to how the points spread, so that greys get as many cells as noise does. The
    finest step is ``refinement`` times smaller than the coarsest.
    """
    points, weights = cloud
    every = max(1, len(weights) // max(_PROBE, 4 * target))
    probe = Cloud(points[:, ::every].copy(), weights[::every].copy())
    width = float(probe.points.max() - probe.points.min()) or 1.0
    step = width / target**0.45
    for _ in range(6):
        crowding = len(merged(probe, step).weights) / target
        if 0.75 < crowding < 1.3:
            break
        step = max(step * crowding**0.45, width * _FINEST)
    if crowding < 0.5:  # There are few distinct points: keep each.
        step = width * _FINEST
    fine = merged(cloud, max(step / refinement, width * _FINEST))
    middle = merged(fine, max(step / refinement**0.5, width * _FINEST))
    return [merged(middle, step), middle, fine]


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
