"""What k-means minimises under each metric, the CIE differences aside.

``cost(points, start, center, p, out)`` fills ``out`` for the points from ``start`` on. Points have
shape (features, n), and the loop over them is innermost, so that it vectorises.
"""

from chromaseg.jit import Floats, helper

TINY = 1e-300


@helper
def clear(out: Floats) -> None:
    for i in range(len(out)):
        out[i] = 0.0


@helper
def power(x: float, p: float) -> float:
    """Return x**p for p below 32, by multiplication alone where p is whole."""
    n = int(p)
    result = x ** (p - n) if p > n else 1.0
    for bit in range(5):
        result *= x if n >> bit & 1 else 1.0
        x *= x
    return result


@helper
def squared_euclidean(points: Floats, start: int, center: Floats, p: float, out: Floats) -> None:
    """Σ(x − c)²"""
    # Three features at a time, which for colours is a single pass. Missing ones get no weight.
    last = len(center) - 1
    for f in range(0, last + 1, 3):
        g, h = min(f + 1, last), min(f + 2, last)
        x, y, z = points[f, start:], points[g, start:], points[h, start:]
        cx, cy, cz, wy, wz = center[f], center[g], center[h], float(g - f), float(h - g)
        for i in range(len(out)):
            dx, dy, dz = x[i] - cx, wy * (y[i] - cy), wz * (z[i] - cz)
            out[i] = (out[i] if f else 0.0) + dx * dx + dy * dy + dz * dz


@helper
def cityblock(points: Floats, start: int, center: Floats, p: float, out: Floats) -> None:
    """Σ|x − c|"""
    clear(out)
    for f in range(len(center)):
        x, c = points[f, start:], center[f]
        for i in range(len(out)):
            out[i] += abs(x[i] - c)


@helper
def chebyshev(points: Floats, start: int, center: Floats, p: float, out: Floats) -> None:
    """max|x − c|"""
    clear(out)
    for f in range(len(center)):
        x, c = points[f, start:], center[f]
        for i in range(len(out)):
            out[i] = max(abs(x[i] - c), out[i])


@helper
def minkowski(points: Floats, start: int, center: Floats, p: float, out: Floats) -> None:
    """Σ|x − c|^p"""
    clear(out)
    for f in range(len(center)):
        x, c = points[f, start:], center[f]
        for i in range(len(out)):
            out[i] += power(abs(x[i] - c), p)


@helper
def canberra_term(x: float, c: float) -> float:
    return abs(x - c) / (x + c + TINY)


@helper
def canberra(points: Floats, start: int, center: Floats, p: float, out: Floats) -> None:
    """Σ|x − c| / (x + c)"""
    clear(out)
    for f in range(len(center)):
        x, c = points[f, start:], center[f]
        for i in range(len(out)):
            out[i] += canberra_term(x[i], c)


@helper
def chi_square(points: Floats, start: int, center: Floats, p: float, out: Floats) -> None:
    """Σ(x − c)² / (x + c)"""
    clear(out)
    for f in range(len(center)):
        x, c = points[f, start:], center[f]
        for i in range(len(out)):
            out[i] += (x[i] - c) * (x[i] - c) / (x[i] + c + TINY)
