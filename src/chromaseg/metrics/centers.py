"""The centre that lowers each cost, where the mean does not.

``rule(points, span, center, p, slack, work)`` moves ``center`` for the cluster in the columns
``span`` of ``points``, whose last row holds the weights, and never raises its cost. A span is whole
lanes, filled up with points of no weight. A rule may stop once the pulls from the two sides differ by
no more than ``slack`` of their sum. ``work`` has three rows, each at least twice as long as the span
and as the centre.
"""

import math

from chromaseg.jit import Floats, helper, routine
from chromaseg.lanes import (
    WIDTH,
    Lanes,
    feature,
    full,
    highest,
    load,
    lowest,
    power,
    store,
    total,
    where,
)
from chromaseg.metrics import costs
from chromaseg.metrics.costs import TINY


@routine
def _median(x: Floats, w: Floats, span: range, guess: float, slack: float) -> float:
    """Return the weighted median, by closing a bracket on it from a guess."""
    low, high, low_excess, high_excess = -math.inf, math.inf, 0.0, 0.0
    first_cost, turn = math.inf, 0
    while True:
        below = above = weights = distances = full(0.0)
        left, right = full(-math.inf), full(math.inf)
        for i in span:
            value, weight = load(x, i), load(w, i)
            below = where(value < guess, below + weight, below)
            above = where(value > guess, above + weight, above)
            left = where(value < guess, max(left, value), left)
            right = where(value > guess, min(right, value), right)
            weights += weight
            distances += weight * abs(value - guess)
        under, over, half, cost = total(below), total(above), total(weights) / 2, total(distances)
        excess, first_cost = max(under, over) - half, first_cost if turn else cost
        if excess <= 0 or (excess <= slack * half and cost <= first_cost):
            return guess
        if under > over:
            high, high_excess = highest(left), excess
        else:
            low, low_excess = lowest(right), excess
        if low >= high:
            return high
        turn += 1
        if high - low == math.inf:  # A bell curve would have its median this far away.
            guess += math.copysign(0.8 * cost * excess / half / half * turn * turn, over - under)
        else:
            share = 0.5 if turn % 4 == 0 else low_excess / (low_excess + high_excess)
            guess = low + share * (high - low)
        guess = min(max(guess, low), high)


@routine
def cityblock(
    points: Floats, span: range, center: Floats, p: float, slack: float, work: Floats
) -> None:
    """The weighted median of each feature."""
    for f in range(len(center)):
        center[f] = _median(points[f], points[-1], span, center[f], slack)


@routine
def chebyshev(
    points: Floats, span: range, center: Floats, p: float, slack: float, work: Floats
) -> None:
    """One step in all features together, then the minimum along each that is still pulled."""
    features = len(center)
    pulls, trial = work[2, :features], work[2, features : 2 * features]
    _soft_step(points, span, center, slack, pulls, trial)
    for f in range(features):
        if abs(pulls[f]) < slack:
            continue
        place = 0
        for i in span:
            others = full(0.0)
            for g in range(features):
                if g != f:
                    others = max(abs(feature(points, g, i) - center[g]), others)
            x, w = feature(points, f, i), feature(points, features, i)
            for end in x - others, x + others:
                store(work, (0, place), end)
                store(work, (1, place), w)
                place += WIDTH
        center[f] = _median(work[0], work[1], range(0, place, WIDTH), center[f], slack / 2)


@routine
def _soft_step(
    points: Floats, span: range, center: Floats, slack: float, pulls: Floats, trial: Floats
) -> None:
    """Descend a softened maximum. Single features stall where several residuals tie, as in greys."""
    features, weighted, weights = len(center), full(0.0), full(0.0)
    for f in range(features):
        pulls[f] = 0.0
    for i in span:
        distance, w = costs.chebyshev(points, i, center, 0.0), feature(points, features, i)
        weighted, weights = weighted + w * distance, weights + w
        scale, shares = 1 / (distance + TINY), full(TINY)
        for f in range(features):
            shares += _sixteenth_power((feature(points, f, i) - center[f]) * scale)
        w /= shares
        for f in range(features):
            residual = feature(points, f, i) - center[f]
            pulls[f] += total(math.copysign(w * _sixteenth_power(residual * scale), residual))
    current, weight, steepness = total(weighted), total(weights), 0.0
    for f in range(features):
        pulls[f] /= weight
        steepness += pulls[f] * pulls[f]
    step, best = 8 * current / weight, 0.0
    for _ in range(6 if steepness > slack * slack else 0):
        for f in range(features):
            trial[f] = center[f] + step * pulls[f]
        weighted = full(0.0)
        for i in span:
            weighted += feature(points, features, i) * costs.chebyshev(points, i, trial, 0.0)
        if total(weighted) < current:
            current, best = total(weighted), step
        elif best:
            break
        step /= 2.5
    for f in range(features):
        center[f] += best * pulls[f]


@helper
def _sixteenth_power(x: Lanes) -> Lanes:
    x = x * x * (x * x)
    return x * x * (x * x)


@routine
def minkowski(
    points: Floats, span: range, center: Floats, p: float, slack: float, work: Floats
) -> None:
    """Newton's method on each feature, falling back on bisection of a bracket."""
    if p == 1:
        cityblock(points, span, center, p, slack, work)
        return
    for f in range(len(center)):
        least, most = full(math.inf), full(-math.inf)
        for i in span:
            least, most = min(least, feature(points, f, i)), max(most, feature(points, f, i))
        low, high, first_cost = lowest(least), highest(most), math.inf
        c, moved, resolution = min(max(center[f], low), high), math.inf, 1e-12 * (high - low)
        while high - low > resolution:
            slopes = pulls = curvatures = powers = full(0.0)
            for i in span:
                residual = feature(points, f, i) - c
                pull = feature(points, len(center), i) * power(abs(residual), p - 1)
                slopes += math.copysign(pull, residual)
                pulls += pull
                curvatures += pull / (abs(residual) + TINY)
                powers += pull * abs(residual)
            slope, cost = total(slopes), total(powers)
            first_cost = cost if moved == math.inf else first_cost
            if abs(slope) <= (1e-7 + slack * (cost <= first_cost)) * total(pulls):
                break
            low, high = (c, high) if slope > 0 else (low, c)
            step = slope / ((p - 1) * total(curvatures))
            if not low < c + step < high or abs(step) > 0.7 * moved:
                step = (low + high) / 2 - c
            if c + step == c:
                break
            c, moved = c + step, abs(step)
        center[f] = c


@routine
def mean(points: Floats, span: range, f: int) -> float:
    sums = weights = full(0.0)
    for i in span:
        w = feature(points, len(points) - 1, i)
        sums, weights = sums + w * feature(points, f, i), weights + w
    return total(sums) / total(weights)


@routine
def canberra(
    points: Floats, span: range, center: Floats, p: float, slack: float, work: Floats
) -> None:
    """A reweighted median of each feature, or zero if that costs less."""
    for f in range(len(center)):
        c = center[f] if center[f] > 0 else mean(points, span, f)
        before = after = at_zero = full(0.0)
        for i in span:
            x, w = feature(points, f, i), feature(points, len(center), i)
            inverse = 1 / (x + c + TINY)
            store(work, (0, i), w * (x * inverse) * inverse)
            before += w * abs(x - c) * inverse
            at_zero = where(x > 0, at_zero + w, at_zero)
        moved, least = _median(points[f], work[0], span, c, slack), total(before)
        if moved != c:
            for i in span:
                x, w = feature(points, f, i), feature(points, len(center), i)
                after += w * abs(x - moved) / (x + moved + TINY)
            if total(after) < least:
                c, least = moved, total(after)
        center[f] = c if least < total(at_zero) else 0.0


@routine
def chi_square(
    points: Floats, span: range, center: Floats, p: float, slack: float, work: Floats
) -> None:
    """Newton's method on 1 / √(mean (x / (x + c))²) = 2, whose left side is nearly linear in c."""
    for f in range(len(center)):
        c = center[f] if center[f] > 0 else mean(points, span, f)
        for _ in range(200):
            weights = positive = squares = slopes = full(0.0)
            for i in span:
                x, w = feature(points, f, i), feature(points, len(center), i)
                inverse = 1 / (x + c + TINY)
                square = w * (x * inverse) * (x * inverse)
                weights, positive = weights + w, where(x > 0, positive + w, positive)
                squares, slopes = squares + square, slopes + square * inverse
            if 4 * total(positive) <= total(weights):
                c = 0.0
                break
            factor = 2 * math.sqrt(total(squares) / total(weights))
            c = max(c + (factor - 1) * total(squares) / total(slopes), c * factor / 4)
            if abs(factor - 1) < 1e-4 + slack / 4:
                break
        center[f] = c
