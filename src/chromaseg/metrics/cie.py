"""Costs and centres of the CIE colour differences, on Lab points. The pixel is the reference."""

import math

from chromaseg.jit import Floats, helper, summing
from chromaseg.metrics.centers import dot, total
from chromaseg.metrics.costs import TINY

# K_L, K1 and K2.
_GRAPHIC_ARTS = (1.0, 0.045, 0.015)
_TEXTILES = (2.0, 0.048, 0.014)

Triple = tuple[float, float, float]


@helper
def _cie94(points: Floats, start: int, center: Floats, k: Triple, out: Floats) -> None:
    light, a, b = points[0, start:], points[1, start:], points[2, start:]
    light0, a0, b0 = center[0], center[1], center[2]
    chroma0 = math.sqrt(a0 * a0 + b0 * b0)
    for i in range(len(out)):
        chroma = math.sqrt(a[i] * a[i] + b[i] * b[i])
        dc2 = (chroma - chroma0) ** 2
        dh2 = max((a[i] - a0) ** 2 + (b[i] - b0) ** 2 - dc2, 0.0)
        dl2 = (light[i] - light0) ** 2 / k[0] ** 2
        out[i] = dl2 + dc2 / (1 + k[1] * chroma) ** 2 + dh2 / (1 + k[2] * chroma) ** 2


@summing
def _cie94_center(points: Floats, start: int, w: Floats, center: Floats, k: Triple) -> None:
    a, b = points[1, start:], points[2, start:]
    va = vb = excess = alphas = 0.0
    for i in range(len(w)):
        chroma = math.sqrt(a[i] * a[i] + b[i] * b[i])
        alpha, beta = w[i] / (1 + k[1] * chroma) ** 2, w[i] / (1 + k[2] * chroma) ** 2
        va += beta * a[i]
        vb += beta * b[i]
        excess += (alpha - beta) * chroma
        alphas += alpha
    length = math.sqrt(va * va + vb * vb)
    stretch = max(0.0, (length + excess) / alphas) / (length + TINY)
    center[0], center[1], center[2] = (
        dot(points[0, start:], w) / total(w),
        va * stretch,
        vb * stretch,
    )


@helper
def cie94(points: Floats, start: int, center: Floats, p: float, out: Floats) -> None:
    _cie94(points, start, center, _GRAPHIC_ARTS, out)


@helper
def cie94_center(
    points: Floats, start: int, w: Floats, center: Floats, p: float, work: Floats
) -> None:
    _cie94_center(points, start, w, center, _GRAPHIC_ARTS)


@helper
def textiles(points: Floats, start: int, center: Floats, p: float, out: Floats) -> None:
    _cie94(points, start, center, _TEXTILES, out)


@helper
def textiles_center(
    points: Floats, start: int, w: Floats, center: Floats, p: float, work: Floats
) -> None:
    _cie94_center(points, start, w, center, _TEXTILES)


@helper
def _saturation(chroma: float) -> float:
    return math.sqrt(chroma**7 / (chroma**7 + 25.0**7))


_COS30, _SIN30, _COS6, _SIN6, _COS63, _SIN63 = (
    function(math.radians(angle)) for angle in (30, 6, 63) for function in (math.cos, math.sin)
)


@helper
def _hue_weight(cos: float, sin: float) -> float:
    """Return T from the cosine and sine of the mean hue, by the multiple-angle formulas."""
    cos2, sin2 = cos * cos - sin * sin, 2 * sin * cos
    cos3, sin3 = cos2 * cos - sin2 * sin, sin2 * cos + cos2 * sin
    cos4, sin4 = cos2 * cos2 - sin2 * sin2, 2 * sin2 * cos2
    return (
        1
        - 0.17 * (cos * _COS30 + sin * _SIN30)
        + 0.24 * cos2
        + 0.32 * (cos3 * _COS6 - sin3 * _SIN6)
        - 0.20 * (cos4 * _COS63 + sin4 * _SIN63)
    )


@helper
def _residuals(x: Triple, c: Triple) -> Triple:
    """Return three numbers whose squares add up to ΔE00² (Sharma, Wu and Dalal, 2005)."""
    mean_chroma = (math.sqrt(x[1] ** 2 + x[2] ** 2) + math.sqrt(c[1] ** 2 + c[2] ** 2)) / 2
    stretch = 1.5 - _saturation(mean_chroma) / 2
    a1, b1, a2, b2 = stretch * x[1], x[2], stretch * c[1], c[2]
    chroma1, chroma2 = math.sqrt(a1 * a1 + b1 * b1), math.sqrt(a2 * a2 + b2 * b2)
    mean_chroma = (chroma1 + chroma2) / 2

    # The mean hue is the direction of the sum of the two hue directions, and ΔH′ comes from
    # their difference. Where either chroma is zero, ΔH′ is too, and the mean hue has no effect.
    u1, v1, u2, v2 = a1 * chroma2, b1 * chroma2, a2 * chroma1, b2 * chroma1
    dh = math.sqrt(((u2 - u1) ** 2 + (v2 - v1) ** 2) / (chroma1 * chroma2 + TINY))
    u, v, turn = u1 + u2, v1 + v2, x[1] * c[2] - x[2] * c[1]
    if a1 * a2 + b1 * b2 < 0:
        # Near opposite hues the sum cancels, so turn the difference by a right angle instead.
        if turn == 0:
            turn = 1.0 if b1 > 0 or (b1 == 0 and a1 > 0) else -1.0
        side = math.copysign(1.0, turn)
        u, v = side * (v2 - v1), side * (u1 - u2)
    length = math.sqrt(u * u + v * v) + TINY
    degrees = math.degrees(math.atan2(v, u))
    from_blue = ((degrees + 360 if degrees < 0 else degrees) - 275) / 25
    rotation = -_saturation(mean_chroma) * math.sin(math.pi / 3 * math.exp(-from_blue * from_blue))

    off_grey = ((x[0] + c[0]) / 2 - 50) ** 2
    dl = (c[0] - x[0]) / (1 + 0.015 * off_grey / math.sqrt(20 + off_grey))
    dc = (chroma2 - chroma1) / (1 + 0.045 * mean_chroma)
    dh = math.copysign(dh, turn) / (1 + 0.015 * mean_chroma * _hue_weight(u / length, v / length))
    return dl, dc + rotation * dh, math.sqrt(1 - rotation * rotation) * dh


@helper
def ciede2000(points: Floats, start: int, center: Floats, p: float, out: Floats) -> None:
    light, a, b = points[0, start:], points[1, start:], points[2, start:]
    for i in range(len(out)):
        dl, dc, dh = _residuals((light[i], a[i], b[i]), (center[0], center[1], center[2]))
        out[i] = dl * dl + dc * dc + dh * dh


@summing
def ciede2000_center(
    points: Floats, start: int, w: Floats, center: Floats, p: float, work: Floats
) -> None:
    """One Gauss–Newton step, halved until the cost falls.

    Lightness enters the first residual alone, so its step is found apart from that of a and b.
    """
    delta = 1e-4
    light, a, b = points[0, start:], points[1, start:], points[2, start:]
    light0, a0, b0 = center[0], center[1], center[2]
    current = ll = aa = ab = bb = pull_l = pull_a = pull_b = 0.0
    for i in range(len(w)):
        x = light[i], a[i], b[i]
        dl, dc, dh = _residuals(x, (light0, a0, b0))
        dl_l, dc_a, dh_a = _residuals(x, (light0 + delta, a0 + delta, b0))
        _, dc_b, dh_b = _residuals(x, (light0, a0, b0 + delta))
        dl_l, dc_a, dh_a, dc_b, dh_b = dl_l - dl, dc_a - dc, dh_a - dh, dc_b - dc, dh_b - dh
        current += w[i] * (dl * dl + dc * dc + dh * dh)
        ll += w[i] * dl_l * dl_l
        aa += w[i] * (dc_a * dc_a + dh_a * dh_a)
        ab += w[i] * (dc_a * dc_b + dh_a * dh_b)
        bb += w[i] * (dc_b * dc_b + dh_b * dh_b)
        pull_l -= w[i] * dl_l * dl
        pull_a -= w[i] * (dc_a * dc + dh_a * dh)
        pull_b -= w[i] * (dc_b * dc + dh_b * dh)
    determinant = aa * bb - ab * ab
    trial, out, step = work[0, :3], work[1, : len(w)], delta
    for _ in range(6):
        trial[0] = light0 + step * pull_l / ll
        trial[1] = a0 + step * (bb * pull_a - ab * pull_b) / determinant
        trial[2] = b0 + step * (aa * pull_b - ab * pull_a) / determinant
        ciede2000(points, start, trial, p, out)
        if dot(out, w) < current:
            center[0], center[1], center[2] = trial[0], trial[1], trial[2]
            return
        step /= 2
