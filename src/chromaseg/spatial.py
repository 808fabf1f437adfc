"""Smoothing, and features of a pixel's surroundings.

All work within one plane, so nothing crosses time or slices. Pixels that take no part, and the
outside of the image, carry no weight.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chromaseg.image import ValueRange
from chromaseg.jit import helper, kernel
from chromaseg.parallel import map_threads
from chromaseg.pixels import Block, crop, jobs, make_block
from chromaseg.representations import luminance
from chromaseg.tiles import Window, whole, widen

type Plane = NDArray[np.float32]

MAX_SMOOTHING = 64.0
_BAND_PIXELS, _BAND_MARGINS = 1 << 17, 12
_TRUNCATE = 3.0
_BAND_EDGES = (1.0, 2.0, 4.0, 8.0)


@helper
def _add_pair(total: Plane, tap: np.float32, first: Plane, second: Plane) -> None:
    for x in range(len(total)):
        total[x] += tap * (first[x] + second[x])


@kernel
def _convolve(stack: Plane, taps: Plane, zeros: Plane, padded: Plane, out: Plane) -> None:
    """Filter down and then across. Each pixel's sum has one order, wherever the pixel lies."""
    radius, height, width = len(taps) - 1, stack.shape[1], stack.shape[2]
    line = padded[radius : radius + width]
    for z in range(len(stack)):
        for y in range(height):
            source, target = stack[z, y], out[z, y]
            for x in range(width):
                line[x] = taps[0] * source[x]
            for t in range(1, radius + 1):
                above = stack[z, y - t] if y >= t else zeros
                _add_pair(line, taps[t], above, stack[z, y + t] if y + t < height else zeros)
            for x in range(width):
                target[x] = taps[0] * line[x]
            for t in range(1, radius + 1):
                _add_pair(target, taps[t], padded[radius - t :], padded[radius + t :])


class _Blur:
    """Gaussian means over the valid pixels of a stack of planes."""

    def __init__(self, valid: NDArray[np.bool_] | None, zoom: float) -> None:
        self.valid = valid
        self.zoom = zoom
        self._weights: dict[float, Plane] = {}

    def _filter(self, planes: Plane, sigma: float) -> Plane:
        radius = _radius(sigma * self.zoom)
        taps = np.exp(-0.5 * (np.arange(radius + 1) / (sigma * self.zoom)) ** 2)
        taps = (taps / (2 * taps.sum() - 1)).astype(np.float32)
        stack = np.ascontiguousarray(planes).reshape(-1, *(1, *planes.shape)[-2:])
        out, width = np.empty_like(stack), stack.shape[-1]
        _convolve(stack, taps, np.zeros(width, "f4"), np.zeros(width + 2 * radius, "f4"), out)
        return out.reshape(planes.shape)

    def __call__(self, planes: Plane, sigma: float) -> Plane:
        if sigma not in self._weights:
            self._weights[sigma] = self._weight(planes.shape, sigma)
        if self.valid is not None:
            planes = planes * self.valid
        return self._filter(planes, sigma) / self._weights[sigma]

    def _weight(self, shape: tuple[int, ...], sigma: float) -> Plane:
        if self.valid is not None:
            return np.maximum(self._filter(self.valid.astype(np.float32), sigma), np.float32(1e-12))
        # Without a mask the weight varies only near the edges: filter a small plane and stretch it.
        radius = _radius(sigma * self.zoom)
        weight = self._filter(np.ones([min(n, 2 * radius + 1) for n in shape[-2:]], "f4"), sigma)
        for axis, size in enumerate(shape[-2:]):
            repeats = np.ones(weight.shape[axis], int)
            repeats[len(repeats) // 2] += size - len(repeats)
            weight = weight.repeat(repeats, axis)
        return weight


def _radius(sigma: float) -> int:
    return int(_TRUNCATE * sigma + 0.5)


def _texture(grey: Plane, blur: _Blur) -> list[Plane]:
    return [2 * np.sqrt(np.maximum(blur(grey * grey, 2.0) - blur(grey, 2.0) ** 2, 0))]


def _edge(grey: Plane, blur: _Blur) -> list[Plane]:
    smooth = blur(grey, 1.0)
    axes = [axis for axis in range(grey.ndim)[-2:] if grey.shape[axis] > 1]
    squares = sum((np.gradient(smooth, axis=axis) ** 2 for axis in axes), np.zeros_like(grey))
    return [np.float32(4 * blur.zoom) * np.sqrt(squares)]


def _bands(grey: Plane, blur: _Blur) -> list[Plane]:
    blurred = [blur(grey, sigma) for sigma in _BAND_EDGES]
    return [4 * (blurred[index] - blurred[index + 1]) for index in range(len(blurred) - 1)]


@dataclass(frozen=True)
class SpatialFeature:
    """Features of the luminance around a pixel, which join a representation with "+"."""

    name: str
    summary: str
    compute: Callable[[Plane, _Blur], list[Plane]]
    features: tuple[str, ...]
    sigma: float
    """The widest Gaussian that it uses."""
    signed: bool = False


SPATIAL_FEATURES = {
    entry.name: entry
    for entry in (
        SpatialFeature("texture", "Local variation of the luminance.", _texture, ("texture",), 2.0),
        SpatialFeature("edge", "Steepness of the luminance.", _edge, ("edge",), 1.0),
        SpatialFeature(
            "bands",
            "Fine, medium and coarse detail: how much lighter a spot is than its surroundings.",
            _bands,
            ("fine band", "medium band", "coarse band"),
            _BAND_EDGES[-1],
            signed=True,
        ),
    )
}


def reach(smoothing: float, features: Sequence[SpatialFeature], zoom: float) -> int:
    """Return how far away a pixel can lie and still affect another's features."""
    sigma = max([smoothing, *(feature.sigma for feature in features)])
    return _radius(sigma * zoom) + 1 if sigma else 0


_on_threads = partial(map_threads, stage="Smoothing")


def planes(
    block: Block,
    value_range: ValueRange,
    color: bool,
    smoothings: Sequence[float],
    features: Sequence[SpatialFeature],
    zoom: float,
    each: Callable[..., Iterable[Any]] = _on_threads,
) -> list[Plane]:
    """Return the channels on 0-1 under each smoothing in turn, and then the spatial features.

    ``zoom`` is the number of this image's pixels that span one pixel of the model's images.
    ``each`` maps a job over the planes.
    """
    low, high = value_range
    blur = _Blur(block.valid, zoom)
    # Single precision then gives the same quotients as double, and sooner.
    exact = block.values.itemsize <= 2 and low == 0 and float(np.float32(min(high, 1e30))) == high

    def scaled(channel: int) -> Plane:
        stored = block.values[..., channel]
        shifted = stored.astype(np.float32) if exact else np.subtract(stored, low)
        plane = np.divide(shifted, high - low, out=shifted).astype(np.float32, copy=False)
        return plane if block.valid is None else np.where(block.valid, plane, np.float32(0))

    channels = list(each(scaled, range(block.channels)))
    grey = channels[0]
    if features:
        flat = np.stack(channels).reshape(block.channels, -1)
        grey = luminance(flat, color).reshape(block.shape).astype(np.float32)

    def compute(part: tuple[Plane, float] | SpatialFeature) -> list[Plane]:
        if isinstance(part, SpatialFeature):
            return part.compute(grey, blur)
        return [blur(*part) if part[1] else part[0]]

    smoothed = [(plane, sigma) for sigma in smoothings for plane in channels]
    wanted: list[tuple[Plane, float] | SpatialFeature] = [*smoothed, *features]
    return [plane for part in each(compute, wanted) for plane in part]


def _bands_of(shape: tuple[int, ...], margin: int) -> list[Window]:
    """Cover an image with runs of rows or of small planes, which stay in the cache."""
    everything = whole(shape)
    if len(shape) < 2:
        return [everything]
    rows = max(_BAND_PIXELS // shape[-1], _BAND_MARGINS * margin)
    axis, size = (-3, rows // shape[-2]) if len(shape) > 2 and rows >= shape[-2] else (-2, rows)
    return [
        (*(slice(i, i + 1) for i in index), part, *everything[axis + 1 :])
        for index in np.ndindex(shape[:axis])
        for part in jobs(shape[axis], size)
    ]


def prepare(
    block: Block,
    value_range: ValueRange,
    color: bool,
    smoothing: float,
    features: Sequence[SpatialFeature],
    zoom: float,
) -> Block:
    """Return the `planes` for one smoothing as the channels of a block."""
    count = block.channels + sum(len(feature.features) for feature in features)
    values, margin = np.empty((*block.shape, count), np.float32), reach(smoothing, features, zoom)
    bands = _bands_of(block.shape, margin)
    each: Callable[..., Iterable[Any]] = map if len(bands) > 1 else _on_threads

    def fill(window: Window) -> None:
        outer, inner = widen(window, block.shape, margin, min(2, len(window)))
        made = planes(crop(block, outer), value_range, color, [smoothing], features, zoom, each)
        np.stack([plane[inner] for plane in made], axis=-1, out=values[window])

    _on_threads(fill, bands)
    return make_block(values, count, block.valid)
