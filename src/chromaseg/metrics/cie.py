"""Costs and centres of the CIE colour differences, on Lab points. The pixel is the reference."""

import math

from chromaseg.jit import Floats, helper, routine
from chromaseg.lanes import Lanes, Triple, atan2, exp, feature, full, power, sin, total, where
from chromaseg.metrics.centers import mean
from chromaseg.metrics.costs import TINY

# K_L, K1 and K2.
_GRAPHIC_ARTS = (1.0, 0.045, 0.015)
_TEXTILES = (2.0, 0.048, 0.014)


@helper
def _lab(points: Floats, i: int) -> Triple:
    return feature(points, 0, i), feature(points, 1, i), feature(points, 2, i)


@helper
def _cie94(points: Floats, i: int, center: Floats, k: Triple) -> Lanes:
    (light, a, b), (light0, a0, b0) = _lab(points, i), _lab(center, i)
    chroma = math.sqrt(a * a + b * b)
    dl, da, db = (light - light0) * (1 / k[0]), a - a0, b - b0
    dc = chroma - math.sqrt(a0 * a0 + b0 * b0)
    dh2 = max(da * da + db * db - dc * dc, 0.0)
    sc, sh = 1 + k[1] * chroma, 1 + k[2] * chroma
    return dl * dl + (dc * dc * sh * sh + dh2 * sc * sc) / (sc * sc * sh * sh)


@routine
def _cie94_center(points: Floats, span: range, center: Floats, k: Triple) -> None:
    along_a = along_b = excess = alphas = full(0.0)
    for i in span:
        (_, a, b), w = _lab(points, i), feature(points, 3, i)
        chroma = math.sqrt(a * a + b * b)
        sc, sh = 1 + k[1] * chroma, 1 + k[2] * chroma
        alpha, beta = w / (sc * sc), w / (sh * sh)
        along_a += beta * a
        along_b += beta * b
        excess += (alpha - beta) * chroma
        alphas += alpha
    va, vb = total(along_a), total(along_b)
    length = math.sqrt(va * va + vb * vb)
    stretch = max(0.0, (length + total(excess)) / total(alphas)) / (length + TINY)
    center[0], center[1], center[2] = mean(points, span, 0), va * stretch, vb * stretch


@helper
def cie94(points: Floats, i: int, center: Floats, p: float) -> Lanes:
    return _cie94(points, i, center, _GRAPHIC_ARTS)


@helper
def cie94_center(
    points: Floats, span: range, center: Floats, p: float, slack: float, work: Floats
) -> None:
    _cie94_center(points, span, center, _GRAPHIC_ARTS)


@helper
def textiles(points: Floats, i: int, center: Floats, p: float) -> Lanes:
    return _cie94(points, i, center, _TEXTILES)


@helper
def textiles_center(
    points: Floats, span: range, center: Floats, p: float, slack: float, work: Floats
) -> None:
    _cie94_center(points, span, center, _TEXTILES)


@helper
def _saturation(chroma: Lanes) -> Lanes:
    seventh = power(chroma, 7.0)
    return math.sqrt(seventh / (seventh + 25.0**7))


_COS30, _SIN30, _COS6, _SIN6, _COS63, _SIN63 = (
    function(math.radians(angle)) for angle in (30, 6, 63) for function in (math.cos, math.sin)
)


@helper
def _hue_weight(cos1: Lanes, sin1: Lanes) -> Lanes:
    """Return T from the cosine and sine of the mean hue, by the multiple-angle formulas."""
    cos2, sin2 = cos1 * cos1 - sin1 * sin1, 2 * sin1 * cos1
    cos3, sin3 = cos2 * cos1 - sin2 * sin1, sin2 * cos1 + cos2 * sin1
    cos4, sin4 = cos2 * cos2 - sin2 * sin2, 2 * sin2 * cos2
    return (
        1
        - 0.17 * (cos1 * _COS30 + sin1 * _SIN30)
        + 0.24 * cos2
        + 0.32 * (cos3 * _COS6 - sin3 * _SIN6)
        - 0.20 * (cos4 * _COS63 + sin4 * _SIN63)
    )


@routine
def _residuals(x: Triple, c: Triple) -> Triple:
    """Return three numbers whose squares add up to ΔE00² (Sharma, Wu and Dalal, 2005)."""
    chromas = math.sqrt(x[1] * x[1] + x[2] * x[2]) + math.sqrt(c[1] * c[1] + c[2] * c[2])
    stretch = 1.5 - _saturation(chromas / 2) / 2
    a1, b1, a2, b2 = stretch * x[1], x[2], stretch * c[1], c[2]
    chroma1, chroma2 = math.sqrt(a1 * a1 + b1 * b1), math.sqrt(a2 * a2 + b2 * b2)
    mean_chroma = (chroma1 + chroma2) / 2

    # The mean hue is the direction of the sum of the two hue directions, and ΔH′ comes from
    # their difference. Where either chroma is zero, ΔH′ is too, and the mean hue has no effect.
    u1, v1, u2, v2 = a1 * chroma2, b1 * chroma2, a2 * chroma1, b2 * chroma1
    du, dv = u2 - u1, v2 - v1
    dh = math.sqrt((du * du + dv * dv) / (chroma1 * chroma2 + TINY))
    # Compared, not subtracted: a fused difference of exactly opposite hues would not be zero.
    left, right, upper = x[1] * c[2], x[2] * c[1], (b1 > 0) | (b1 == 0) & (a1 > 0)
    side = where((left > right) | (left == right) & upper, full(1.0), -1.0)
    # Near opposite hues the sum cancels, so turn the difference by a right angle instead.
    opposed = a1 * a2 + b1 * b2 < 0
    u, v = where(opposed, side * dv, u1 + u2), where(opposed, side * (u1 - u2), v1 + v2)
    length = math.sqrt(u * u + v * v) + TINY
    degrees = atan2(v, u) * (180 / math.pi)
    from_blue = (where(degrees < 0, degrees + 360, degrees) - 275) / 25
    twist = sin(-math.pi / 3 * exp(-1 * from_blue * from_blue))
    rotation = _saturation(mean_chroma) * twist

    off_grey = (x[0] + c[0]) / 2 - 50
    off_grey *= off_grey
    dl = (c[0] - x[0]) / (1 + 0.015 * off_grey / math.sqrt(20 + off_grey))
    dc = (chroma2 - chroma1) / (1 + 0.045 * mean_chroma)
    dh = side * dh / (1 + 0.015 * mean_chroma * _hue_weight(u / length, v / length))
    return dl, dc + rotation * dh, math.sqrt(1 - rotation * rotation) * dh


@helper
def ciede2000(points: Floats, i: int, center: Floats, p: float) -> Lanes:
    dl, dc, dh = _residuals(_lab(points, i), _lab(center, i))
    return dl * dl + dc * dc + dh * dh


@routine
def ciede2000_center(
    points: Floats, span: range, center: Floats, p: float, slack: float, work: Floats
) -> None:
    """One Gauss–Newton step, halved until the cost falls.

    Lightness enters the first residual alone, so its step is found apart from that of a and b.
    """
    delta = 1e-4
    light0, a0, b0 = center[0], center[1], center[2]
    current = ll = aa = ab = bb = pull_l = pull_a = pull_b = 0.0
    for i in span:
        x, w = _lab(points, i), feature(points, 3, i)
        dl, dc, dh = _residuals(x, (light0, a0, b0))
        dl_l, dc_a, dh_a = _residuals(x, (light0 + delta, a0 + delta, b0))
        _, dc_b, dh_b = _residuals(x, (light0, a0, b0 + delta))
        dl_l, dc_a, dh_a, dc_b, dh_b = dl_l - dl, dc_a - dc, dh_a - dh, dc_b - dc, dh_b - dh
        current += total(w * (dl * dl + dc * dc + dh * dh))
        ll += total(w * dl_l * dl_l)
        aa += total(w * (dc_a * dc_a + dh_a * dh_a))
        ab += total(w * (dc_a * dc_b + dh_a * dh_b))
        bb += total(w * (dc_b * dc_b + dh_b * dh_b))
        pull_l -= total(w * dl_l * dl)
        pull_a -= total(w * (dc_a * dc + dh_a * dh))
        pull_b -= total(w * (dc_b * dc + dh_b * dh))
    determinant = aa * bb - ab * ab
    trial, step = work[0, :3], delta
    for _ in range(6):
        trial[0] = light0 + step * pull_l / ll
        trial[1] = a0 + step * (bb * pull_a - ab * pull_b) / determinant
        trial[2] = b0 + step * (aa * pull_b - ab * pull_a) / determinant
        reached = 0.0
        for i in span:
            reached += total(feature(points, 3, i) * ciede2000(points, i, trial, p))
        if reached < current:
            center[0], center[1], center[2] = trial[0], trial[1], trial[2]
            return
        step /= 2
