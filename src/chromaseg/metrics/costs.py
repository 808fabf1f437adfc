"""What k-means minimises under each metric, the CIE differences aside.

``cost(points, i, center, p)`` returns `chromaseg.lanes` with the costs of the points from ``i`` on.
Points have shape (features, n). ``center`` is one point, or has that shape too and gives pairs.
"""

from chromaseg.jit import Floats, helper
from chromaseg.lanes import Lanes, feature, full, power

TINY = 1e-300
# Its cube is still above zero.
_SMALL = 1e-90


@helper
def squared_euclidean(points: Floats, i: int, center: Floats, p: float) -> Lanes:
    """Σ(x − c)²"""
    cost = full(0.0)
    for f in range(len(center)):
        difference = feature(points, f, i) - feature(center, f, i)
        cost += difference * difference
    return cost


@helper
def cityblock(points: Floats, i: int, center: Floats, p: float) -> Lanes:
    """Σ|x − c|"""
    cost = full(0.0)
    for f in range(len(center)):
        cost += abs(feature(points, f, i) - feature(center, f, i))
    return cost


@helper
def chebyshev(points: Floats, i: int, center: Floats, p: float) -> Lanes:
    """max|x − c|"""
    cost = full(0.0)
    for f in range(len(center)):
        cost = max(abs(feature(points, f, i) - feature(center, f, i)), cost)
    return cost


@helper
def minkowski(points: Floats, i: int, center: Floats, p: float) -> Lanes:
    """Σ|x − c|^p"""
    cost = full(0.0)
    for f in range(len(center)):
        cost += power(abs(feature(points, f, i) - feature(center, f, i)), p)
    return cost


@helper
def _ratios(points: Floats, i: int, center: Floats, squared: bool) -> Lanes:
    """Σ|x − c| / (x + c), or the same of (x − c)². Three terms share one division, which is slow."""
    cost, above, below = full(0.0), full(0.0), full(1.0)
    for f in range(len(center)):
        x, c = feature(points, f, i), feature(center, f, i)
        term, both = (x - c) * (x - c) if squared else abs(x - c), x + (c + _SMALL)
        above, below = above * both + term * below, below * both
        if f % 3 == 2 or f == len(center) - 1:
            cost, above, below = cost + above / below, full(0.0), full(1.0)
    return cost


@helper
def canberra(points: Floats, i: int, center: Floats, p: float) -> Lanes:
    """Σ|x − c| / (x + c)"""
    return _ratios(points, i, center, False)


@helper
def chi_square(points: Floats, i: int, center: Floats, p: float) -> Lanes:
    """Σ(x − c)² / (x + c)"""
    return _ratios(points, i, center, True)
