"""Images that are made of some of the channels of another."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from chromaseg.arrays import kept_by, masking
from chromaseg.channels import places_of
from chromaseg.image import Image
from chromaseg.jit import Values
from chromaseg.pixels import Pixels, as_pixels
from chromaseg.tiles import Array, Window, Windowed, chunk_shape, is_lazy, read_window

_COLORS = ("red", "green", "blue")


def _stacked(channels: Sequence[Array], window: Window) -> Values:
    return np.stack(
        [read_window(channel, window[:-1]) for channel in channels[window[-1]]], axis=-1
    )


def joined(channels: Sequence[Array]) -> Array:
    """Stack grey arrays along a last axis, lazily if any of them is lazy."""
    if not any(map(is_lazy, channels)):
        return (np.ma if any(map(masking, channels)) else np).stack(channels, axis=-1)
    dtype = np.result_type(*(channel.dtype for channel in channels))
    shape, chunks = (*channels[0].shape, len(channels)), (*chunk_shape(channels[0]), 1)
    return Windowed(shape, dtype, partial(_stacked, channels), chunks)


def _read_channel(source: Array, axis: int, place: int, window: Window) -> Values:
    one = (*window[:axis], slice(place, place + 1), *window[axis:])
    return read_window(source, one).squeeze(axis)


def _channel(pixels: Pixels, axis: int, place: int) -> Array:
    read = partial(_read_channel, pixels.source, axis, place)
    channel = Windowed(pixels.shape, pixels.dtype, read, pixels.chunks)
    return channel if pixels.lazy else channel[()]


def picked(image: Image, wanted: Sequence[str]) -> Image:
    """Return a file's image with only some of its channels, which are then no longer a colour."""
    pixels = as_pixels(image)
    names = _COLORS if pixels.color else pixels.stored_names
    places, axis = places_of(wanted, names, pixels.channels), pixels.channel_axis
    if axis is None:
        return image
    levels = tuple(
        joined([_channel(level, axis, place) for place in places])
        for level in (pixels, *pixels.coarser())
    )
    mask = image.mask
    if pixels.source.shape[axis] > pixels.channels:
        masks = _channel(pixels, axis, pixels.channels), *pixels.masks
        mask = Windowed(pixels.shape, np.dtype(bool), partial(kept_by, masks))
    return replace(
        image,
        data=levels[0],
        levels=levels if pixels.lazy else (),
        channel_axis=-1,
        rgb=False,
        channel_names=names and tuple(names[place] for place in places),
        mask=mask,
    )
