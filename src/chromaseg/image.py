"""An array together with what its file or layer says about it."""

from dataclasses import dataclass, field
from typing import Literal

from chromaseg.tiles import Array

type ChannelAxis = int | Literal["auto"] | None
type ValueRange = tuple[float, float]

PIXELS = "px"
MICROMETRES = "µm"


@dataclass(frozen=True, eq=False)
class Image:
    """An image and its description. Every function that takes an array also takes one of these.

    Attributes
    ----------
    data
        The pixels at full resolution: numpy, or dask for a slide.
    channel_axis
        The axis of the channels, None for a grey image, or "auto" where the shape is unambiguous.
    rgb
        Whether the channels are red, green, blue and, if there is a fourth, alpha. By default
        three channels are, and so are four on the last axis of a uint8 array, unless
        ``channel_names`` says otherwise.
    value_range
        The values of black and of full scale, where they are known.
    spacing, unit
        The size of a pixel along each spatial axis, and its unit. None and "px" when unknown.
    spatial_ndim
        How many trailing axes, channels aside, are space. Earlier axes count frames, which do not
        touch each other. By default up to three axes are space: give 2 for a 2-D time series.
        A lone slice is a plane, unless ``spacing`` has three sizes.
    axes
        A letter for each axis of ``data``, such as "TZYXC". It settles ``channel_axis`` and
        ``spatial_ndim`` where those are not given.
    mask
        True where a pixel takes part; it has the shape of ``data`` without the channel axis.
    levels
        For a lazy image, its pyramid from full resolution down, as arrays that are cheap to slice.
    notes
        What the user should know of its file, such as that it holds further images.
    channel_names
        A name for each channel, by which they are matched with those of a model. RGB needs none.
    """

    data: Array = field(repr=False)
    channel_axis: ChannelAxis = "auto"
    rgb: bool | None = None
    value_range: ValueRange | None = None
    spacing: tuple[float, ...] | None = None
    unit: str = PIXELS
    spatial_ndim: int | None = None
    axes: str | None = None
    mask: Array | None = field(default=None, repr=False)
    levels: tuple[Array, ...] = field(default=(), repr=False)
    notes: tuple[str, ...] = ()
    channel_names: tuple[str, ...] | None = None
