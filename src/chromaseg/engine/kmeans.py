"""Weighted points to centres: many starts on few points, then the best of them on more."""

import math
from typing import NamedTuple

import numpy as np

from chromaseg.engine.chance import uniform
from chromaseg.engine.levels import levels_of
from chromaseg.engine.reduce import Cloud
from chromaseg.engine.steps import descend, nearest, seed_centers
from chromaseg.jit import Bytes, Floats
from chromaseg.metrics import Metric
from chromaseg.parallel import map_threads
from chromaseg.pixels import jobs
from chromaseg.progress import report

# Up to this many points, the centres are converged on the points themselves.
_EXACT = 10_000
# Starts share a job until one round of it measures about this many differences.
_JOB_WORK = 300_000
# Above this many clusters, every start is unlucky somewhere, and swaps do more than further starts.
_FEW_CLUSTERS = 8
_SWAPS = 8
_ROUGH_POINTS = 1000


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
        if costs[kept[-1]] * 1.001 < costs[run] < costs[kept[0]] * (1 + within):
            kept.append(run)
    return centers.take(kept[:count], axis=0)


def _luck(seed: int, starts: int, k: int) -> Floats:
    return uniform(seed, starts, k, 2 + int(math.log(k)))


def cluster(
    cloud: Cloud,
    k: int,
    metric: Metric,
    p: float,
    seed: int,
    starts: int | None = None,
    care: int = 1,
) -> Clustering:
    """Return up to ``k`` distinct centres: fewer only if the cloud has fewer distinct points.

    ``care`` multiplies the detail in which starts are compared.
    """
    coarse, middle, fine = levels_of(cloud, k, metric, p, care)
    by_means = metric.center is None
    if starts is None:
        starts = max(2, min(2 * k + (6 if by_means or len(cloud.points) <= 3 else 2), 160 // k))
    luck, centers = _luck(seed, starts, k), np.empty((starts, k, len(cloud.points)))

    def improve(level: Cloud, tolerance: float, rounds: int, seeding: bool = False) -> list[float]:
        def run(part: slice) -> list[float]:
            if seeding:
                seed_centers(level, centers[part], metric, p, luck[part])
            return descend(level, centers[part], metric, p, tolerance, rounds)

        work = level.points.size * (k + 4 if by_means else 4 * k + 40)
        if len(centers) == 1 or work * len(centers) <= _JOB_WORK:
            report("Clustering")
            return run(slice(None))
        parts = jobs(len(centers), max(1, min(len(centers) + 1 >> 1, 4 * _JOB_WORK // work)))
        return [cost for costs in map_threads(run, parts, "Clustering") for cost in costs]

    # How far a level may misjudge two starts against each other.
    doubt = max(2, metric.degree or p) / 100
    centers = _best(centers, improve(coarse, 2e-3, 30, seeding=True), min(k + 2, 10), 3 * doubt)
    costs = improve(middle, 3e-4, 30)
    centers = _best(centers, costs, 2, doubt / 3)
    if k > _FEW_CLUSTERS:
        centers = _swapped(middle, centers[:1], min(costs), metric, p, seed)
    elif len(centers) > 1:
        centers = _best(centers, improve(fine, 1e-3, 2), 1, 0)
    if len(cloud.weights) <= _EXACT:
        middle = fine = cloud
        improve(cloud, 5e-6 if by_means else 2e-4, 100)
        improve(cloud, 0.0 if by_means else 1e-6, 300)
    else:
        improve(fine, 5e-5 if by_means and k <= _FEW_CLUSTERS else 2e-4, 100)
    found = _described(middle, centers[0], metric, p)[0]
    # Twins can only be among clusters that cost next to nothing.
    if (found.costs > 1e-16 * found.sizes).all():
        return found
    return _all_in_use(fine, centers[0], metric, p)


def cluster_roughly(cloud: Cloud, k: int, metric: Metric, p: float, seed: int) -> Clustering:
    """Return one start on a small part of the cloud. Its centres need not be distinct."""
    step = max(1, len(cloud.weights) // _ROUGH_POINTS)
    part, centers = cloud.every(step), np.empty((1, k, len(cloud.points)))
    part.weights[:] *= step
    seed_centers(part, centers, metric, p, _luck(seed, 1, k))
    descend(part, centers, metric, p, 1e-2, 10)
    return _described(part, centers[0], metric, p)[0]


def merging_costs(centers: Floats, sizes: Floats) -> Floats:
    """Return how much joining each two clusters would add to their squared distances (Ward)."""
    room = 1 / np.maximum(sizes, 1e-300)
    costs = ((centers[:, None] - centers) ** 2).sum(axis=2) / (room[:, None] + room)
    np.fill_diagonal(costs, math.inf)
    return costs


def _swapped(
    cloud: Cloud, best: Floats, least: float, metric: Metric, p: float, seed: int
) -> Floats:
    """Move centres from the pairs that are cheapest to join into the costliest clusters."""
    k = best.shape[1]
    count = k // _FEW_CLUSTERS
    for luck in uniform(seed + 1, _SWAPS, 2, k):
        report("Clustering")
        (centers, sizes, totals), labels, costs = _described(cloud, best[0].copy(), metric, p)
        joins = merging_costs(centers, sizes) * (1 + luck[0, :, None] / 2)
        passed = (costs * (totals / (totals.max() or 1))[labels] ** 2).cumsum()
        for target in passed.searchsorted(
            (np.arange(count) + luck[1, :count]) / count * passed[-1]
        ):
            pair = list(divmod(joins.argmin(), k))
            centers[pair] = centers[pair].mean(axis=0), cloud.points[:, target]
            joins[pair] = joins[:, pair] = math.inf
        if (cost := descend(cloud, centers[None], metric, p, 1e-3, 30)[0]) < least:
            best, least = centers[None], cost
        else:
            count = max(1, count // 2)
    return best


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
