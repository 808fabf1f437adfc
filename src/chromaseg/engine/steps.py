"""The steps of k-means as kernels, each built for one metric and run for several starts at once.

Points have shape (features, n), centres (starts, k, features), and labels and costs (starts, n).
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from chromaseg.jit import Bytes, Floats, Indices, Values, kernel
from chromaseg.metrics import CenterRule, Cost, Metric

_BLOCK = 1024


@cache
def _nearest(cost: Cost) -> Callable[..., None]:
    def nearest(
        points: Floats, centers: Floats, p: float, labels: Bytes, costs: Floats, work: Floats
    ) -> None:
        for run in range(len(centers)):
            start = 0
            while start < points.shape[1]:
                least, found = costs[run, start : start + _BLOCK], labels[run, start:]
                out = work[: len(least)]
                for j in range(centers.shape[1]):
                    cost(points, start, centers[run, j], p, out)
                    for i in range(len(out)):
                        closer = (out[i] < least[i]) | (j == 0)
                        least[i] = out[i] if closer else least[i]
                        found[i] = j if closer else found[i]
                start += _BLOCK

    return kernel(nearest, cost)


def nearest(points: Floats, centers: Floats, metric: Metric, p: float) -> tuple[Bytes, Floats]:
    """Return the index of each point's nearest centre, the first if several tie, and its cost."""
    shape = len(centers), points.shape[1]
    labels, costs = np.empty(shape, np.uint8), np.empty(shape)
    _nearest(metric.cost)(points, centers, p, labels, costs, np.empty(_BLOCK))
    return labels, costs


@kernel
def _means(points: Floats, weights: Floats, labels: Bytes, means: Floats, sums: Floats) -> None:
    features = len(points)
    for run in range(len(labels)):
        for i in range(len(weights)):
            j, weight = labels[run, i], weights[i]
            sums[run, j, features] += weight
            for f in range(features):
                sums[run, j, f] += weight * points[f, i]
        for j in range(means.shape[1]):
            for f in range(features if sums[run, j, features] > 0 else 0):
                means[run, j, f] = sums[run, j, f] / sums[run, j, features]


def move_to_means(points: Floats, weights: Floats, labels: Bytes, centers: Floats) -> Floats:
    """Put each centre that has points at their mean. Returns the weight of each cluster."""
    runs, k, features = centers.shape
    sums = np.zeros((runs, k, features + 1))
    _means(points, weights, labels, centers, sums)
    return sums[..., features]


@cache
def _move(rule: CenterRule) -> Callable[..., None]:
    def move(
        points: Floats,
        weights: Floats,
        labels: Bytes,
        centers: Floats,
        p: float,
        order: Indices,
        grouped: Floats,
        work: Floats,
    ) -> None:
        features = len(points)
        for run in range(len(labels)):
            for f in range(features + 1):
                row = points[f] if f < features else weights
                for i in range(len(weights)):
                    grouped[f, i] = row[order[run, i]]
            start = 0
            for stop in range(1, len(weights) + 1):
                j = labels[run, order[run, start]]
                if stop == len(weights) or labels[run, order[run, stop]] != j:
                    rule(grouped, start, grouped[features, start:stop], centers[run, j], p, work)
                    start = stop

    return kernel(move, rule)


def move_centers(
    points: Floats, weights: Floats, labels: Bytes, centers: Floats, metric: Metric, p: float
) -> None:
    """Move each centre that has points by the metric's rule."""
    features, n = points.shape
    if metric.center is not None:
        order = np.argsort(labels, axis=1, kind="stable")
        grouped, work = np.empty((features + 1, n)), np.empty((4, 2 * n + features + 64))
        _move(metric.center)(points, weights, labels, centers, p, order, grouped, work)
        return
    move_to_means(points, weights, labels, centers)
    if metric.on_sphere:
        centers[:] = metric.embed(centers.reshape(-1, features).T).T.reshape(centers.shape)


@kernel
def _draw(costs: Floats, weights: Floats, luck: Floats, chosen: Indices, running: Floats) -> None:
    for run in range(len(costs)):
        total = 0.0
        for i in range(len(weights)):
            total += weights[i] * costs[run, i]
            running[i] = total
        for trial in range(luck.shape[1]):
            low, high = 0, len(weights) - 1
            while low < high:
                middle = (low + high) >> 1
                if running[middle] > luck[run, trial] * total:
                    high = middle
                else:
                    low = middle + 1
            chosen[run, trial] = low


def seed_centers(
    points: Floats, weights: Floats, k: int, metric: Metric, p: float, luck: Values
) -> Floats:
    """Choose starting centres by greedy k-means++. ``luck`` is uniform, (k, starts, trials)."""
    (features, n), (_, runs, trials) = points.shape, luck.shape
    centers, every = np.empty((runs, k, features)), np.arange(runs)
    least, running = np.ones((runs, n)), np.empty(n)
    for j in range(k):
        chosen = np.empty((runs, trials if j else 1), np.intp)
        _draw(least, weights, np.ascontiguousarray(luck[j, :, : chosen.shape[1]]), chosen, running)
        candidates = points.T.take(chosen, axis=0)
        costs = nearest(points, candidates.reshape(-1, 1, features), metric, p)[1].reshape(
            runs, -1, n
        )
        np.minimum(costs, least[:, None] if j else math.inf, out=costs)
        best = np.einsum("rtn,n->rt", costs, weights).argmin(axis=1)
        centers[:, j], least = candidates[every, best], costs[every, best]
    return centers
