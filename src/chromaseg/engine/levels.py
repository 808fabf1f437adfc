"""Stand-ins for a cloud at three levels of detail, on which k-means is quick."""

import math
from typing import NamedTuple

import numpy as np

from chromaseg.engine.lloyd import nearest
from chromaseg.engine.reduce import Cloud, merged, step_for, thinned
from chromaseg.metrics import Metric

# With more features than this, hardly any two points share a cell.
FEW_FEATURES = 12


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
            mean = np.einsum("fn,n->f", *cloud) / total
            cloud = thinned(cloud, nearest(cloud.points, mean[None], metric, p)[1], int(most) // 2)
        levels.insert(0, cloud)
    return Levels(*levels)
