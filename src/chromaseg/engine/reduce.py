"""Many weighted points to few: the means of grid cells, or a weighted draw."""

import math
from typing import NamedTuple

import numpy as np

from chromaseg.jit import Floats, Indices, Values, kernel
from chromaseg.lanes import WIDTH, full, load, store, view, where

_FINEST = 2.0**-40
_TINY = 1e-300
_PROBE = 1024
# Adding this leaves the nearest whole number in the low bits of a double.
_ROUNDER = 1.5 * 2.0**52
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Cloud(NamedTuple):
    """Weighted points, with shape (features, n)."""

    points: Floats
    weights: Floats

    def every(self, step: int) -> Cloud:
        """Return every ``step``-th point, with its own weight."""
        return Cloud(self.points[:, ::step].copy(), self.weights[::step].copy())


def joined(parts: list[Cloud]) -> Cloud:
    if len(parts) == 1:
        return parts[0]
    points, weights = zip(*parts, strict=True)
    return Cloud(np.ascontiguousarray(np.concatenate(points, axis=1)), np.concatenate(weights))


@kernel
def _merge(
    points: Floats,
    weights: Floats,
    scale: float,
    heavy: float,
    rooted: bool,
    slots: Values,
    keys: Values,
    cells: Floats,
) -> int:
    """Count the cells that hold points, and begin ``cells`` with rows of their means and weights.

    ``slots`` is a hash table of cell numbers from 1, followed by room for the cell of each point.
    """
    features, n = points.shape
    for i in range(0, n, WIDTH):
        key, alone = full(np.uint64(0)), load(weights, i) > heavy
        for f in range(features):
            x = math.sqrt(load(points, (f, i))) if rooted else load(points, (f, i))
            key = (key + view(where(alone | (x == 0), x, x * scale + _ROUNDER), np.uint64)) * _MIXER
            key ^= key >> 29
        store(keys, i + 1, key * _MIXER)
    count, size = np.uint32(0), np.uint64(len(slots) - n)
    for i in range(n):
        # An empty slot leads to the key that is sought, so only a collision goes round again.
        keys[0] = sought = keys[i + 1]
        place = (sought >> np.uint8(32)) * size >> np.uint8(32)
        while keys[slots[place]] != sought:
            place = place - np.uint64(1) if place else size - np.uint64(1)
        # No branch for a new cell, which the processor could not foresee.
        new, keys[count + 1] = slots[place] == 0, sought
        count = np.uint32(count + new)
        slots[place] = own = np.uint32(slots[place] | count & -np.int32(new))
        slots[size + np.uint64(i)] = own - 1
    for i in range((features + 1) * count):
        cells[i] = 0.0
    for i in range(n):
        cell, w = np.uint64(slots[size + np.uint64(i)]), weights[i]
        for f in range(features):
            cells[cell] += w * points[f, i]
            cell += count
        cells[cell] += w
    for f in range(features):
        row = cells[f * count : (f + 1) * count]
        for i in range(0, count, WIDTH):
            store(row, i, load(row, i) / load(cells, features * count + i))
    return int(count)


def merged(cloud: Cloud, step: float, heavy: float = math.inf, rooted: bool = False) -> Cloud:
    """Replace the points in each cell of a grid by their mean, except those above a weight.

    A ``rooted`` grid is even in the square roots, and so finer near zero. Zero itself is never
    averaged with other values: under ``canberra`` it is far from all of them.
    """
    (features, n), slots = cloud.points.shape, np.zeros(3 * len(cloud.weights), np.uint32)
    cells = np.empty((features + 1) * n)
    count = _merge(*cloud, 1 / step, heavy, rooted, slots, np.empty(n + 1, np.uint64), cells)
    cells = cells[: (features + 1) * count].reshape(-1, count)
    return Cloud(cells[:-1], cells[-1])


def step_for(cloud: Cloud, cells: int, rooted: bool) -> float:
    """Return the step of a grid on which the bulk of a cloud fills about so many cells.

    It adapts to how the points spread, so that greys get as many cells as noise does.
    """
    probe = cloud.every(max(1, len(cloud.weights) // max(_PROBE, 4 * cells)))
    power = 0.5 if rooted else 1
    width = float(probe.points.max() ** power - probe.points.min() ** power) or 1.0
    # Zeros must not stand apart here: in many features, their patterns alone outnumber the cells.
    np.add(probe.points, _TINY, out=probe.points)
    step, gain, crowding = width / cells**0.45, 0.45, 1.0
    for _ in range(6):
        before, crowding = crowding, len(merged(probe, step, math.inf, rooted).weights) / cells
        if (before - 1) * (crowding - 1) < 0:  # In many features, the count swings with the step.
            gain = min(gain, 1.35 / len(probe.points))
        step = max(step * crowding**gain, width * _FINEST)
        if 0.6 < crowding < 1.6:
            break
    # If a finer grid fills far more cells, the points spread in many directions, and a grid that
    # coarse would cut through the noise in all of them rather than between the clusters.
    if (
        len(probe.points) > 4
        and len(merged(probe, step / 2, math.inf, rooted).weights) > 3.3 * cells
    ):
        step /= 2.5
    return step if crowding > 0.5 else width * _FINEST  # Few distinct points are all kept.


def draw(importance: Floats, count: int) -> tuple[Indices, Floats]:
    """Pick about ``count`` items in proportion to importance, and give the factor on their weights."""
    passed = importance.cumsum()
    step = passed[-1] / count
    hits = passed.searchsorted(np.arange(0.5, count) * step)
    chosen = hits[np.diff(hits, prepend=-1) > 0]
    return chosen, np.maximum(step / importance[chosen], 1.0)
