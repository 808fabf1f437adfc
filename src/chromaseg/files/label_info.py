"""What a label file says about its labels: axes, pixel size and colours."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chromaseg.image import Image
from chromaseg.pixels import checked_spacing, in_micrometres

Color = Sequence[float]


def color_bytes(color: Color) -> tuple[int, ...]:
    """Convert (r, g, b) on 0-1 to 0-255."""
    if len(color) < 3 or not all(0 <= value <= 1 for value in color):
        raise ValueError(f"A colour is red, green and blue, each from 0 to 1, not {color}.")
    return tuple(round(255 * float(value)) for value in color[:3])


@dataclass(frozen=True)
class LabelInfo:
    """The count of frame axes, the letters of the others, micrometres by letter, and colours."""

    frames: int
    space: str
    sizes: dict[str, float]
    colors: tuple[tuple[int, ...], ...]


def describe(
    shape: tuple[int, ...], like: Image | None, colors: Sequence[Color] | None
) -> LabelInfo:
    """Describe labels of ``shape`` that belong to the image ``like``."""
    if len(shape) < 2 or not all(shape):
        raise ValueError(
            f"Labels need rows and columns, and at least one pixel, not shape {shape}."
        )
    like = like or Image(None)
    sized, named = np.size(like.spacing or ()), like.axes and 2 + ("Z" in like.axes)
    ndim = like.spatial_ndim or (sized > 1 and sized) or named or min(3, len(shape))
    if not 2 <= ndim <= min(3, len(shape)):
        raise ValueError(f"Labels of shape {shape} do not fit an image with {ndim} spatial axes.")
    space, spacing = "ZYX"[-ndim:], checked_spacing(in_micrometres(like.spacing, like.unit), ndim)
    sizes = dict(zip(space, spacing, strict=True)) if spacing else {}
    if len(shape) > 3 and shape[-3] == 1:  # Frames of a lone slice fill the axes T and Z.
        ndim, space = 3, "ZYX"
    table = () if colors is None else tuple(color_bytes(color) for color in colors[:255])
    return LabelInfo(len(shape) - ndim, space, sizes, table)
