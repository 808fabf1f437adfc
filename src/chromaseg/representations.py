"""Colour to features. To add a representation, write its function and list it in the table.

Every function takes channels on 0-1 with shape (channels, n). None uses matrix products, whose
rounding may depend on where a pixel lies in the array.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Planes = NDArray[np.floating[Any]]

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
_UNMIXING = np.linalg.inv(_STAINS).T.tolist()
_LUMINANCE = (0.2125, 0.7154, 0.0721)


@dataclass(frozen=True)
class Context:
    """What a model adds to the pixels to give their features."""

    hue_turn: float = 0.0
    white: tuple[float, ...] | None = None


def _mix(matrix: Sequence[Sequence[float]], planes: Planes) -> Planes:
    columns = np.asarray(matrix, planes.dtype).T[..., None]
    mixed = columns[0] * planes[0]
    mixed += columns[1] * planes[1]
    mixed += columns[2] * planes[2]
    return mixed


def luminance(planes: Planes, color: bool) -> Planes:
    """Return the luminance of colours, or the mean of other channels."""
    return _mix([_LUMINANCE], planes)[0] if color else planes.mean(axis=0)


def _same(planes: Planes, _: Context) -> Planes:
    return planes


def hsv(rgb: Planes, context: Context) -> Planes:
    """Return hue, saturation and value on 0-1."""
    red, green, blue = rgb = np.maximum(rgb, 0)
    value = rgb.max(axis=0)
    chroma = value - rgb.min(axis=0)
    divisor = chroma + (chroma == 0)
    hue = np.where(
        red == value,
        (green - blue) / divisor,
        np.where(green == value, 2 + (blue - red) / divisor, 4 + (red - green) / divisor),
    )
    hue = hue / 6 - context.hue_turn
    return np.stack([hue - np.floor(hue), chroma / (value + (value == 0)), value])


def _hsv_cone(rgb: Planes, _: Context) -> Planes:
    hue, saturation, value = hsv(rgb, Context())
    # The half-angle tangent gives both sine and cosine from one vectorised call.
    tangent = np.tan(np.pi * hue)
    share = saturation / (1 + tangent**2)
    return np.stack([share * (1 - tangent**2), 2 * share * tangent, value])


def _ycbcr(rgb: Planes, _: Context) -> Planes:
    return (_mix(_YCBCR_FROM_RGB, rgb) + np.array([[16], [128], [128]])) / 255


def _xyz(rgb: Planes, _: Context) -> Planes:
    # The power 2.4, as exp and log and in place, takes a third of the time.
    linear = np.maximum(rgb, 0)
    linear += 0.055
    np.log(linear, out=linear)
    linear -= math.log(1.055)
    linear *= 2.4
    np.exp(linear, out=linear)
    if (dark := rgb <= 0.04045).any():
        linear[dark] = rgb[dark] / 12.92
    return _mix(_XYZ_FROM_RGB, linear)


def _lab(rgb: Planes, context: Context) -> Planes:
    relative = _xyz(rgb, context)
    relative *= 1 / np.array(_D65)[:, None]
    x, y, z = curved = np.cbrt(relative)
    if (dark := relative <= 0.008856).any():
        curved[dark] = 7.787 * relative[dark] + 16 / 116
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)])


def _ab(rgb: Planes, context: Context) -> Planes:
    return _lab(rgb, context)[1:]


def _luv(rgb: Planes, context: Context) -> Planes:
    x, y, z = _xyz(rgb, context)
    lightness = np.where(y > 0.008856, 116 * np.cbrt(y) - 16, 903.3 * y)
    total = x + 15 * y + 3 * z + np.finfo(float).eps
    white = _D65[0] + 15 * _D65[1] + 3 * _D65[2]
    u, v = 4 * x / total - 4 * _D65[0] / white, 9 * y / total - 9 * _D65[1] / white
    return np.stack([lightness, 13 * lightness * u, 13 * lightness * v])


def optical_density(planes: Planes, context: Context) -> Planes:
    """Return -log10(I / white) for each channel."""
    white = np.array(context.white or (1.0,))[:, None]
    return np.log10(white / np.maximum(planes, OD_FLOOR))


def _hed(rgb: Planes, _: Context) -> Planes:
    absorbed = np.log(np.maximum(rgb, 1e-6)) / np.log(1e-6)
    return np.maximum(_mix(_UNMIXING, absorbed), 0)


@dataclass(frozen=True)
class Representation:
    """One way to describe a pixel."""

    name: str
    summary: str
    convert: Callable[[Planes, Context], Planes]
    features: tuple[str, ...]
    """Feature names. With "{}" in it, one name stands for a feature of each channel."""
    signed: bool = False
    joined_scale: float = 1.0
    """The factor on its features when it is joined to others with "+"."""

    @property
    def needs_color(self) -> bool:
        return "{}" not in self.features[0]

    def feature_names(self, channels: int) -> tuple[str, ...]:
        if self.needs_color:
            return self.features
        return tuple(self.features[0].format(index + 1) for index in range(channels))


def _extended(plain: Representation) -> Representation:
    """Add the polar coordinates of each pair of features (Girish, Singh and Ralescu, 2016)."""
    pairs = ((0, 1), (1, 2), (2, 0))

    def convert(rgb: Planes, context: Context) -> Planes:
        c = plain.convert(rgb, context)
        polar = [(np.sqrt(c[i] ** 2 + c[j] ** 2), np.arctan2(c[j], c[i])) for i, j in pairs]
        return np.stack([*c, *(plane for pair in polar for plane in pair)])

    names = plain.features
    added = (f"{kind}({names[i]},{names[j]})" for i, j in pairs for kind in ("rho", "theta"))
    summary = f"{plain.name.upper()} plus a radius and angle for each pair. Gains little."
    return Representation(f"{plain.name}-extended", summary, convert, (*names, *added))


_RGB = Representation("rgb", "Red, green and blue: fast, a sound start.", _same, ("R", "G", "B"))
_HSV = Representation(
    "hsv",
    "Hue, saturation and value. Hue is noise on glass: prefer hsv-cone.",
    hsv,
    ("H", "S", "V"),
)
_YCBCR = Representation(
    "ycbcr", "Luma and two colour differences (BT.601).", _ycbcr, ("Y", "Cb", "Cr")
)

REPRESENTATIONS = {
    entry.name: entry
    for entry in (
        _RGB,
        _HSV,
        Representation(
            "hsv-cone",
            "HSV with hue as a direction, so glass stays one colour. The first to try after rgb.",
            _hsv_cone,
            ("S cos H", "S sin H", "V"),
            signed=True,
        ),
        _YCBCR,
        Representation(
            "lab", "CIELAB: distances follow perceived colour.", _lab, ("L*", "a*", "b*"), True, 0.01
        ),
        Representation(
            "luv", "CIELUV: like lab, with more weight on colour.", _luv, ("L*", "u*", "v*"), True, 0.01
        ),
        Representation("xyz", "CIE XYZ: linear light. Poor on dark stains.", _xyz, ("X", "Y", "Z")),
        Representation("ab", "Lab without lightness. Poor on nuclei.", _ab, ("a*", "b*"), True, 0.01),
        Representation("od", "Optical density: grows with the amount of stain.", optical_density, ("OD{}",)),
        Representation(
            "hed", "Amounts of haematoxylin, eosin and DAB.", _hed, ("haematoxylin", "eosin", "DAB")
        ),
        *map(_extended, (_RGB, _HSV, _YCBCR)),
        Representation("channels", "The image's own channels, any number.", _same, ("channel {}",)),
    )
}  # fmt: skip


def emptiest_hue(rgb: Planes, weights: Planes) -> float:
    """Return the hue farthest from the bulk of the colours, where the circle is best cut."""
    bins = 120
    hue = hsv(rgb, Context())[0]
    counts = np.bincount((hue * bins).astype(int) % bins, weights, bins)
    apart = np.abs(np.subtract.outer(np.arange(bins), np.arange(bins)))
    crowding = (np.exp(-np.minimum(apart, bins - apart) / 2) * counts).sum(axis=1)
    return (int(crowding.argmin()) + 0.5) / bins
