"""The steps of k-means as kernels, each built for one metric and run for several starts at once.

Points have shape (features, n), and starts (starts, k, features).
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from chromaseg.engine.reduce import Cloud
from chromaseg.jit import Bytes, Floats, Indices, helper, kernel, routine
from chromaseg.lanes import WIDTH, Lanes, bits, convert, first_bit, full, load, store, total, where
from chromaseg.metrics import CenterRule, Cost, Metric
from chromaseg.metrics.costs import TINY

# A step of up to twice the way to the mean still lowers the cost, and a long one saves rounds.
_OVERSHOOT = 1.7
_NOTHING = np.empty(0)
_NO_ROWS = np.empty((0, 0))
_NO_MARKS = np.empty(0, np.intp)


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
def _move_to_means(centers: Floats, sums: Floats, step: float, on_sphere: bool) -> None:
    """Move centres ``step`` of the way to their means. ``sums`` has a row for each, weight last."""
    features = centers.shape[1]
    for j in range(len(centers)):
        length = 0.0
        for f in range(features if sums[j, features] > 0 else 0):
            mean = sums[j, f] / sums[j, features]
            centers[j, f] = mean + (step - 1) * (mean - centers[j, f])
            length += mean * mean
        for f in range(features if on_sphere and length else 0):
            centers[j, f] /= math.sqrt(length) + TINY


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


@cache
def _lloyd(cost: Cost, rule: CenterRule | None, on_sphere: bool) -> Callable[..., None]:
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
        work: Floats,
        marks: Indices,
    ) -> None:
        """Iterate on each start, and leave its total cost after those of the points.

        ``sums`` holds the sums for means, or else the grouped points. The rest is scratch space.
        """
        (features, n), k = points.shape, starts.shape[1]
        run, rounds, previous = 0, limit, math.inf
        while run < len(starts):
            centers, weighted, afresh = starts[run], full(0.0), previous == math.inf
            following = rule is None and rounds > 0
            for j in range(k if following and afresh else 0):
                for f in range(features + 1):
                    sums[j, f] = 0.0
            for i in range(0, n, WIDTH):
                least, found = full(math.inf), full(0)
                for j in range(k):
                    own = cost(points, i, centers[j], p)
                    least, found = min(own, least), where(own < least, j, found)
                weighted += least * load(weights, i)
                store(costs[:n], i, least)
                if following:
                    _follow(points, weights, i, found, labels, afresh, sums, marks)
                store(labels, i, found)
            reached = costs[n + run] = total(weighted)
            if not rounds:
                run, rounds, previous = run + 1, limit, math.inf
                continue
            rounds = rounds - 1 if reached * (1 + tolerance) < previous else 0
            previous = reached
            if rule is None:
                plain = afresh or on_sphere or not rounds or not tolerance
                _move_to_means(centers, sums, 1.0 if plain else _OVERSHOOT, on_sphere)
            else:
                _group(points, weights, labels, sums, marks[:k])
                for j in range(k):
                    span = range(marks[j - 1] if j else 0, marks[j], WIDTH)
                    if span.stop > span.start:
                        rule(sums, span, centers[j], p, math.sqrt(tolerance) / 2, work)

    return kernel(lloyd, cost, rule, on_sphere)


def nearest(points: Floats, centers: Floats, metric: Metric, p: float) -> tuple[Bytes, Floats]:
    """Return the index of each point's nearest centre, the first if several tie, and its cost."""
    labels, costs = np.empty(points.shape[1], np.uint8), np.empty(points.shape[1] + 1)
    lloyd = _lloyd(metric.cost, metric.center, metric.on_sphere)
    lloyd(points, _NOTHING, centers[None], p, 0.0, 0, labels, costs, _NO_ROWS, _NO_ROWS, _NO_MARKS)
    return labels, costs[:-1]


def descend(
    cloud: Cloud, starts: Floats, metric: Metric, p: float, tolerance: float, rounds: int
) -> list[float]:
    """Run Lloyd's iteration on each start, in place, and return the cost that each ends with.

    It stops after ``rounds``, or when a round lowers the cost by no more than ``tolerance`` of it.
    """
    points, weights = cloud
    (features, n), (runs, k, _) = points.shape, starts.shape
    labels, costs, marks = np.empty(n, np.uint8), np.empty(n + runs), np.empty(k + WIDTH, np.intp)
    if metric.center is None:
        sums, work = np.zeros((k + 1, features + 1)), _NO_ROWS
    else:
        room = n + k * WIDTH
        sums, work = np.empty((features + 1, room)), np.empty((3, 2 * (room + features)))
    lloyd = _lloyd(metric.cost, metric.center, metric.on_sphere)
    lloyd(points, weights, starts, p, tolerance, rounds, labels, costs, sums, work, marks)
    return costs[n:].tolist()


@cache
def _seed(cost: Cost) -> Callable[..., None]:
    def seed(
        points: Floats, weights: Floats, luck: Floats, p: float, starts: Floats, work: Floats
    ) -> None:
        """``work`` has three rows of weighted costs, which take turns, and one for a candidate."""
        (features, n), k = points.shape, starts.shape[1]
        candidate, best, lowest = work[3, :features], 0, math.inf
        for turn in range(len(starts) * k):
            run, j = turn // k, turn % k
            least, mass, trial = best, lowest, (best + 1) % 3
            if not j:
                masses = full(0.0)
                for i in range(0, n, WIDTH):
                    masses += load(weights, i)
                    store(work, (least, i), load(weights, i))
                mass = total(masses)
            for attempt in range(luck.shape[2] if j else 1):
                left, chosen, step = luck[run, j, attempt] * mass, 0, WIDTH
                while step:  # Walk to the drawn point, by whole lanes and then by points.
                    part = total(load(work, (least, chosen))) if step > 1 else work[least, chosen]
                    if part <= left and chosen + step < n:
                        left, chosen = left - part, chosen + step
                    else:
                        step //= WIDTH
                for f in range(features):
                    candidate[f] = points[f, chosen]
                masses = full(0.0)
                for i in range(0, n, WIDTH):
                    own = load(weights, i) * cost(points, i, candidate, p)
                    own = min(own, load(work, (least, i))) if j else own
                    masses += own
                    store(work, (trial, i), own)
                if total(masses) < lowest or not attempt:
                    best, lowest, trial = trial, total(masses), 3 - least - trial
                    for f in range(features):
                        starts[run, j, f] = candidate[f]

    return kernel(seed, cost)


def seed_centers(cloud: Cloud, starts: Floats, metric: Metric, p: float, luck: Floats) -> None:
    """Fill ``starts`` by greedy k-means++. ``luck`` is uniform, with shape (starts, k, attempts)."""
    points, weights = cloud
    _seed(metric.cost)(points, weights, luck, p, starts, np.empty((4, max(points.shape) + WIDTH)))
