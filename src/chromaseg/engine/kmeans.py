"""Weighted points to centres: many starts on few points, then the best of them on more."""

import math
from typing import NamedTuple

import numpy as np

from chromaseg.engine.chance import uniform
from chromaseg.engine.reduce import Cloud, binned, thinned
from chromaseg.engine.steps import descend, nearest, seed_centers
from chromaseg.jit import Bytes, Floats
from chromaseg.metrics import Metric
from chromaseg.parallel import map_threads
from chromaseg.pixels import jobs
from chromaseg.progress import report

# Up to this many points, the centres are converged on the points themselves.
_EXACT = 10_000
# Starts share a job until one round of it measures about this many differences.
_JOB_WORK = 500_000


class _Stage(NamedTuple):
    """How far to converge on one level, and which starts go on to the next."""

    tolerance: float
    keep: int
    within: float


class _Effort(NamedTuple):
    starts: int
    stages: tuple[_Stage, ...]
    last_tolerance: float


def _effort(k: int, by_means: bool) -> _Effort:
    """Means are cheap enough to follow more starts, and further, than other centres are.

    With many clusters, starts differ less in cost, because their lucky and unlucky parts cancel.
    """
    if not by_means:
        return _Effort(
            min(2 + 2 * k, 14) if k <= 16 else 3, (_Stage(3e-3, 3, 0.03), _Stage(6e-4, 1, 0)), 2e-4
        )
    if k > 16:
        return _Effort(max(2, 256 // k), (_Stage(2e-3, 2, 0.02), _Stage(1e-3, 1, 0)), 2e-4)
    stages = _Stage(2e-3, 6, 0.04), _Stage(3e-4, 2, 0.008), _Stage(1e-2, 1, 0)
    return _Effort(min(2 + 2 * k, 20), stages, 2e-5 if k <= 5 else 1e-4)


class Clustering(NamedTuple):
    """Centres of shape (k, features), with estimates of each cluster's weight and total cost."""

    centers: Floats
    sizes: Floats
    costs: Floats


def _best(centers: Floats, costs: list[float], count: int, within: float) -> Floats:
    """Keep the best starts whose costs are close to the lowest, but differ from each other."""
    order = sorted(range(len(costs)), key=costs.__getitem__)
    kept = order[:1]
    for run in order[1:]:
        if costs[kept[-1]] * 1.0005 < costs[run] < costs[kept[0]] * (1 + within):
            kept.append(run)
    return centers.take(kept[:count], axis=0)


def _levels(cloud: Cloud, k: int, metric: Metric) -> list[Cloud]:
    """Return ever finer stand-ins for a cloud."""
    features, n = cloud.points.shape
    target = 40 + 20 * min(k, 16) + 8 * max(0, k - 16)
    if n <= 2 * target:
        return [cloud] * 3
    if features > 3 or metric.exact_zeros:
        return thinned(
            cloud,
            3 * target,
            12 * target,
            max(_EXACT if metric.center is None or n <= _EXACT else 4000, 16 * target),
        )
    levels = binned(cloud, target, 5 * (120 / max(120, target)) ** 0.35)
    if n > _EXACT and metric.smooth:
        return levels
    return [*levels[:2], *thinned(cloud, _EXACT + 16 * target)]


def cluster(
    cloud: Cloud,
    k: int,
    metric: Metric,
    p: float,
    seed: int,
    starts: int | None = None,
) -> Clustering:
    """Return up to ``k`` distinct centres: fewer only if the cloud has fewer distinct points."""
    levels, by_means = _levels(cloud, k, metric), metric.center is None
    effort = _effort(k, by_means)
    luck = uniform(seed, starts or effort.starts, k, 2 + int(math.log(k)))
    centers = np.empty((len(luck), k, len(cloud.points)))

    def improve(level: Cloud, tolerance: float, rounds: int, seeding: bool = False) -> list[float]:
        def run(part: slice) -> list[float]:
            if seeding:
                seed_centers(level, centers[part], metric, p, luck[part])
            return descend(level, centers[part], metric, p, tolerance, rounds)

        work = level.points.size * (k + 8 if by_means else 4 * k + 40)
        if work * len(centers) <= _JOB_WORK:
            report("Clustering")
            return run(slice(None))
        parts = jobs(len(centers), max(1, min(len(centers) + 1 >> 1, 4 * _JOB_WORK // work)))
        return [cost for costs in map_threads(run, parts, "Clustering") for cost in costs]

    for index, stage in enumerate(effort.stages):
        if index < 2 or len(centers) > 1:
            costs = improve(levels[index], stage.tolerance, 30, seeding=index == 0)
            centers = _best(centers, costs, stage.keep, stage.within)
    _, sketch, finest = levels
    if len(cloud.weights) <= _EXACT:
        sketch = finest
        improve(finest, 5e-6 if by_means else effort.last_tolerance, 100)
        improve(finest, 0.0 if by_means else 1e-6, 300)
    else:
        improve(finest, effort.last_tolerance, 100)
    found = _described(sketch, centers[0], metric, p)[0]
    # Twins can only be among clusters that cost next to nothing.
    if (found.costs > 1e-16 * found.sizes).all():
        return found
    return _all_in_use(finest, centers[0], metric, p)


def _described(
    cloud: Cloud, centers: Floats, metric: Metric, p: float
) -> tuple[Clustering, Bytes, Floats]:
    """Also returns each point's label and weighted cost."""
    labels, costs = nearest(cloud.points, centers, metric, p)
    costs *= cloud.weights
    sizes, totals = (np.bincount(labels, part, len(centers)) for part in (cloud.weights, costs))
    return Clustering(centers, sizes, totals), labels, costs


def _all_in_use(cloud: Cloud, centers: Floats, metric: Metric, p: float) -> Clustering:
    """Move centres without points to the costliest point, and drop those that cannot be helped."""
    # Centres closer than this differ by rounding alone, as greys do in direction.
    resolution = 1e-10 * (1 + np.abs(centers).max())
    for tries_left in range(len(centers), -1, -1):
        report("Clustering")
        found, labels, costs = _described(cloud, centers, metric, p)
        used = found.sizes > 0
        for j in np.flatnonzero(used):
            used[j] = not (
                used[:j] & (np.abs(centers[:j] - centers[j]).max(axis=1) <= resolution)
            ).any()
        worst = cloud.points[:, costs.argmax()]
        if (
            used.all()
            or not tries_left
            or np.abs(worst - centers[labels[costs.argmax()]]).max() <= resolution
        ):
            break
        centers[used.argmin()] = worst
        descend(cloud, centers[None], metric, p, 2e-4, 50)
    return _described(cloud, centers[used], metric, p)[0]
