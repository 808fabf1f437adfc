"""Colour to features. To add a representation, write its formula and list it in the table.

A formula takes `chromaseg.lanes` of red, green and blue on 0-1, and the turn of the hue.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chromaseg.jit import Floats, helper, kernel
from chromaseg.lanes import (
    WIDTH,
    Lanes,
    Triple,
    atan2,
    cube_root,
    inverse_fifth_root,
    load,
    log,
    sin,
    store,
    where,
)

type Planes = NDArray[np.floating[Any]]
"""Channels or features, with shape (channels, n)."""

type _Formula = Callable[[Lanes, Lanes, Lanes, float], tuple[Lanes, ...]]

OD_FLOOR = 0.5 / 255

_XYZ_FROM_RGB = (
    (0.412453, 0.357580, 0.180423),
    (0.212671, 0.715160, 0.072169),
    (0.019334, 0.119193, 0.950227),
)
_D65 = (0.95047, 1.0, 1.08883)
_YCBCR_FROM_RGB = ((65.481, 128.553, 24.966), (-37.797, -74.203, 112.0), (112.0, -93.786, -18.214))
# Ruifrok and Johnston's stain vectors, one in each row.
_STAINS = ((0.65, 0.70, 0.29), (0.07, 0.99, 0.11), (0.27, 0.57, 0.78))
_UNMIXING = tuple(map(tuple, np.linalg.inv(_STAINS).T.tolist()))


@dataclass(frozen=True)
class Context:
    """What a model adds to the pixels to give their features."""

    hue_turn: float = 0.0
    white: tuple[float, ...] | None = None


def luminance(planes: Planes, color: bool) -> Planes:
    """Return the luminance of colours, or the mean of other channels."""
    if not color:
        return planes.mean(axis=0)
    return 0.2125 * planes[0] + 0.7154 * planes[1] + 0.0721 * planes[2]


def _same(planes: Planes, _: Context) -> Planes:
    return planes


@kernel
def _densities(planes: Floats, white: Floats, out: Floats) -> None:
    """numpy's logarithm is as quick only with AVX-512. A lone plane or white serves every channel."""
    for c in range(len(out)):
        plane, incident = c % len(planes), white[c % len(white)]
        for i in range(0, out.shape[1], WIDTH):
            value = load(planes, (plane, i))
            ratio = incident / where(value < OD_FLOOR, OD_FLOOR, value)
            store(out, (c, i), where(ratio > 0, log(ratio) * (1 / math.log(10)), math.nan))


def optical_density(planes: Planes, context: Context) -> Planes:
    """Return -log10(I / white) for each channel."""
    white = np.array(context.white or (1.0,), float)
    out = np.empty((max(len(planes), len(white)), planes.shape[1]))
    _densities(np.require(planes, float, ["C", "W"]), white, out)
    return out


@helper
def _mix(rows: tuple[tuple[float, ...], ...], a: Lanes, b: Lanes, c: Lanes) -> Triple:
    x, y, z = rows
    return (
        x[0] * a + x[1] * b + x[2] * c,
        y[0] * a + y[1] * b + y[2] * c,
        z[0] * a + z[1] * b + z[2] * c,
    )


@helper
def _rgb(red: Lanes, green: Lanes, blue: Lanes, turn: float) -> Triple:
    return red, green, blue


@helper
def _hsv(red: Lanes, green: Lanes, blue: Lanes, turn: float) -> Triple:
    red, green, blue = max(red, 0), max(green, 0), max(blue, 0)
    value = max(red, max(green, blue))
    chroma = value - min(red, min(green, blue))
    rise = where(red == value, green - blue, where(green == value, blue - red, red - green))
    sixths = rise / where(chroma > 0, chroma, 1)
    hue = where(red == value, sixths, where(green == value, 2 + sixths, 4 + sixths)) / 6 - turn
    hue = where(hue < -1, hue + 2, where(hue < 0, hue + 1, hue))
    return hue, chroma / where(value > 0, value, 1), value


@helper
def _hsv_cone(red: Lanes, green: Lanes, blue: Lanes, turn: float) -> Triple:
    hue, saturation, value = _hsv(red, green, blue, 0.0)
    # The cosine and sine of half the hue's angle.
    along, across = sin(math.pi * (0.5 - hue)), sin(math.pi * min(hue, 1 - hue))
    return saturation * (along * along - across * across), saturation * 2 * along * across, value


@helper
def _ycbcr(red: Lanes, green: Lanes, blue: Lanes, turn: float) -> Triple:
    luma, to_blue, to_red = _mix(_YCBCR_FROM_RGB, red, green, blue)
    return (luma + 16) / 255, (to_blue + 128) / 255, (to_red + 128) / 255


@helper
def _linear(value: Lanes) -> Lanes:
    base = (value + 0.055) * (1 / 1.055)
    third = base * inverse_fifth_root(base)  # Of the power 2.4.
    return where(value > 0.04045, third * third * third, value * (1 / 12.92))


@helper
def _xyz(red: Lanes, green: Lanes, blue: Lanes, turn: float) -> Triple:
    return _mix(_XYZ_FROM_RGB, _linear(red), _linear(green), _linear(blue))


@helper
def _perceived(relative: Lanes) -> Lanes:
    return where(relative > 0.008856, cube_root(relative), 7.787 * relative + 16 / 116)


@helper
def _lab(red: Lanes, green: Lanes, blue: Lanes, turn: float) -> Triple:
    x, y, z = _xyz(red, green, blue, turn)
    x, y, z = _perceived(x * (1 / _D65[0])), _perceived(y), _perceived(z * (1 / _D65[2]))
    return 116 * y - 16, 500 * (x - y), 200 * (y - z)


@helper
def _ab(red: Lanes, green: Lanes, blue: Lanes, turn: float) -> tuple[Lanes, Lanes]:
    return _lab(red, green, blue, turn)[1:]


@helper
def _luv(red: Lanes, green: Lanes, blue: Lanes, turn: float) -> Triple:
    x, y, z = _xyz(red, green, blue, turn)
    lightness = where(y > 0.008856, 116 * _perceived(y) - 16, 903.3 * y)
    share, white = 1 / (x + 15 * y + 3 * z + 2.0**-52), _D65[0] + 15 * _D65[1] + 3 * _D65[2]
    u, v = 4 * x * share - 4 * _D65[0] / white, 9 * y * share - 9 * _D65[1] / white
    return lightness, 13 * lightness * u, 13 * lightness * v


@helper
def _absorbed(value: Lanes) -> Lanes:
    return log(max(value, 1e-6)) * (1 / math.log(1e-6))


@helper
def _hed(red: Lanes, green: Lanes, blue: Lanes, turn: float) -> Triple:
    h, e, d = _mix(_UNMIXING, _absorbed(red), _absorbed(green), _absorbed(blue))
    return max(h, 0), max(e, 0), max(d, 0)


@cache
def _converter(formula: _Formula, extended: bool) -> Callable[[Floats, float, Floats], None]:
    def convert(rgb: Floats, turn: float, out: Floats) -> None:
        for i in range(0, rgb.shape[1], WIDTH):
            features = formula(load(rgb, (0, i)), load(rgb, (1, i)), load(rgb, (2, i)), turn)
            for f in range(len(features)):
                store(out, (f, i), features[f])
        if extended:
            for f in range(3):
                for i in range(0, rgb.shape[1], WIDTH):
                    x, y = load(out, (f, i)), load(out, ((f + 1) % 3, i))
                    store(out, (3 + 2 * f, i), math.sqrt(x * x + y * y))
                    store(out, (4 + 2 * f, i), atan2(y, x))

    return kernel(convert, formula, extended)


def _apply(formula: _Formula, count: int, rgb: Planes, context: Context) -> Planes:
    """Return ``count`` features: any after the formula's three are their polar coordinates."""
    out = np.empty((count, rgb.shape[1]))
    _converter(formula, count > 3)(np.require(rgb, float, ["C", "W"]), context.hue_turn, out)
    return out


@dataclass(frozen=True)
class Representation:
    """One way to describe a pixel."""

    name: str
    summary: str
    convert: Callable[[Planes, Context], Planes]
    features: tuple[str, ...]
    """Feature names. With "{}" in it, one name stands for a feature of each channel."""
    signed: bool = False
    steep: bool = False
    """Whether neighbouring colours can stand out in it: near black under a logarithm, or among greys."""
    joined_scale: float = 1.0
    """The factor on its features when it is joined to others with "+"."""

    @property
    def needs_color(self) -> bool:
        return "{}" not in self.features[0]

    def feature_names(self, channels: int) -> tuple[str, ...]:
        if self.needs_color:
            return self.features
        return tuple(self.features[0].format(index + 1) for index in range(channels))


def _of_color(
    name: str, summary: str, formula: _Formula, features: tuple[str, ...], **more: Any
) -> Representation:
    return Representation(name, summary, partial(_apply, formula, len(features)), features, **more)


def _extended(plain: Representation, formula: _Formula) -> Representation:
    """Add the polar coordinates of each pair of features (Girish, Singh and Ralescu, 2016)."""
    names = plain.features
    added = (f"{kind}({names[f]},{names[f - 2]})" for f in range(3) for kind in ("rho", "theta"))
    summary = f"{plain.name.upper()} plus a radius and angle for each pair. Gains little."
    return _of_color(f"{plain.name}-extended", summary, formula, (*names, *added))


_CIE = {"signed": True, "joined_scale": 0.01}
_RGB = Representation("rgb", "Red, green and blue: fast, a sound start.", _same, ("R", "G", "B"))
_HSV = _of_color(
    "hsv",
    "Hue, saturation and value. Hue is noise on glass: prefer hsv-cone.",
    _hsv,
    ("H", "S", "V"),
)
_YCBCR = _of_color("ycbcr", "Luma and two colour differences (BT.601).", _ycbcr, ("Y", "Cb", "Cr"))

REPRESENTATIONS = {
    entry.name: entry
    for entry in (
        _RGB,
        _HSV,
        _of_color(
            "hsv-cone",
            "HSV with hue as a direction, so glass stays one colour. The first to try after rgb.",
            _hsv_cone,
            ("S cos H", "S sin H", "V"),
            signed=True,
        ),
        _YCBCR,
        _of_color(
            "lab", "CIELAB: distances follow perceived colour.", _lab, ("L*", "a*", "b*"), **_CIE
        ),
        _of_color(
            "luv", "CIELUV: like lab, with more weight on colour.", _luv, ("L*", "u*", "v*"), **_CIE
        ),
        _of_color("xyz", "CIE XYZ: linear light. Poor on dark stains.", _xyz, ("X", "Y", "Z")),
        _of_color(
            "ab", "Lab without lightness. Poor on nuclei.", _ab, ("a*", "b*"), steep=True, **_CIE
        ),
        Representation(
            "od",
            "Optical density: grows with the amount of stain.",
            optical_density,
            ("OD{}",),
            steep=True,
        ),
        _of_color(
            "hed",
            "Amounts of haematoxylin, eosin and DAB.",
            _hed,
            ("haematoxylin", "eosin", "DAB"),
            steep=True,
        ),
        *map(_extended, (_RGB, _HSV, _YCBCR), (_rgb, _hsv, _ycbcr), strict=True),
        Representation("channels", "The image's own channels, any number.", _same, ("channel {}",)),
    )
}


def emptiest_hue(rgb: Planes, weights: Planes) -> float:
    """Return the hue farthest from the bulk of the colours, where the circle is best cut."""
    bins = 120
    counts = np.bincount(
        (_HSV.convert(rgb, Context())[0] * bins).astype(np.intp), weights, bins + 1
    )
    counts[0] += counts[bins]
    nearness = np.exp(-np.abs(np.arange(-bins // 2, bins // 2)) / 2)
    around = np.concatenate([counts[bins // 2 + 1 : bins], counts[:bins], counts[: bins // 2]])
    return (int(np.convolve(around, nearness, "valid").argmin()) + 0.5) / bins
