"""Greedy k-means++, for several starts at once."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from chromaseg.engine.reduce import Cloud
from chromaseg.jit import Floats, kernel
from chromaseg.lanes import WIDTH, full, load, store, total
from chromaseg.metrics import Cost, Metric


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
