"""Weighted points to centres: many starts on few points, then the best of them on more."""

import math
from typing import NamedTuple

import numpy as np

from chromaseg.engine.chance import uniform
from chromaseg.engine.clustering import Clustering, described
from chromaseg.engine.levels import FEW_FEATURES, levels_of
from chromaseg.engine.lloyd import MANY_MEANS, descend, nearest
from chromaseg.engine.reduce import Cloud
from chromaseg.engine.relocating import NO_SWAPS, all_in_use, swapped, with_farthest
from chromaseg.engine.seeding import seed_centers
from chromaseg.jit import Floats
from chromaseg.metrics import Metric
from chromaseg.parallel import map_threads
from chromaseg.pixels import jobs
from chromaseg.progress import report

# Up to this many points, the centres are converged on the points themselves.
_EXACT = 10_000
# Starts share a job until one round of it measures about this many differences.
_JOB_WORK = 300_000
_ROUGH_POINTS = 1000


class _Effort(NamedTuple):
    starts: int
    finalists: int
    detail: int
    tolerances: tuple[float, float, float]
    """On the coarse, middle and fine level."""


def _effort(k: int, features: int, by_means: bool, careful: bool) -> _Effort:
    """Search most where it is cheap: for means, in few features and with few clusters."""
    quick = by_means or features <= 3
    starts, finalists, detail = 2 * k + (4 if quick else 2), k, 1
    if careful and quick and k <= 8 and features <= FEW_FEATURES:
        starts, finalists, detail = (3 * starts, k + 2, 2) if by_means else (2 * starts, k, 2)
    tolerances = (2e-3, 3e-4, 2e-4) if by_means else (1e-2, 1e-3, 1e-3)
    return _Effort(
        max(2, min(starts, 360 // k)), max(1, min(finalists, 128 // k)), detail, tolerances
    )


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


def _grouped(cloud: Cloud, centers: Floats, metric: Metric, p: float) -> Cloud:
    """Put the points of each cluster together, so that a run of them can skip the same centres."""
    order = nearest(cloud.points, centers, metric, p)[0].argsort(kind="stable")
    return Cloud(cloud.points.take(order, axis=1), cloud.weights[order])


def cluster(
    cloud: Cloud,
    k: int,
    metric: Metric,
    p: float,
    seed: int,
    starts: int | None = None,
    careful: bool = False,
    rival: Floats | None = None,
) -> Clustering:
    """Return up to ``k`` distinct centres: fewer only if the cloud has fewer distinct points.

    ``careful`` asks for more starts, compared in more detail. ``rival`` is a further start.
    """
    by_means, features = metric.center is None, len(cloud.points)
    effort = _effort(k, features, by_means, careful)
    coarse, middle, fine = levels_of(cloud, k, metric, p, effort.detail)
    starts, (rough, closer, final) = starts or effort.starts, effort.tolerances
    luck, centers = _luck(seed, starts, k), np.empty((starts, k, features))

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
    doubt = max(2, metric.degree(p)) / 100
    centers = _best(centers, improve(coarse, rough, 30, seeding=True), effort.finalists, 3 * doubt)
    # In many features most of the cost is noise, so that the seeding seldom draws a rare cluster.
    if features > 4 and min(starts, k) > 1:
        centers = np.concatenate([centers, with_farthest(middle, centers[0], metric, p)[None]])
    if rival is not None and len(rival) == k:
        centers = np.concatenate([centers, rival[None]])
    if by_means and k >= MANY_MEANS:
        middle, fine = (_grouped(level, centers[0], metric, p) for level in (middle, fine))
    costs = improve(middle, closer, 30)
    centers = _best(centers, costs, 2, doubt / 3)
    if k > NO_SWAPS and starts > 1:
        centers = swapped(middle, centers[:1], min(costs), metric, p, seed)
    elif len(centers) > 1:
        centers = _best(centers, improve(fine, 1e-3, 2), 1, 0)
    if len(cloud.weights) <= _EXACT:
        middle = fine = cloud
        improve(cloud, 5e-6 if by_means else 2e-4, 100)
        improve(cloud, 0.0 if by_means else 1e-6, 300)
    else:
        improve(fine, final, 100)
    found = described(middle, centers[0], metric, p)[0]
    # Twins can only be among clusters that cost next to nothing.
    if (found.costs > 1e-16 * found.sizes).all():
        return found
    return all_in_use(fine, centers[0], metric, p)


def cluster_roughly(cloud: Cloud, k: int, metric: Metric, p: float, seed: int) -> Clustering:
    """Return one start on a small part of the cloud. Its centres need not be distinct."""
    step = max(1, len(cloud.weights) // _ROUGH_POINTS)
    part, centers = cloud.every(step), np.empty((1, k, len(cloud.points)))
    part.weights[:] *= step
    seed_centers(part, centers, metric, p, _luck(seed, 1, k))
    descend(part, centers, metric, p, 1e-2, 10)
    return described(part, centers[0], metric, p)[0]
