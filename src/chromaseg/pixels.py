"""Any array to checked pixels: channel axis, alpha, NaN, mask and pixel size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chromaseg.arrays import as_image, checked_plane, kept_by, masking
from chromaseg.axes import channels_of, find_axes
from chromaseg.channels import Names, not_colors, order_for, telling
from chromaseg.image import MICROMETRES, PIXELS, ChannelAxis, Image, ValueRange
from chromaseg.parallel import map_threads
from chromaseg.tiles import (
    Array,
    Window,
    chunk_shape,
    in_c_order,
    is_lazy,
    read_window,
    sliceable,
    whole,
)
from chromaseg.units import micrometres_in

JOB_PIXELS = 1 << 18
NO_PIXELS = (
    "No pixel takes part: the mask is empty, or every pixel is transparent or NaN. "
    "Select at least one pixel."
)

# Types that numba cannot take.
_STAND_INS = {"b1": "u1", "f2": "f4", "f16": "f8"}
_CACHED_BYTES = 1 << 21

type Spacing = float | tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Block:
    """Pixels in memory, ready for kernels."""

    values: NDArray[Any]
    """Contiguous and read-only. The last axis holds the channels, then alpha if there is one."""
    channels: int
    valid: NDArray[np.bool_] | None
    """The pixels that take part, or None for all of them."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[:-1]

    @property
    def rows(self) -> NDArray[Any]:
        """The values with one row for each pixel."""
        return self.values.reshape(-1, self.values.shape[-1])

    @cached_property
    def count(self) -> int:
        """The number of pixels that take part."""
        return len(self.rows) if self.valid is None else int(np.count_nonzero(self.valid))

    def indices(self) -> NDArray[np.intp]:
        """Return the rows of the pixels that take part."""
        return np.arange(len(self.rows)) if self.valid is None else np.flatnonzero(self.valid)

    @cached_property
    def extent(self) -> ValueRange:
        """The least and greatest value of the pixels that take part: (inf, -inf) if none does."""

        def ends(part: slice) -> tuple[float, float]:
            rows = self.rows[part, : self.channels]
            if self.valid is not None:
                rows = rows.compress(self.valid.reshape(-1)[part], axis=0)
            return (float(rows.min()), float(rows.max())) if rows.size else (np.inf, -np.inf)

        # Parts are small enough to be still in the cache for the second look.
        parts = jobs(len(self.rows), max(1, _CACHED_BYTES // self.rows[0].nbytes))
        lows, highs = np.array(map_threads(ends, parts, "Checking")).T
        return float(lows.min()), float(highs.max())


def make_block(values: NDArray[Any], channels: int, valid: NDArray[np.bool_] | None) -> Block:
    """Give every array the one memory layout that kernels are compiled for."""
    code = values.dtype.str[1:]
    values = np.require(in_c_order(values, _STAND_INS.get(code, code)), requirements="A").view()
    values.flags.writeable = False
    return Block(values, channels, None if valid is None else np.ascontiguousarray(valid))


def crop(block: Block, window: tuple[int | slice, ...]) -> Block:
    valid = None if block.valid is None else block.valid[window]
    return make_block(block.values[window], block.channels, valid)


def jobs(length: int, size: int = JOB_PIXELS) -> list[slice]:
    """Split a range evenly into parts of at most ``size``, whatever the number of threads."""
    count = -(-length // size)
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]


@dataclass(frozen=True, eq=False)
class Pixels:
    """A checked image, in memory or not. ``shape`` and windows leave the channel axis out."""

    source: Array
    channel_axis: int | None
    shape: tuple[int, ...]
    channels: int
    color: bool
    spatial_ndim: int
    stated_range: ValueRange | None
    spacing: tuple[float, ...] | None
    """Micrometres along each spatial axis."""
    masks: tuple[Array, ...]
    image: Image
    stored_names: Names = None
    order: tuple[int, ...] | None = None
    """The source's channels in the order in which they are read, if that is another."""

    @property
    def channel_names(self) -> Names:
        names = self.stored_names
        return tuple(names[place] for place in self.order) if names and self.order else names

    @property
    def lazy(self) -> bool:
        return is_lazy(self.source)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self.source.dtype)

    @property
    def pixel_bytes(self) -> int:
        return self.channels * self.dtype.itemsize

    @property
    def chunks(self) -> tuple[int, ...]:
        """The size of the pieces in which the source is stored."""
        sizes = enumerate(chunk_shape(self.source))
        return tuple(size for axis, size in sizes if axis != self.channel_axis)

    def masked(self, mask: Array | None) -> Pixels:
        """Return these pixels with a further mask."""
        if mask is None:
            return self
        return replace(self, masks=(*self.masks, checked_plane(mask, self.shape, "mask")))

    def matching(self, names: Names) -> Pixels:
        """Return these pixels with their channels in the order of as many others."""
        order = order_for(names, self.stored_names)
        return self if order == self.order else replace(self, order=order)

    def coarser(self) -> list[Pixels]:
        """Return the further levels of the image's pyramid, without masks."""
        return [
            replace(
                self,
                source=sliceable(level),
                image=replace(self.image, data=level, levels=()),
                shape=tuple(n for axis, n in enumerate(level.shape) if axis != self.channel_axis),
                masks=(),
            )
            for level in self.image.levels[1:]
        ]

    def holding(self, block: Block) -> Pixels:
        """Return these pixels in memory, given all that `read` gives."""
        masks = () if block.valid is None else (block.valid,)
        return replace(
            self,
            source=block.values,
            channel_axis=len(self.shape),
            masks=masks,
            stored_names=self.channel_names,
            order=None,
        )

    def read(self, window: Window | None = None) -> Block:
        """Load a window, or everything."""
        window = window or whole(self.shape)
        if (axis := self.channel_axis) is None:
            values = read_window(self.source, window)[..., None]
        else:
            every = slice(0, self.source.shape[axis])
            values = read_window(self.source, (*window[:axis], every, *window[axis:]))
            if self.order:
                values = values.take(self.order, axis)
            if axis < len(window):
                values = np.moveaxis(values, axis, -1)
        block = make_block(values, self.channels, None)
        keep = [kept_by(self.masks, window)] if self.masks else []
        if values.shape[-1] > self.channels and not _opaque(block.rows):
            keep.append(values[..., -1] > 0)
        if values.dtype.kind == "f" and not np.isfinite(block.extent).all():
            keep.append(np.isfinite(values).all(axis=-1))
        if not keep or (valid := reduce(np.logical_and, keep)).all():
            return block
        return replace(block, valid=np.ascontiguousarray(valid))


def _opaque(rows: NDArray[Any]) -> bool:
    """Whether 8-bit RGBA pixels are all visible. Alpha is the top byte of each, taken as a number."""
    if rows.dtype != np.uint8:
        return False
    packed, parts = rows.view("<u4"), jobs(len(rows), 4 * JOB_PIXELS)
    return all(map_threads(lambda part: packed[part].min() >> 24, parts, "Checking"))


def as_pixels(
    image: Array | Image | Pixels,
    *,
    mask: Array | None = None,
    channel_axis: ChannelAxis = "auto",
    value_range: ValueRange | None = None,
    spacing: Spacing | None = None,
) -> Pixels:
    """Check an image. The keywords override what an `Image` says of itself."""
    if isinstance(image, Pixels):
        return image.masked(mask)
    image = as_image(image)
    source = image.levels[0] if image.levels and is_lazy(image.data) else image.data
    full = tuple(source.shape)
    if math.prod(full) == 0:
        raise ValueError(f"The image is empty (shape {full}). Give one with at least one pixel.")
    if spacing is None:
        spacing = in_micrometres(image.spacing, image.unit)
    axis, spatial_ndim = find_axes(
        image, source, channel_axis, spacing is not None and np.size(spacing) == 3
    )
    shape = tuple(size for index, size in enumerate(full) if index != axis)
    names = telling(image.channel_names, 1 if axis is None else full[axis])
    rgb = False if image.rgb is None and not_colors(names) else image.rgb
    channels, color = channels_of(source, axis, rgb)
    pixels = Pixels(
        source=sliceable(source),
        channel_axis=axis,
        shape=shape,
        channels=channels,
        color=color,
        spatial_ndim=spatial_ndim,
        stated_range=checked_range(image.value_range if value_range is None else value_range),
        spacing=checked_spacing(spacing, spatial_ndim),
        masks=(),
        image=image,
        stored_names=None if color else names,
    )
    if functions := masking(source):
        hidden = functions.getmaskarray(source)
        pixels = pixels.masked(~(hidden if axis is None else hidden.any(axis)))
    return pixels.masked(image.mask).masked(mask)


def checked_range(value_range: ValueRange | None) -> ValueRange | None:
    if value_range is None:
        return None
    ends = np.asarray(value_range, float)
    if ends.shape != (2,) or not np.isfinite(ends).all() or ends[0] >= ends[1]:
        raise ValueError(f"value_range must be (low, high) with low < high, not {value_range!r}.")
    return float(ends[0]), float(ends[1])


def in_micrometres(spacing: Spacing | None, unit: str) -> Spacing | None:
    """Convert a pixel size. One given without a unit is taken to be in micrometres."""
    if spacing is None or unit == PIXELS:
        return spacing
    if (factor := micrometres_in(unit)) is None:
        raise ValueError(
            f"Unknown unit {unit!r}. Use a unit of length, such as {MICROMETRES}, nm or mm."
        )
    return tuple(size * factor for size in np.atleast_1d(spacing))


def with_sizes(
    own: Sequence[float], pixel_size: float | None, z_step: float | None
) -> tuple[float, ...] | None:
    """Put the sizes that a user gives in place of an image's own, which are NaN where unknown."""
    given = (z_step, pixel_size, pixel_size)[-len(own) :]
    sizes = tuple(float(old if new is None else new) for old, new in zip(own, given, strict=True))
    unknown = any(map(math.isnan, sizes))
    if all(new is None for new in given):
        return None if unknown else sizes
    if unknown and len(sizes) == 3:
        raise ValueError(
            "This image is a volume without a full calibration, so it needs both the pixel size and the "
            "Z step."
        )
    return sizes


def checked_spacing(spacing: Spacing | None, axes: int) -> tuple[float, ...] | None:
    if spacing is None:
        return None
    sizes = np.atleast_1d(np.asarray(spacing, float))
    if sizes.shape not in ((1,), (axes,)) or not (np.isfinite(sizes) & (sizes > 0)).all():
        raise ValueError(
            f"The pixel size must be one positive number or one for each of the {axes} spatial "
            f"axes, not {spacing!r}."
        )
    return tuple(np.broadcast_to(sizes, axes).tolist())
