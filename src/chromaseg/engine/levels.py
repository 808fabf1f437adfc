"""Stand-ins for a cloud at three levels of detail, on which k-means is quick."""

import math
from typing import NamedTuple

import numpy as np

from chromaseg.engine.chance import uniform
from chromaseg.engine.clustering import described
from chromaseg.engine.reduce import Cloud, draw, merged, step_for
from chromaseg.engine.seeding import seed_centers
from chromaseg.metrics import Metric

# With more features than this, hardly any two points share a cell.
FEW_FEATURES = 12
_SEEDING_POINTS = 500


class Levels(NamedTuple):
    coarse: Cloud
    middle: Cloud
    fine: Cloud


class _Rung(NamedTuple):
    """How to make a level from the next finer one."""

    grids: tuple[float, ...]
    """The grids to merge on in turn, as how many times finer each is than the probe's."""
    detail: float = 0.0
    """A point is merged no further once it outweighs one of this many equal shares."""


def _ladder(k: int, degree: float) -> tuple[int, tuple[_Rung, ...]]:
    """Return the cells of the probe, and the rungs from fine to coarse.

    The lower the power of a distance in the cost, the more of the cost lies in dense colours such
    as glass, and the higher, the more in outlying ones. The detail goes where the cost is.
    """
    if degree < 1.5:
        return 20 + 10 * k, (_Rung((32,)), _Rung((16, 8, 4), 2000), _Rung((4, 2), 400))
    if degree > 2.5:
        return 40 + 16 * k, (_Rung((6,)), _Rung((2.5,)), _Rung((1,)))
    many = max(k, 8)
    return min(20 + 10 * k, 100 + 5 * k), (
        _Rung((max(7, k / 4),)),
        _Rung((2.5,), 200 * many),
        _Rung((2, 1), 40 * many),
    )


def _thinned(cloud: Cloud, k: int, metric: Metric, p: float, count: int) -> Cloud:
    """Draw a smaller cloud with the same expected costs, in which a rare cluster is not lost.

    Such a cluster is either far from k rough centres, or has one of them to itself.
    """
    (points, weights), centers = cloud, np.empty((1, k, len(cloud.points)))
    seed_centers(
        cloud.every(len(weights) // _SEEDING_POINTS + 1), centers, metric, p, uniform(0, 1, k, 3)
    )
    found, labels, costs = described(cloud, centers[0], metric, p)
    shares = weights / weights.sum() + weights / (k * found.sizes[labels])
    chosen, factors = draw(shares + costs / (costs.sum() or 1.0), count)
    return Cloud(points.take(chosen, axis=1), weights[chosen] * factors)


def levels_of(cloud: Cloud, k: int, metric: Metric, p: float, care: int) -> Levels:
    """Merge nearby points into their means, and draw from them where that leaves too many."""
    cells, rungs = _ladder(k, metric.degree(p))
    cells *= care
    if len(cloud.weights) <= 2 * cells:
        return Levels(cloud, cloud, cloud)
    total, levels = cloud.weights.sum(), list[Cloud]()
    step = step_for(cloud, cells, metric.relative) if len(cloud.points) <= FEW_FEATURES else 0
    limits = math.inf, 48 * cells + 800, 12 * cells + 200
    for (grids, detail), most in zip(rungs, limits, strict=True):
        # The probe misses most cells of a long tail. Coarser grids distort those less than a draw.
        for grid in (*grids, grids[-1] / 1.5, grids[-1] / 2.25) if step else ():
            if grid in grids or len(cloud.weights) > most:
                cloud = merged(
                    cloud, step / grid, total / detail if detail else math.inf, metric.relative
                )
        if len(cloud.weights) > most:
            cloud = _thinned(cloud, k, metric, p, int(most) // 2)
        levels.insert(0, cloud)
    return Levels(*levels)
