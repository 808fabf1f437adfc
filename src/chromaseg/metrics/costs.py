"""What k-means minimises under each metric, the CIE differences aside.

``cost(points, i, center, p)`` returns `chromaseg.lanes` with the costs of the points from ``i`` on.
Points have shape (features, n). ``center`` is one point, or has that shape too and gives pairs.
"""

from chromaseg.jit import Floats, helper
from chromaseg.lanes import Lanes, feature, full

TINY = 1e-300


@helper
def power(x: Lanes, p: float) -> Lanes:
    """Return x**p, by multiplication alone where p is whole."""
    n = int(p)
    result = x ** (p - n) if p > n else full(1.0)
    while n:
        if n & 1:
            result *= x
        x, n = x * x, n >> 1
    return result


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
def canberra_term(x: Lanes, c: Lanes) -> Lanes:
    return abs(x - c) / (x + c + TINY)


@helper
def canberra(points: Floats, i: int, center: Floats, p: float) -> Lanes:
    """Σ|x − c| / (x + c)"""
    cost = full(0.0)
    for f in range(len(center)):
        cost += canberra_term(feature(points, f, i), feature(center, f, i))
    return cost


@helper
def chi_square(points: Floats, i: int, center: Floats, p: float) -> Lanes:
    """Σ(x − c)² / (x + c)"""
    cost = full(0.0)
    for f in range(len(center)):
        x, c = feature(points, f, i), feature(center, f, i)
        cost += (x - c) * (x - c) / (x + c + TINY)
    return cost
