"""The distance between given pairs of feature vectors."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from chromaseg.jit import Floats, kernel
from chromaseg.lanes import WIDTH, store
from chromaseg.metrics import DEFAULT_P, Cost, checked_p, metric_named, whitening


@cache
def _paired(cost: Cost) -> Callable[[Floats, Floats, float, Floats], None]:
    def paired(points: Floats, others: Floats, p: float, out: Floats) -> None:
        for i in range(0, len(out), WIDTH):
            store(out, i, cost(points, i, others, p))

    return kernel(paired, cost)


def distance(
    x: ArrayLike,
    y: ArrayLike,
    metric: str = "euclidean",
    *,
    p: float = DEFAULT_P,
    covariance: ArrayLike | None = None,
) -> Floats:
    """Return the distance between feature vectors, broadcasting over the leading axes.

    The last axis holds the features: Lab for the CIE differences, where ``x`` is the reference.
    ``p`` is Minkowski's exponent, and ``mahalanobis`` needs the ``covariance`` of the features.

    >>> float(distance([0, 0], [3, 4]))
    5.0
    """
    chosen, p = metric_named(metric), checked_p(p)
    x, y = np.atleast_1d(np.asarray(x, float), np.asarray(y, float))
    if x.shape[-1] != y.shape[-1]:
        raise ValueError(
            f"x has {x.shape[-1]} features and y has {y.shape[-1]}. Give them the same."
        )
    x, y = np.broadcast_arrays(x, y)
    shape, features = x.shape[:-1], x.shape[-1]
    if chosen.needs == "lab" and features != 3:
        raise ValueError(f"{metric} takes Lab colours, which have 3 features, not {features}.")
    if chosen.needs == "non-negative" and ((x < 0).any() or (y < 0).any()):
        raise ValueError(f"{metric} needs features that are not negative. Use another metric.")
    first, second = (chosen.embed(array.reshape(-1, features).T) for array in (x, y))
    if chosen.whitens:
        if covariance is None or np.shape(np.atleast_2d(covariance)) != (features, features):
            raise ValueError(f"{metric} needs covariance=, a {features} × {features} matrix.")
        matrix = whitening(np.atleast_2d(np.asarray(covariance, float)))
        first, second = matrix @ first, matrix @ second
    out = np.empty(first.shape[1])
    _paired(chosen.cost)(np.array(first, order="C"), np.array(second, order="C"), p, out)
    out[np.isnan(first + second).any(axis=0)] = np.nan
    return chosen.distance(out, p).reshape(shape)[()]
