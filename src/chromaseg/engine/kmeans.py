"""Weighted points to centres: many starts on few points, then the best of them on more."""

import math
from typing import NamedTuple

import numpy as np

from chromaseg.engine.reduce import Cloud, binned, thinned
from chromaseg.engine.steps import move_centers, nearest, seed_centers
from chromaseg.jit import Floats
from chromaseg.metrics import Metric
from chromaseg.progress import report

STARTS = 12
# Up to this many points, the centres are converged on the points themselves.
_EXACT = 10_000


class Clustering(NamedTuple):
    """Centres of shape (k, features), and the cloud that they were last fitted on."""

    centers: Floats
    cloud: Cloud


def descend(
    cloud: Cloud, centers: Floats, metric: Metric, p: float, tolerance: float, rounds: int
) -> Floats:
    """Run Lloyd's iteration on each start, in place, until a round gains less than ``tolerance``.

    Returns the cost of each start as last measured. Its centres are at least that good.
    """
    points, weights = cloud
    totals = np.full(len(centers), math.inf)
    running, moving = np.arange(len(centers)), centers
    for _ in range(rounds):
        report("Clustering")
        labels, costs = nearest(points, moving, metric, p)
        move_centers(points, weights, labels, moving, metric, p)
        current = np.einsum("rn,n->r", costs, weights)
        gaining = current * (1 + tolerance) < totals[running]
        totals[running] = current
        if not gaining.all():
            centers[running] = moving
            running, moving = running[gaining], moving[gaining]
            if not len(running):
                break
    centers[running] = moving
    return totals


def _best(centers: Floats, totals: Floats, count: int, within: float) -> Floats:
    """Keep the best starts whose costs are close to the lowest, but differ from each other."""
    costs = totals.tolist()
    order = sorted(range(len(costs)), key=costs.__getitem__)
    kept = order[:1]
    for run in order[1:]:
        if costs[kept[-1]] * 1.0005 < costs[run] < costs[kept[0]] * (1 + within):
            kept.append(run)
    return centers[kept[:count]]


def _levels(cloud: Cloud, k: int, metric: Metric, effort: int) -> list[Cloud]:
    """Return ever finer stand-ins for a cloud."""
    features, n = cloud.points.shape
    target = (120 + 16 * k) * (1 + effort) // 2
    if n <= 2 * target:
        return [cloud, cloud]
    if features > 3:
        return thinned(cloud, 4 * target, max(_EXACT, 16 * target) * effort)
    levels = list(binned(cloud, target))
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
    effort: int = 1,
) -> Clustering:
    """Return up to ``k`` distinct centres: fewer only if the cloud has fewer distinct points.

    A higher ``effort`` buys more starts and finer reductions, where labelling will dwarf their cost.
    """
    coarse, *finer = _levels(cloud, k, metric, effort)
    luck = rng.random((k, starts or STARTS * (1 + effort) // 2, 2 + int(math.log(k))))
    centers = seed_centers(*coarse, k, metric, p, luck)
    totals = descend(coarse, centers, metric, p, 1e-3, 30)
    centers = _best(centers, totals, 2 + effort, 0.03)
    for level in finer:
        totals = descend(level, centers, metric, p, 2e-4, 50)
        centers = _best(centers, totals, 1, 0)
    if level is cloud and len(cloud.weights) <= _EXACT:
        descend(cloud, centers, metric, p, 1e-9 if metric.center is None else 1e-6, 200)
    return Clustering(_all_in_use(level, centers, metric, p), level)


def _all_in_use(cloud: Cloud, centers: Floats, metric: Metric, p: float) -> Floats:
    """Move centres without points to the costliest point, and drop those that cannot be helped."""
    points, weights = cloud
    k = centers.shape[1]
    # Centres closer than this differ by rounding alone, as greys do in direction.
    resolution = 1e-10 * (1 + np.abs(centers).max())
    for _ in range(k):
        (labels,), (costs,) = nearest(points, centers, metric, p)
        used = np.bincount(labels, minlength=k) > 0
        twins = np.abs(centers[0, :, None] - centers[0]).max(axis=2) <= resolution
        used &= (twins & used).argmax(axis=1) == np.arange(k)
        worst = (costs * weights).argmax()
        if used.all() or np.abs(points[:, worst] - centers[0, labels[worst]]).max() <= resolution:
            break
        centers[0, used.argmin()] = points[:, worst]
        descend(cloud, centers, metric, p, 2e-4, 50)
    return centers[0, used]
