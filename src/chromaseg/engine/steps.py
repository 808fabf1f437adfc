"""The steps of k-means as kernels, each built for one metric and run for several starts at once.

Points have shape (features, n), centres (starts, k, features), and labels and costs (starts, n).
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from chromaseg.engine.reduce import Cloud
from chromaseg.jit import Bytes, Floats, kernel, summing
from chromaseg.metrics import CenterRule, Cost, Metric
from chromaseg.metrics.centers import dot
from chromaseg.metrics.costs import TINY, clear

_BLOCK = 1024
# A step of up to twice the way to the mean still lowers the cost, and a long one saves rounds.
_OVERSHOOT = 1.7
_NOTHING = np.empty(0)
_NO_ROWS = np.empty((0, 0))


@summing
def _move_to_means(
    points: Floats, weights: Floats, labels: Bytes, centers: Floats, step: float, sums: Floats
) -> None:
    """Move centres ``step`` of the way to their means. ``sums`` has a row for each, weight last."""
    features = len(points)
    for j in range(len(centers)):
        clear(sums[j])
    if features == 3:
        for i in range(len(weights)):
            j, w = labels[i], weights[i]
            x, y, z = w * points[0, i], w * points[1, i], w * points[2, i]
            sums[j, 0], sums[j, 1], sums[j, 2], sums[j, 3] = (
                sums[j, 0] + x,
                sums[j, 1] + y,
                sums[j, 2] + z,
                sums[j, 3] + w,
            )
    else:
        for i in range(len(weights)):
            j, w = labels[i], weights[i]
            sums[j, features] += w
            for f in range(features):
                sums[j, f] += w * points[f, i]
    for j in range(len(centers)):
        for f in range(features if sums[j, features] > 0 else 0):
            mean = sums[j, f] / sums[j, features]
            centers[j, f] = mean + (step - 1) * (mean - centers[j, f]) if step != 1 else mean


@summing
def _normalize(centers: Floats) -> None:
    for j in range(len(centers)):
        length = math.sqrt(dot(centers[j], centers[j])) + TINY
        for f in range(centers.shape[1]):
            centers[j, f] /= length


@summing
def _group(points: Floats, weights: Floats, labels: Bytes, grouped: Floats, ends: Floats) -> None:
    """Sort points, and their weights in a last row, by label. ``ends`` gets where each label ends."""
    clear(ends)
    for i in range(len(weights)):
        ends[labels[i] + 1] += 1
    for j in range(1, len(ends)):
        ends[j] += ends[j - 1]
    for i in range(len(weights)):
        place = np.uint64(ends[labels[i]])
        ends[labels[i]] += 1
        grouped[len(points), place] = weights[i]
        for f in range(len(points)):
            grouped[f, place] = points[f, i]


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
    ) -> None:
        """Iterate on each start, and leave its total cost in the last row of ``work``."""
        run, rounds, previous, step = 0, limit, math.inf, 1.0
        while run < len(starts):
            centers, start = starts[run], 0
            while start < len(labels):
                least, found = costs[start : start + _BLOCK], labels[start:]
                out = work[0, : len(least)]
                for j in range(len(centers)):
                    cost(points, start, centers[j], p, out)
                    for i in range(len(out)):
                        closer = (out[i] < least[i]) | (j == 0)
                        least[i] = out[i] if closer else least[i]
                        found[i] = j if closer else found[i]
                start += _BLOCK
            total = work[-1, run] = dot(costs, weights)
            if not rounds:
                run, rounds, previous, step = run + 1, limit, math.inf, 1.0
                continue
            rounds, previous = rounds - 1 if total * (1 + tolerance) < previous else 0, total
            if rule is None:
                _move_to_means(points, weights, labels, centers, step if rounds else 1.0, sums)
                if on_sphere:
                    _normalize(centers)
                elif tolerance:
                    step = _OVERSHOOT
            else:
                ends = work[4, : len(centers) + 1]
                _group(points, weights, labels, sums, ends)
                for j in range(len(centers)):
                    first, last = int(ends[j - 1]) if j else 0, int(ends[j])
                    if last > first:
                        rule(sums, first, sums[len(points), first:last], centers[j], p, work)

    return kernel(lloyd, cost, rule, on_sphere)


def nearest(points: Floats, centers: Floats, metric: Metric, p: float) -> tuple[Bytes, Floats]:
    """Return the index of each point's nearest centre, the first if several tie, and its cost."""
    labels, costs = np.empty(points.shape[1], np.uint8), np.empty(points.shape[1])
    lloyd = _lloyd(metric.cost, metric.center, metric.on_sphere)
    lloyd(
        points, _NOTHING, centers[None], p, 0.0, 0, labels, costs, _NO_ROWS, np.empty((2, _BLOCK))
    )
    return labels, costs


def descend(
    cloud: Cloud, starts: Floats, metric: Metric, p: float, tolerance: float, rounds: int
) -> list[float]:
    """Run Lloyd's iteration on each start, in place, and return the cost that each ends with.

    It stops after ``rounds``, or when a round lowers the cost by no more than ``tolerance`` of it.
    """
    points, weights = cloud
    (features, n), (runs, k, _) = points.shape, starts.shape
    labels, costs = np.empty(n, np.uint8), np.empty(n)
    if metric.center is None:
        sums, work = np.empty((k, features + 1)), np.empty((2, _BLOCK + runs))
    else:
        sums, work = np.empty((features + 1, n)), np.empty((6, 2 * n + _BLOCK + runs))
    lloyd = _lloyd(metric.cost, metric.center, metric.on_sphere)
    lloyd(points, weights, starts, p, tolerance, rounds, labels, costs, sums, work)
    return work[-1, :runs].tolist()


@cache
def _seed(cost: Cost) -> Callable[..., None]:
    def seed(
        points: Floats, weights: Floats, luck: Floats, p: float, starts: Floats, work: Floats
    ) -> None:
        n, k = len(weights), starts.shape[1]
        least, running, trial, best = work[0, :n], work[1, :n], work[2, :n], work[3, :n]
        candidate = work[4, : len(points)]
        for turn in range(len(starts) * k):
            run, j, total, lowest = turn // k, turn % k, 0.0, math.inf
            for i in range(n):
                least[i] = best[i] if j else math.inf
                total += weights[i] * (best[i] if j else 1.0)
                running[i] = total
            for attempt in range(luck.shape[2] if j else 1):
                low, high = 0, n - 1
                while low < high:
                    middle = (low + high) >> 1
                    if running[middle] > luck[run, j, attempt] * total:
                        high = middle
                    else:
                        low = middle + 1
                for f in range(len(points)):
                    candidate[f] = points[f, low]
                cost(points, 0, candidate, p, trial)
                for i in range(n):
                    trial[i] = min(trial[i], least[i])
                reached = dot(trial, weights)
                if reached < lowest or not attempt:
                    lowest = reached
                    for i in range(n):
                        best[i] = trial[i]
                    for f in range(len(points)):
                        starts[run, j, f] = candidate[f]

    return kernel(seed, cost)


def seed_centers(cloud: Cloud, starts: Floats, metric: Metric, p: float, luck: Floats) -> None:
    """Fill ``starts`` by greedy k-means++. ``luck`` is uniform, with shape (starts, k, attempts)."""
    points, weights = cloud
    _seed(metric.cost)(points, weights, luck, p, starts, np.empty((5, max(points.shape))))
