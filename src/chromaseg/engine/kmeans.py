"""Weighted points to centres: many starts on few points, then the best of them on more."""

import math
from typing import NamedTuple

import numpy as np

from chromaseg.engine.reduce import Cloud, binned, thinned
from chromaseg.engine.steps import descend, nearest, seed_centers
from chromaseg.jit import Floats
from chromaseg.metrics import Metric
from chromaseg.parallel import map_threads
from chromaseg.pixels import jobs
from chromaseg.progress import report

# Up to this many points, the centres are converged on the points themselves.
_EXACT = 10_000
# Starts share a job until one round of it measures about this many differences.
_JOB_WORK = 100_000


class _Stage(NamedTuple):
    """How far to converge on one level, and which starts go on to the next."""

    tolerance: float
    keep: int
    within: float


# Means are cheap enough to follow more starts, and further, than other centres are.
_MEAN_STAGES = (_Stage(3e-3, 6, 0.04), _Stage(2e-4, 3, 0.01), _Stage(1e-3, 1, 0))
_OTHER_STAGES = (_Stage(3e-3, 3, 0.03), _Stage(1e-3, 1, 0))


class Clustering(NamedTuple):
    """Centres of shape (k, features), and the cloud that they were last fitted on."""

    centers: Floats
    cloud: Cloud


def _best(centers: Floats, costs: list[float], count: int, within: float) -> Floats:
    """Keep the best starts whose costs are close to the lowest, but differ from each other."""
    order = sorted(range(len(costs)), key=costs.__getitem__)
    kept = order[:1]
    for run in order[1:]:
        if costs[kept[-1]] * 1.0005 < costs[run] < costs[kept[0]] * (1 + within):
            kept.append(run)
    return centers[kept[:count]]


def _levels(cloud: Cloud, k: int, metric: Metric) -> list[Cloud]:
    """Return ever finer stand-ins for a cloud."""
    features, n = cloud.points.shape
    target = 40 + 24 * k
    if n <= 2 * target:
        return [cloud] * 3
    if features > 3:
        return thinned(cloud, 3 * target, 12 * target, max(_EXACT, 16 * target))
    levels = binned(cloud, target)
    return (
        levels if metric.smooth and n > _EXACT else [*levels, *thinned(cloud, _EXACT + 16 * target)]
    )


def cluster(
    cloud: Cloud,
    k: int,
    metric: Metric,
    p: float,
    rng: np.random.Generator,
    starts: int | None = None,
) -> Clustering:
    """Return up to ``k`` distinct centres: fewer only if the cloud has fewer distinct points."""
    levels = _levels(cloud, k, metric)
    by_means = metric.center is None
    starts = starts or (min(4 + 2 * k, 20) if by_means and k <= 16 else 10)
    luck = rng.random((starts, k, 2 + int(math.log(k))))
    centers = np.empty((starts, k, len(cloud.points)))

    def improve(level: Cloud, tolerance: float, rounds: int, seeding: bool = False) -> list[float]:
        def run(part: slice) -> list[float]:
            if seeding:
                centers[part] = seed_centers(level, metric, p, luck[part])
            return descend(level, centers[part], metric, p, tolerance, rounds)

        work = level.points.size * (k if by_means else 4 * k + 40)
        parts = jobs(len(centers), max(1, _JOB_WORK // work))
        return [cost for costs in map_threads(run, parts, "Clustering") for cost in costs]

    for index, stage in enumerate(_MEAN_STAGES if by_means else _OTHER_STAGES):
        if index < 2 or len(centers) > 1:
            costs = improve(levels[index], stage.tolerance, 30, seeding=index == 0)
            centers = _best(centers, costs, stage.keep, stage.within)
    for level in levels[2:]:
        improve(level, 5e-6 if by_means else 3e-4, 100)
    if level is cloud and len(cloud.weights) <= _EXACT:
        improve(cloud, 0.0 if by_means else 1e-6, 300)
    return Clustering(_all_in_use(level, centers[0], metric, p), level)


def _all_in_use(cloud: Cloud, centers: Floats, metric: Metric, p: float) -> Floats:
    """Move centres without points to the costliest point, and drop those that cannot be helped."""
    points, weights = cloud
    k = len(centers)
    # Centres closer than this differ by rounding alone, as greys do in direction.
    resolution = 1e-10 * (1 + np.abs(centers).max())
    for _ in range(k):
        report("Clustering")
        labels, costs = nearest(points, centers, metric, p)
        used = np.bincount(labels, minlength=k) > 0
        twins = np.abs(centers[:, None] - centers).max(axis=2) <= resolution
        used &= (twins & used).argmax(axis=1) == np.arange(k)
        if used.all():
            break
        worst = (costs * weights).argmax()
        if np.abs(points[:, worst] - centers[labels[worst]]).max() <= resolution:
            break
        centers[used.argmin()] = points[:, worst]
        descend(cloud, centers[None], metric, p, 2e-4, 50)
    return centers[used]
