"""Moving centres to where Lloyd's iteration would never take them."""

import math

import numpy as np

from chromaseg.engine.chance import uniform
from chromaseg.engine.clustering import Clustering, described, merging_costs
from chromaseg.engine.lloyd import descend, nearest
from chromaseg.engine.reduce import Cloud
from chromaseg.jit import Floats
from chromaseg.metrics import Metric
from chromaseg.progress import report

# Above this many clusters, every start is unlucky somewhere, and swaps do more than further starts.
FEW_CLUSTERS = 16
# Up to this many, the starts are enough.
NO_SWAPS = 8
_FAR_POINTS, _FAR_MOVES = 4, 8


def swapped(
    cloud: Cloud, best: Floats, least: float, metric: Metric, p: float, seed: int
) -> Floats:
    """Move centres from the pairs that are cheapest to join into the costliest clusters."""
    k = best.shape[1]
    count, found = max(1, k // 12), None
    for luck in uniform(seed + 1, 10 if k > FEW_CLUSTERS else 3, 2, k):
        report("Clustering")
        found = found or described(cloud, best[0], metric, p)
        (_, sizes, totals, _), labels, costs = found
        centers = best[0].copy()
        joins = merging_costs(centers, sizes) * (1 + luck[0, :, None] / 2)
        passed = (costs * (totals / (totals.max() or 1))[labels] ** 2).cumsum()
        marks = (np.arange(count) + luck[1, :count]) / count * passed[-1]
        for target in passed.searchsorted(marks):
            pair = list(divmod(joins.argmin(), k))
            centers[pair] = centers[pair].mean(axis=0), cloud.points[:, target]
            joins[pair] = joins[:, pair] = math.inf
        if (cost := descend(cloud, centers[None], metric, p, 1e-3, 30)[0]) < least:
            best, least, found = centers[None], cost, None
        else:
            count = max(1, count // 2)
    return best


def _most_wanted(cloud: Cloud, costs: Floats, metric: Metric, p: float) -> Floats:
    """Return the one among a few far-flung points on which a centre would save the most.

    The farthest of all may be a hot pixel, and worth less than a small cluster.
    """
    away, gains = costs / cloud.weights, {}
    for _ in range(_FAR_POINTS):
        point = int(away.argmax())
        own = nearest(cloud.points, cloud.points[None, :, point].copy(), metric, p)[1]
        gains[point] = np.maximum(costs - own * cloud.weights, 0).sum()
        away = np.minimum(away, own)
    return cloud.points[:, max(gains, key=gains.__getitem__)]


def with_farthest(cloud: Cloud, centers: Floats, metric: Metric, p: float) -> Floats:
    """Join the two clusters for which that is cheapest, and put the free centre on a far point.

    This goes on for as long as it lowers the cost.
    """
    first = centers
    for _ in range(min(len(centers), _FAR_MOVES)):
        (_, sizes, *_), _, costs = described(cloud, centers, metric, p)
        pair = list(divmod(merging_costs(centers, sizes).argmin(), len(centers)))
        moved = centers.copy()
        moved[pair] = centers[pair].mean(axis=0), _most_wanted(cloud, costs, metric, p)
        if descend(cloud, moved[None], metric, p, 1e-3, 3)[0] > 0.999 * costs.sum():
            return moved if centers is first else centers
        centers = moved
    return centers


def all_in_use(cloud: Cloud, centers: Floats, metric: Metric, p: float) -> Clustering:
    """Move centres without points to the costliest point, and drop those that cannot be helped."""
    # Centres closer than this differ by rounding alone, as greys do in direction.
    resolution = 1e-10 * (1 + np.abs(centers).max())
    for tries_left in range(len(centers), -1, -1):
        report("Clustering")
        found, labels, costs = described(cloud, centers, metric, p)
        used = found.sizes > 0
        for j in np.flatnonzero(used):
            twins = np.abs(centers[:j] - centers[j]).max(axis=1) <= resolution
            used[j] = not (used[:j] & twins).any()
        worst, its_center = cloud.points[:, costs.argmax()], centers[labels[costs.argmax()]]
        if used.all() or not tries_left or np.abs(worst - its_center).max() <= resolution:
            break
        centers[used.argmin()] = worst
        descend(cloud, centers[None], metric, p, 2e-4, 50)
    return described(cloud, centers[used], metric, p)[0]
