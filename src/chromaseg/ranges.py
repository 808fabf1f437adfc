"""The value range: which stored values mean black and full scale."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import mode

from chromaseg.image import ValueRange
from chromaseg.pixels import Block, Pixels

_DEPTHS = (8, 10, 12, 14, 16)
_15_BITS = (0, 32767)
_FIXED = {"uint8": (0.0, 255.0), "bool": (0.0, 1.0)}
# Arithmetic on an image of 0-1 floats may end a hair outside that.
_ROUNDING = 1e-5
# Filters and corrections of floats overshoot the usual full scales, up to these values.
_OVERSHOOT = {1: 2, 255: 320}
# So many pixels show what is usual in a picture, less the brightest thousandth of their values.
_PROBE = 2048
# Values that are all this small are in physical units, and not a dark picture.
_TINY = 1e-4


@dataclass(frozen=True)
class Scale:
    """The value range of a model, with the type of image it belongs to."""

    value_range: ValueRange
    dtype: str
    certain: bool
    """Whether the range is known to be the full scale, so that other types can be mapped to it."""


@dataclass(frozen=True)
class Evidence:
    """What one image shows of its value range."""

    dtype: str
    stated: ValueRange | None
    extent: ValueRange | None
    """The least and greatest value; None where they do not matter or no pixel takes part."""
    usual: float | None = None
    """The greatest but for a few, in a picture that states no range."""


def _type_name(pixels: Pixels) -> str:
    dtype = pixels.dtype
    if dtype.kind in "ui":  # dtype.name is slow enough to show on a small image.
        return f"{'uint' if dtype.kind == 'u' else 'int'}{8 * dtype.itemsize}"
    return "float" if dtype.kind == "f" else "bool"


def evidence(pixels: Pixels, block: Callable[[], Block]) -> Evidence:
    """Describe an image's values. ``block`` is called only if the type does not settle them."""
    dtype = _type_name(pixels)
    if dtype in _FIXED and pixels.stated_range in (None, _FIXED[dtype]):
        return Evidence(dtype, _FIXED[dtype], None)
    low, high = block().extent
    return Evidence(dtype, pixels.stated_range, (low, high) if low <= high else None)


def evidence_for_fit(pixels: Pixels, block: Block) -> Evidence:
    """Like `evidence`, with what `hot_pixels` needs."""
    found = evidence(pixels, lambda: block)
    inferred = found.extent and pixels.color and not pixels.stated_range
    return replace(found, usual=_usual(block)) if inferred else found


def _usual(block: Block) -> float | None:
    step = len(block.rows) // _PROBE | 1
    rows = block.rows[::step, : block.channels]
    values = (rows if block.valid is None else rows[block.valid.reshape(-1)[::step]]).flatten()
    if len(values) < _PROBE:
        return None
    values.partition(place := len(values) - len(values) // 1000 - 1)
    return float(values[place])


def _union(ranges: Sequence[ValueRange]) -> ValueRange | None:
    return (min(low for low, _ in ranges), max(high for _, high in ranges)) if ranges else None


def is_full_scale(value_range: ValueRange) -> bool:
    """Whether a range is that of some number of bits."""
    return value_range in [(0, 2**bits - 1) for bits in range(1, 33)]


def settle(images: Sequence[Evidence]) -> Scale:
    """Settle one value range for all the images of the commonest type."""
    dtype = mode(image.dtype for image in images)
    images = [image for image in images if image.dtype == dtype]
    if stated := next((image.stated for image in images if image.stated), None):
        certain = stated == _FIXED[dtype] if dtype in _FIXED else is_full_scale(stated)
        return Scale(stated, dtype, certain)
    low, high = _union([image.extent for image in images if image.extent]) or (0.0, 0.0)
    if low >= -_ROUNDING and not 0 < max(high, -low) < _TINY:
        for full, most in _OVERSHOOT.items() if dtype == "float" else ():
            if high < most:
                return Scale((0.0, float(full)), dtype, full == 1)
        for bits in _DEPTHS:
            if high <= (2**bits - 1) * (1 + _ROUNDING):
                return Scale((0.0, 2.0**bits - 1), dtype, dtype == "uint16" and bits == 16)
    if high - low == math.inf:
        raise ValueError(
            f"Values from {low:g} to {high:g} are too far apart. Mask any that stand for no data."
        )
    return Scale((low, high if high > low else low + max(1.0, abs(low))), dtype, False)


def range_for(scale: Scale, image: Evidence) -> ValueRange:
    """Return the range of an image that puts it on the same footing as a model's images."""
    unusual = image.stated != _FIXED.get(image.dtype)
    if image.dtype == scale.dtype:
        restated = scale.certain and unusual
        # A file is taken for 16 bits from values that 15 bits may hold just as well.
        if (image.stated, scale.value_range) == ((0, 65535), _15_BITS) and image.extent:
            restated = image.extent[1] > _15_BITS[1]
        return image.stated if image.stated and restated else scale.value_range
    if unusual and image.stated == scale.value_range:
        return scale.value_range
    own = settle([image])
    if scale.certain and (own.certain or image.stated):
        return own.value_range
    low, high = scale.value_range
    raise ValueError(
        f"The model's images are {scale.dtype} with values from {low:g} to {high:g}, and it is "
        f"not certain what that is in this {image.dtype} image. Give its value_range (--value-range)."
    )


def applied_range(scale: Scale, pixels: Pixels, block: Callable[[], Block]) -> ValueRange:
    """Return `range_for` an image, looking at its pixels only if the type does not settle it."""
    if (dtype := _type_name(pixels)) == scale.dtype and scale.value_range != _15_BITS:
        return range_for(scale, Evidence(dtype, pixels.stated_range, None))
    return range_for(scale, evidence(pixels, block))


def beyond(value_range: ValueRange, image: Evidence) -> str | None:
    """Return a note if an image has values outside its range."""
    low, high = value_range
    slack = _ROUNDING * (high - low)
    if image.extent is None or (image.extent[0] >= low - slack and image.extent[1] <= high + slack):
        return None
    return (
        f"Values run from {image.extent[0]:g} to {image.extent[1]:g}, outside the value range "
        f"{low:g} to {high:g}. They are not clipped, except where a formula cannot take negative "
        "values. Check value_range."
    )


def hot_pixels(scale: Scale, images: Sequence[Evidence]) -> str | None:
    """Return a note if pictures are as bright as glass at a lower depth, but for a few values."""
    alike = [image for image in images if image.dtype == scale.dtype]
    if not all(image.usual for image in alike) or not is_full_scale(scale.value_range):
        return None
    usual, high = max((image.usual or 0 for image in alike), default=0), scale.value_range[1]
    if not any(2 ** (bits - 1) <= usual < 2**bits < high for bits in _DEPTHS[1:]):
        return None
    return (
        f"Nearly all values are below {usual:g}, but a few make the value range 0 to {high:g}, on "
        "which optical densities depend. If those are hot pixels, give the camera's value_range."
    )


def too_dark(value_range: ValueRange, image: Evidence, brightest: float) -> str | None:
    """Return a note if a picture of more than 8 bits fills no more than a sixteenth of its range.

    ``brightest`` is how much of it the model's colours fill, which must be far more.
    """
    low, high = value_range
    limit = low + (high - low) * min(1 / 16, brightest / 4)
    if image.dtype in _FIXED or not image.extent or image.extent[1] > limit:
        return None
    return (
        f"Values reach only {image.extent[1]:g} of {high:g}. If it has fewer bits or another scale "
        "than the model's images, give its own value_range."
    )
