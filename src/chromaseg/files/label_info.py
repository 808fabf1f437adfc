"""What a label file says about its labels: axes, pixel size and colours."""

from collections.abc import Sequence
from dataclasses import dataclass

from chromaseg.files.calibration import micrometres
from chromaseg.image import PIXELS, Image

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
    named = like.axes and 2 + ("Z" in like.axes)
    ndim = like.spatial_ndim or len(like.spacing or ()) or named or min(3, len(shape))
    if not 2 <= ndim <= min(3, len(shape)) or len(like.spacing or "ZYX"[:ndim]) != ndim:
        raise ValueError(
            f"Labels of shape {shape} do not fit an image with {ndim} spatial axes "
            f"and pixel size {like.spacing}."
        )
    space, sizes = "ZYX"[-ndim:], {}
    if like.spacing and like.unit != PIXELS:
        for axis, length in zip(space, like.spacing, strict=True):
            if (size := micrometres(length, like.unit)) is None:
                raise ValueError(
                    f"Cannot store a pixel size of {length} {like.unit}: "
                    "give a positive length in a unit such as nm, µm or mm."
                )
            sizes[axis] = size
    table = () if colors is None else tuple(color_bytes(color) for color in colors[:255])
    return LabelInfo(len(shape) - ndim, space, sizes, table)
