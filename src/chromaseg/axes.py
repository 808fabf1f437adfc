"""Which axes of an image hold channels, space and frames."""

import numpy as np

from chromaseg.image import ChannelAxis, Image
from chromaseg.tiles import Array

MAX_CHANNELS = 512

# An axis this short may well hold channels, so it is never taken for space unasked.
_FEW = 7
_LETTERS = {name: name[0].upper() for name in (*"tzyxcs", "time", "ch", "channel", "channels")}
_LETTERS["band"] = "C"


def letter_for(name: object) -> str:
    """Return the letter for a usual name of an axis, or else nothing."""
    return _LETTERS.get(str(name).lower(), "")


def letters_for(names: tuple[object, ...]) -> str | None:
    """Return the `Image.axes` for the dimensions of an xarray, if all their names are usual ones."""
    letters = list(map(letter_for, names))
    return "".join(letters) if all(letters) and {"Y", "X"} <= set(letters) else None


def find_axes(
    image: Image, array: Array, given: ChannelAxis, has_z_step: bool
) -> tuple[int | None, int]:
    """Return the channel axis of an image's ``array``, and the number of spatial axes."""
    full, letters = tuple(array.shape), (image.axes or "").upper()
    given = image.channel_axis if given == "auto" else given
    if letters and len(letters) != len(full) and (given == "auto" or image.spatial_ndim is None):
        raise ValueError(f"axes={image.axes!r} needs a letter for each axis of shape {full}.")
    if letters and given == "auto":
        given = next((letters.index(letter) for letter in "SC" if letter in letters), None)
    axis = _channel_axis(array, given, image.rgb)
    others = [index for index in range(len(full)) if index != axis]
    if not others:
        raise ValueError(f"An array of shape {full} has no axis of pixels. Give a 2-D image.")
    most, count = min(3, len(others)), image.spatial_ndim
    if count is None and letters:
        deep = [i for i in others if letters[i] == "Z" and (full[i] > 1 or has_z_step)]
        space = [i for i in others if letters[i] in "YX" or i in deep]
        if others[-(count := len(space)) :] != space:
            raise ValueError(f"The axes are {letters}. Transpose the image to put frames first.")
        if "Z" in [letters[i] for i in space[1:]]:
            raise ValueError(
                f"The axes are {letters}. Transpose the image to put Z before Y and X."
            )
    if count is None:
        count = 2 if most == 3 and full[others[-3]] == 1 and not has_z_step else most
    if not min(2, most) <= count <= most:
        shape = tuple(full[index] for index in others)
        raise ValueError(f"spatial_ndim={count} does not suit {shape} pixels. Give 2 or 3.")
    return axis, count


def possible_channel_axes(shape: tuple[int, ...]) -> list[int]:
    """List the axes of a stack that look more like channels than like space or time."""
    last = len(shape) - 1
    return [
        axis
        for axis, size in enumerate(shape)
        if 1 < size <= _FEW or (axis == last and 1 < size < min(shape[:-1]))
    ]


def _channel_axis(array: Array, axis: ChannelAxis, rgb: bool | None) -> int | None:
    shape = tuple(array.shape)
    if axis is None:
        return None
    if axis != "auto":
        if not isinstance(axis, int | np.integer) or not -len(shape) <= axis < len(shape):
            raise ValueError(
                f"channel_axis={axis!r} is not an axis of an array of shape {shape}. "
                "Give an axis number, or None for a grey image."
            )
        return int(axis) % len(shape)
    if len(shape) < 3:
        return None
    if rgb or shape[-1] in (1, 3) or (shape[-1] == 4 and array.dtype == np.uint8):
        return len(shape) - 1
    if short := possible_channel_axes(shape):
        raise ValueError(
            f"The channel axis of an array of shape {shape} is ambiguous. Give "
            f"channel_axis={short[-1]} if that axis holds channels, channel_axis=None for a grey "
            "stack, or chromaseg.Image(array, rgb=True) for RGBA."
        )
    return None


def channels_of(array: Array, axis: int | None, rgb: bool | None) -> tuple[int, bool]:
    """Return the number of channels, alpha aside, and whether they are red, green and blue."""
    count = 1 if axis is None else array.shape[axis]
    if count > MAX_CHANNELS:
        raise ValueError(
            f"The image has {count} channels and the limit is {MAX_CHANNELS}. "
            "Check channel_axis, or choose fewer channels."
        )
    if rgb is None:
        rgb = count == 3 or (count == 4 and axis == len(array.shape) - 1 and array.dtype == "u1")
    if rgb and count not in (3, 4):
        raise ValueError(f"An RGB image has 3 or 4 channels, not {count}. Do not call it RGB.")
    return (3, True) if rgb else (count, False)
