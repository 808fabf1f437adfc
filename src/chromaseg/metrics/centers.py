"""The centre that lowers each cost, where the mean does not.

``rule(points, start, w, center, p, work)`` moves ``center`` for the cluster whose ``len(w)`` points
begin at ``start``, and never raises its cost. ``work`` has four rows of scratch space, each longer
than twice the cluster and than the number of features.
"""

import math

from chromaseg.jit import Floats, helper, summing
from chromaseg.metrics import costs
from chromaseg.metrics.costs import TINY, canberra_term, power

_BINS = 24


@summing
def dot(x: Floats, w: Floats) -> float:
    total = 0.0
    for i in range(len(w)):
        total += w[i] * x[i]
    return total


@summing
def total(w: Floats) -> float:
    result = 0.0
    for i in range(len(w)):
        result += w[i]
    return result


@helper
def _ends(x: Floats, n: int) -> tuple[float, float]:
    low = high = x[0]
    for i in range(n):
        low, high = min(low, x[i]), max(high, x[i])
    return low, high


@summing
def _median(work: Floats, n: int) -> float:
    """Return the median of ``work[0, :n]`` under the weights ``work[1, :n]``, destroying both."""
    x, w, bins = work[0], work[1], work[2]
    wanted = total(w[:n]) / 2
    while True:
        low, high = _ends(x, n)
        if high - low < TINY:
            return low
        scale = (_BINS - 0.5) / (high - low)
        costs.clear(bins[:_BINS])
        for i in range(n):
            bins[int((x[i] - low) * scale)] += w[i]
        chosen = 0
        while chosen < _BINS - 1 and (bins[chosen] < wanted or bins[chosen] == 0):
            wanted -= bins[chosen]
            chosen += 1
        kept = 0
        for i in range(n):
            value = x[i]
            x[kept], w[kept] = value, w[i]
            kept += int((value - low) * scale) == chosen
        n = kept


@summing
def cityblock(
    points: Floats, start: int, w: Floats, center: Floats, p: float, work: Floats
) -> None:
    """The weighted median of each feature."""
    for f in range(len(center)):
        x = points[f, start:]
        for i in range(len(w)):
            work[0, i], work[1, i] = x[i], w[i]
        center[f] = _median(work, len(w))


@summing
def chebyshev(
    points: Floats, start: int, w: Floats, center: Floats, p: float, work: Floats
) -> None:
    """The exact minimum along each feature in turn, then one step in all of them together."""
    n = len(w)
    others = work[3, :n]
    for f in range(len(center)):
        costs.clear(others)
        for g in range(len(center)):
            x, c = points[g, start:], center[g]
            for i in range(n if g != f else 0):
                others[i] = max(abs(x[i] - c), others[i])
        x, upper, upper_weights = points[f, start:], work[0, n:], work[1, n:]
        for i in range(n):
            work[0, i], work[1, i] = x[i] - others[i], w[i]
        for i in range(n):
            upper[i], upper_weights[i] = x[i] + others[i], w[i]
        center[f] = _median(work, 2 * n)
    _chebyshev_joint_step(points, start, w, center, work)


@summing
def _chebyshev_joint_step(
    points: Floats, start: int, w: Floats, center: Floats, work: Floats
) -> None:
    """Descend a softened maximum. Single features stall where several residuals tie, as in greys."""
    n, features = len(w), len(center)
    distances, shares, direction, trial = work[0, :n], work[1, :n], work[2], work[3, :features]
    costs.chebyshev(points, start, center, 0.0, distances)
    current = dot(distances, w)
    costs.clear(shares)
    for f in range(features):
        x, c = points[f, start:], center[f]
        for i in range(n):
            shares[i] += power(abs(x[i] - c) / (distances[i] + TINY), 16.0)
    largest = TINY
    for f in range(features):
        x, c, pull = points[f, start:], center[f], 0.0
        for i in range(n):
            share = power(abs(x[i] - c) / (distances[i] + TINY), 16.0) / (shares[i] + TINY)
            pull += w[i] * math.copysign(share, x[i] - c)
        direction[f] = pull
        largest = max(largest, abs(pull))
    step = 2 * current / total(w) / largest
    best = 0.0
    for _ in range(8):
        for f in range(features):
            trial[f] = center[f] + step * direction[f]
        costs.chebyshev(points, start, trial, 0.0, distances)
        cost = dot(distances, w)
        if cost < current:
            current, best = cost, step
        elif best:
            break
        step /= 2.5
    for f in range(features):
        center[f] += best * direction[f]


@summing
def minkowski(
    points: Floats, start: int, w: Floats, center: Floats, p: float, work: Floats
) -> None:
    """Newton's method on each feature, falling back on bisection of a bracket."""
    if p == 1:
        cityblock(points, start, w, center, p, work)
        return
    for f in range(len(center)):
        x = points[f, start:]
        low, high = _ends(x, len(w))
        c, moved, tolerance = min(max(center[f], low), high), math.inf, 1e-12 * (high - low)
        while high - low > tolerance:
            slope = size = curvature = 0.0
            for i in range(len(w)):
                residual = abs(x[i] - c)
                pull = w[i] * power(residual, p - 1)
                slope += math.copysign(pull, x[i] - c)
                size += pull
                curvature += pull / (residual + TINY)
            if abs(slope) <= 1e-7 * size:
                break
            low, high = (c, high) if slope > 0 else (low, c)
            step = slope / ((p - 1) * curvature)
            if not low < c + step < high or abs(step) > 0.7 * moved:
                step = (low + high) / 2 - c
            if c + step == c:
                break
            c, moved = c + step, abs(step)
        center[f] = c


@summing
def _canberra_cost(x: Floats, w: Floats, c: float) -> float:
    cost = 0.0
    for i in range(len(w)):
        cost += w[i] * canberra_term(x[i], c)
    return cost


@summing
def canberra(points: Floats, start: int, w: Floats, center: Floats, p: float, work: Floats) -> None:
    """A reweighted median of each feature, or zero if that costs less."""
    for f in range(len(center)):
        x = points[f, start:]
        c = center[f] if center[f] > 0 else dot(x, w) / total(w)
        for i in range(len(w)):
            work[0, i], work[1, i] = x[i], w[i] * x[i] / ((x[i] + c) * (x[i] + c) + TINY)
        least = _canberra_cost(x, w, center[f])
        for candidate in (_median(work, len(w)), 0.0):
            cost = _canberra_cost(x, w, candidate)
            if cost < least:
                center[f], least = candidate, cost


@summing
def chi_square(
    points: Floats, start: int, w: Floats, center: Floats, p: float, work: Floats
) -> None:
    """The fixed point of c ← 2c·√(mean (x / (x + c))²), which is approached from one side."""
    weight = total(w)
    for f in range(len(center)):
        x, positive = points[f, start:], 0.0
        for i in range(len(w)):
            positive += w[i] * (x[i] > 0)
        if 4 * positive <= weight:
            center[f] = 0.0
            continue
        c = center[f] if center[f] > 0 else dot(x, w) / weight
        for _ in range(200):
            squares = 0.0
            for i in range(len(w)):
                share = x[i] / (x[i] + c)
                squares += w[i] * share * share
            factor = 2 * math.sqrt(squares / weight)
            c *= factor
            if abs(factor - 1) < 1e-4:
                break
        center[f] = c
