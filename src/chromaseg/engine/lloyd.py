"""Lloyd's iteration as a kernel, built for one metric and run for several starts at once.

Points have shape (features, n), and starts (starts, k, features).
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from chromaseg.engine.reduce import Cloud
from chromaseg.jit import Bytes, Floats, Indices, helper, kernel, routine
from chromaseg.lanes import (
    WIDTH,
    Lanes,
    bits,
    convert,
    first_bit,
    full,
    highest,
    load,
    store,
    total,
    where,
)
from chromaseg.metrics import CenterRule, Cost, Metric
from chromaseg.metrics.costs import squared_euclidean

# Lloyd's iteration creeps along shallow valleys. Going beyond each target, by these shares of the way
# to it and of its own last move, halves the rounds and passes over small hollows.
_OVERSHOOT, _MOMENTUM = 0.3, 0.95
# From this many means on, it pays to skip those that are far from all the points in a run of lanes.
MANY_MEANS = 24
_NOTHING = np.empty(0)
_NO_SCRATCH = *np.empty((3, 0, 0)), np.empty(0, np.intp)


@helper
def _follow(
    points: Floats,
    weights: Floats,
    i: int,
    found: Lanes,
    labels: Bytes,
    afresh: bool,
    sums: Floats,
    marks: Indices,
) -> None:
    """Move the points from ``i`` on between the rows of ``sums``, where their labels change.

    When starting afresh, they all come from a spare last row.
    """
    features, n = points.shape
    moved = bits(convert(found, np.uint8) != load(labels, i)) | -afresh
    moved &= (1 << min(n - i, WIDTH)) - 1
    store(marks, 0, found)
    while moved:
        lane, moved = first_bit(moved), moved & moved - 1
        point, new = np.uint64(i + lane), np.uint8(marks[np.uint8(lane)])
        old, w = np.uint8(len(sums) - 1) if afresh else labels[point], weights[point]
        for f in range(features + 1):
            share = w * points[f, point] if f < features else w
            sums[new, f] += share
            sums[old, f] -= share


@helper
def _find_means(sums: Floats, centers: Floats, on_sphere: bool) -> float:
    """Move centres to their means, and return the cost saved. ``sums`` has their rows, weight last."""
    features, saving = centers.shape[1], 0.0
    for j in range(len(centers)):
        weight, length = sums[j, features], 0.0
        for f in range(features if on_sphere else 0):
            length += sums[j, f] * sums[j, f]
        divisor = math.sqrt(length) if on_sphere else weight
        for f in range(features if weight > 0 and divisor > 0 else 0):
            old = centers[j, f]
            centers[j, f] = new = sums[j, f] / divisor
            saving += (old - new) * (weight * (old + new) - 2 * sums[j, f])
    return saving


@helper
def _advance(centers: Floats, targets: Floats, better: bool, rushing: bool) -> None:
    """Move centres to their targets or beyond, or back to the best so far, which follow those."""
    k, features = centers.shape
    for j in range(k):
        for f in range(features):
            last = targets[k + j, f]
            target = targets[k + j, f] = targets[j, f] if better else last
            ahead = target + _OVERSHOOT * (target - centers[j, f]) + _MOMENTUM * (target - last)
            # Some costs are defined on one side of zero only.
            centers[j, f] = ahead if rushing and ahead * target > 0 else target


@routine
def _group(points: Floats, weights: Floats, labels: Bytes, grouped: Floats, ends: Indices) -> None:
    """Sort points and their weights by label, into whole lanes. ``ends`` gets where each ends."""
    features, place = len(points), 0
    for j in range(len(ends)):
        ends[j] = 0
    for i in range(len(weights)):
        ends[labels[i]] += 1
    for j in range(len(ends)):
        ends[j], place = place, place + (ends[j] + WIDTH - 1) // WIDTH * WIDTH
    for i in range(len(weights)):
        own = np.uint64(ends[labels[i]])
        ends[labels[i]] += 1
        grouped[features, own] = weights[i]
        for f in range(features):
            grouped[f, own] = points[f, i]
    for j in range(len(ends)):
        while ends[j] % WIDTH:
            for f in range(features + 1):
                grouped[f, ends[j]] = grouped[f, ends[j] - 1] if f < features else 0.0
            ends[j] += 1


@helper
def _measure_gaps(centers: Floats, gaps: Floats) -> None:
    """Begin ``gaps`` with the squared distances between centres. Its other rows are scratch space."""
    k, features = centers.shape
    for j in range(k):
        for f in range(features):
            gaps[k + f, j] = centers[j, f]
    for j in range(k):
        for i in range(0, k, WIDTH):
            store(gaps, (j, i), squared_euclidean(gaps[k:], i, centers[j], 0.0))


@helper
def _list_rivals(gaps: Floats, costs: Lanes, rivals: Indices) -> int:
    """Count and list the centres that may beat one: those within twice as far of it as a point is."""
    reach, count = 4.001 * highest(costs), 0
    for first in range(0, len(gaps), WIDTH):
        left = bits(load(gaps, first) <= reach) & (1 << min(len(gaps) - first, WIDTH)) - 1
        while left:
            rivals[count], left = first + first_bit(left), left & left - 1
            count += 1
    return count


@cache
def _lloyd(
    cost: Cost, rule: CenterRule | None, on_sphere: bool, skipping: bool
) -> Callable[..., None]:
    def lloyd(
        points: Floats,
        weights: Floats,
        starts: Floats,
        p: float,
        tolerance: float,
        limit: int,
        labels: Bytes,
        costs: Floats,
        sums: Floats,
        targets: Floats,
        work: Floats,
        marks: Indices,
    ) -> None:
        """Iterate on each start, and leave its total cost after those of the points.

        ``sums`` holds the sums for means, or else the grouped points. ``targets`` holds the best
        centres for the present labels, and then the best so far. The rest is scratch space.
        """
        (features, n), k = points.shape, starts.shape[1]
        run, rounds, previous, rushed = 0, limit, math.inf, False
        while run < len(starts):
            centers, weighted, afresh = starts[run], full(0.0), previous == math.inf
            following = rule is None and rounds > 0
            for j in range(k if following and afresh else 0):
                for f in range(features + 1):
                    sums[j, f] = 0.0
            if skipping:
                _measure_gaps(centers, work)
            for i in range(0, n, WIDTH):
                least, found = full(math.inf), full(0)
                rivals = k
                if skipping:
                    near = labels[i] if not afresh else labels[i - 1] if i else np.uint8(0)
                    rivals = _list_rivals(work[near], cost(points, i, centers[near], p), marks)
                for rival in range(rivals):
                    j = marks[rival] if skipping else rival
                    own = cost(points, i, centers[j], p)
                    least, found = min(own, least), where(own < least, j, found)
                weighted += least * load(weights, i)
                store(costs[:n], i, least)
                if following:
                    _follow(points, weights, i, found, labels, afresh, sums, marks)
                store(labels, i, found)
            reached = total(weighted)
            if rounds:
                for j in range(k):
                    for f in range(features):
                        targets[j, f] = centers[j, f]
                if rule is None:
                    reached = max(reached - _find_means(sums, targets[:k], on_sphere), 0.0)
                elif reached <= previous:
                    _group(points, weights, labels, sums, marks[:k])
                    for j in range(k):
                        span = range(marks[j - 1] if j else 0, marks[j], WIDTH)
                        if span.stop > span.start:
                            rule(sums, span, targets[j], p, math.sqrt(tolerance) / 2, work)
                gaining = reached * (1 + tolerance) < previous
                rounds = rounds - 1 if gaining or rushed else 0
                rushed = gaining and rounds > 0 and tolerance > 0 and not afresh
                _advance(centers, targets, reached <= previous, rushed)
                previous = reached = min(reached, previous)
            costs[n + run] = reached
            if not rounds:
                run, rounds, previous = run + 1, limit, math.inf

    return kernel(lloyd, cost, rule, on_sphere, skipping)


def nearest(points: Floats, centers: Floats, metric: Metric, p: float) -> tuple[Bytes, Floats]:
    """Return the index of each point's nearest centre, the first if several tie, and its cost."""
    labels, costs = np.empty(points.shape[1], np.uint8), np.empty(points.shape[1] + 1)
    lloyd = _lloyd(metric.cost, metric.center, metric.on_sphere, False)
    lloyd(points, _NOTHING, centers[None], p, 0.0, 0, labels, costs, *_NO_SCRATCH)
    return labels, costs[:-1]


def descend(
    cloud: Cloud, starts: Floats, metric: Metric, p: float, tolerance: float, rounds: int
) -> list[float]:
    """Run Lloyd's iteration on each start, in place, and return the last cost measured for each.

    It stops after ``rounds``, or when a plain round lowers the cost by no more than ``tolerance``
    of it. The centres that it leaves cost no more than it returns.
    """
    points, weights = cloud
    (features, n), (runs, k, _) = points.shape, starts.shape
    labels, costs, marks = np.empty(n, np.uint8), np.empty(n + runs), np.empty(k + WIDTH, np.intp)
    targets, by_means = np.empty((2 * k, features)), metric.center is None
    if by_means:
        sums, work = np.zeros((k + 1, features + 1)), np.empty((k + features, k))
    else:
        room = n + k * WIDTH
        sums, work = np.empty((features + 1, room)), np.empty((3, 2 * (room + features)))
    lloyd = _lloyd(metric.cost, metric.center, metric.on_sphere, by_means and k >= MANY_MEANS)
    lloyd(points, weights, starts, p, tolerance, rounds, labels, costs, sums, targets, work, marks)
    return costs[n:].tolist()
