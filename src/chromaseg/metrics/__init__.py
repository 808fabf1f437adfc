"""The distance metrics. To add one, write its cost and centre rule, and list it in the table."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from chromaseg.jit import Floats, kernel
from chromaseg.lanes import WIDTH, Lanes, full, load, store, where
from chromaseg.metrics import centers, cie, costs

type Cost = Callable[[Floats, int, Floats, float], Lanes]
type CenterRule = Callable[[Floats, range, Floats, float, float, Floats], None]

DEFAULT_P = 5.0
MAX_P = 16.0


def _unchanged(points: Floats) -> Floats:
    return points


@kernel
def _normalize(points: Floats) -> None:
    features = len(points)
    for i in range(0, points.shape[1], WIDTH):
        squares = full(0.0)
        for f in range(features):
            squares += load(points, (f, i)) * load(points, (f, i))
        scale = 1 / math.sqrt(squares)
        for f in range(features):
            store(
                points,
                (f, i),
                where(squares == 0, 1 / math.sqrt(features), load(points, (f, i)) * scale),
            )


def _unit_vectors(points: Floats) -> Floats:
    """Scale each point to length 1. A zero vector points along the grey axis."""
    _normalize(units := np.array(points, float, order="C"))
    return units


@dataclass(frozen=True)
class Metric:
    """A distance, with the cost that k-means minimises for it and the centre that does so."""

    name: str
    summary: str
    cost: Cost = costs.squared_euclidean
    center: CenterRule | None = None
    """None for the mean."""
    distance: Callable[[Floats, float], Floats] = lambda cost, p: np.sqrt(cost)
    """The distance that goes with a cost."""
    needs: Literal["non-negative", "lab"] | None = None
    embed: Callable[[Floats], Floats] = _unchanged
    """Maps features of shape (features, n) to the points that ``cost`` takes."""
    restore: Callable[[Floats], Floats] = _unchanged
    whitens: bool = False
    on_sphere: bool = False
    """Whether means must be embedded again to be centres."""
    degree: Callable[[float], float] = lambda p: 2
    """The power of a small difference that the cost grows with."""
    relative: bool = False
    """Whether the cost rests on ratios, so that small values must be told apart more finely."""


def _the_cost(cost: Floats, p: float) -> Floats:
    return cost


METRICS = {
    metric.name: metric
    for metric in (
        Metric("euclidean", "Straight-line distance. The fastest, and the one to try first."),
        Metric(
            "cityblock",
            "Sum of the differences. Its median centres resist outliers, but may miss a rare colour.",
            costs.cityblock,
            centers.cityblock,
            _the_cost,
            degree=lambda p: 1,
        ),
        Metric(
            "chebyshev",
            "The largest difference in any one feature. It may miss a rare colour.",
            costs.chebyshev,
            centers.chebyshev,
            _the_cost,
            degree=lambda p: 1,
        ),
        Metric(
            "minkowski",
            "Differences raised to the power p. A high p gives outlying colours more weight.",
            costs.minkowski,
            centers.minkowski,
            lambda cost, p: cost ** (1 / p),
            degree=lambda p: p,
        ),
        Metric(
            "canberra",
            "Differences relative to the values: sensitive in dark areas. It may miss a rare colour.",
            costs.canberra,
            centers.canberra,
            _the_cost,
            "non-negative",
            degree=lambda p: 1,
            relative=True,
        ),
        Metric(
            "chi-square",
            "Squared differences relative to the values: separates dark shades. Much like euclidean.",
            costs.chi_square,
            centers.chi_square,
            needs="non-negative",
        ),
        Metric(
            "squared-chord",
            "Euclidean on square roots: separates dark shades. Much like euclidean.",
            distance=_the_cost,
            needs="non-negative",
            embed=np.sqrt,
            restore=np.square,
        ),
        Metric(
            "cosine",
            "The angle between colours: ignores brightness.",
            distance=lambda cost, p: cost / 2,
            embed=_unit_vectors,
            on_sphere=True,
        ),
        Metric(
            "mahalanobis",
            "Faint colour counts as much as brightness. Try it with lab on photographs and small lesions.",
            whitens=True,
        ),
        Metric(
            "cie94",
            "Perceived colour difference of 1994, with graphic arts weights.",
            cie.cie94,
            cie.cie94_center,
            needs="lab",
        ),
        Metric(
            "cie94-textiles",
            "CIE94 with half the weight on lightness.",
            cie.textiles,
            cie.textiles_center,
            needs="lab",
        ),
        Metric(
            "ciede2000",
            "Perceived colour difference of 2000. The slowest, and seldom better than euclidean in lab.",
            cie.ciede2000,
            cie.ciede2000_center,
            needs="lab",
        ),
    )
}


def metric_named(name: str) -> Metric:
    """Look a metric up, or say which there are."""
    if not isinstance(name, str) or name not in METRICS:
        raise ValueError(f"Unknown metric {name!r}. Choose from: {', '.join(METRICS)}.")
    return METRICS[name]


def checked_p(p: float) -> float:
    """Return Minkowski's exponent, or refuse it."""
    if not isinstance(p, int | float | np.number) or not 1 <= p <= MAX_P:
        raise ValueError(f"p must be a number from 1 to {MAX_P:g}, not {p!r}.")
    return float(p)


def whitening(covariance: Floats) -> Floats:
    """Return the matrix that makes Mahalanobis distance Euclidean, without null directions."""
    # On the correlation matrix, so that a feature in small units is not taken for a null one.
    spread = np.sqrt(np.diag(covariance))
    spread = np.where(spread > 1e-9 * spread.max(), spread, np.inf)
    variances, axes = np.linalg.eigh(covariance / np.outer(spread, spread))
    kept = variances > 1e-10 * variances.max()
    if not kept.any():
        return np.eye(len(covariance))
    return (axes[:, kept] / np.sqrt(variances[kept])).T / spread
