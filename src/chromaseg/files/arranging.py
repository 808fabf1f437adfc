"""From a file's own order of axes to an Image: frames, Z, Y, X, channels."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chromaseg.channels import telling
from chromaseg.image import MICROMETRES, PIXELS, Image, ValueRange
from chromaseg.tiles import Array, Window, Windowed, chunk_shape, in_c_order, is_lazy, read_window

MAYBE_CHANNELS = (
    "The file does not name its axes, and the last is the shortest. It is read as grey frames. If "
    "that axis holds channels, give channel_axis=-1 (--channel-axis -1)."
)

# EXIF and TIFF orientation: whether rows and columns swap, and which shown axes then run backwards.
_ORIENTATIONS = {
    2: (False, "X"),
    3: (False, "YX"),
    4: (False, "Y"),
    5: (True, ""),
    6: (True, "X"),
    7: (True, "YX"),
    8: (True, "Y"),
}
_HOT_SHARE = 0.01
_SIDE_IMAGE = re.compile(
    r"(.* - )?(thumbnail|label|macro|overview|map|probability)([ _]image)?", re.I
)


@dataclass(frozen=True, eq=False)
class _View:
    """The axes ``order`` of ``source``, at index 0 of the others, with ``flipped`` reversed."""

    source: Array
    order: tuple[int, ...]
    flipped: tuple[int, ...]

    def __call__(self, window: Window) -> NDArray[np.generic]:
        stored = [slice(0, 1)] * len(self.source.shape)
        for axis, part in zip(self.order, window, strict=True):
            size = self.source.shape[axis]
            backwards = slice(size - part.stop, size - part.start)
            stored[axis] = backwards if axis in self.flipped else part
        values = np.flip(read_window(self.source, tuple(stored)), self.flipped)
        values = np.moveaxis(values, self.order, range(len(self.order)))
        values = values.reshape(values.shape[: len(self.order)])
        return in_c_order(values, values.dtype.newbyteorder("="))

    def array(self) -> Array:
        shape = tuple(self.source.shape[axis] for axis in self.order)
        stored = chunk_shape(self.source)
        chunks = tuple(stored[axis] for axis in self.order)
        view = Windowed(shape, np.dtype(self.source.dtype).newbyteorder("="), self, chunks)
        return view if is_lazy(self.source) else view[()]


def arrange(
    levels: Sequence[Array],
    axes: str,
    *,
    rgb: bool,
    sizes: Mapping[str, float | None],
    names: Sequence[str] = (),
    mask: Array | None = None,
    orientation: int = 1,
    value_range: ValueRange | None = None,
) -> Image:
    """Describe the stored pyramid ``levels``, which are numpy (one level) or lazy.

    ``axes`` has a letter per stored axis; any but Z, Y, X and C counts frames. ``sizes`` gives
    micrometres per pixel by letter, and ``names`` are the channels'. ``mask`` is stored like the
    image, with one channel.
    """
    shape = levels[0].shape
    if np.dtype(levels[0].dtype).kind not in "buif":
        raise ValueError(f"its values are {levels[0].dtype}, not integers or real numbers.")
    if not axes.count("Y") == axes.count("X") == 1:
        raise ValueError(f"its axes ({axes}) do not include one Y and one X.")
    swapped, backwards = _ORIENTATIONS.get(orientation, (False, ""))
    shown = axes.translate(str.maketrans("YX", "XY")) if swapped else axes
    kept = [axis for axis, letter in enumerate(axes) if shape[axis] > 1 or letter in "YX"]
    order = tuple(sorted(kept, key=lambda axis: "ZYXC".find(shown[axis])))
    flipped = tuple(shown.index(letter) for letter in backwards)
    letters = "".join(shown[axis] for axis in order)
    stated = [sizes.get(axes[axis]) for axis in order if axes[axis] in "ZYX"]
    spacing = tuple(size for size in stated if size) if all(stated) else None

    views = tuple(_View(level, order, flipped).array() for level in levels)
    if mask is not None:
        mask = _View(mask, tuple(axis for axis in order if axes[axis] != "C"), flipped).array()
    return Image(
        views[0],
        channel_axis=-1 if "C" in letters else None,
        rgb=rgb,
        value_range=value_range,
        spacing=spacing,
        unit=MICROMETRES if spacing else PIXELS,
        spatial_ndim=len(stated),
        axes=letters,
        mask=mask,
        levels=views if is_lazy(views[0]) else (),
        channel_names=telling(names, views[0].shape[-1]) if "C" in letters else None,
    )


def is_side_image(name: str) -> bool:
    """Whether this is a scanner's name for a picture that it stores beside a slide."""
    return bool(_SIDE_IMAGE.fullmatch(name))


def separate_images(path: Path, count: int) -> tuple[str, ...]:
    """Return a note if a file holds more images than the one that is read."""
    return (f"{path.name} holds {count} separate images; only the first is read.",) * (count > 1)


def larger_overview(path: Path, first: Array, read: Array) -> tuple[str, ...]:
    """Return a note if a file's first image has been passed over for a smaller one."""
    note = f"The first image of {path.name} is taken for an overview, and a smaller one is read."
    return (note,) * (first.size > read.size)


def exceeds(values: NDArray[Any], bits: int) -> bool:
    """Whether an image needs more than so many bits. A few hot pixels do not count."""
    return bool(np.count_nonzero(values >= 2**bits) > _HOT_SHARE * values.size)


def full_16_bit_range(values: NDArray[np.generic]) -> ValueRange | None:
    """Return the range of a 16-bit picture, unless it may hold a camera's 12 or 14 bits."""
    return (0, 65535) if values.dtype == np.uint16 and exceeds(values, 14) else None


def numbers_behind(palette: NDArray[np.uint8]) -> bool:
    """Whether a label image with this palette has its numbers in the indices, not in the greys shown.

    That is so under a blank table, ImageJ's inverting one, and colours that begin with black for 0.
    """
    if (palette == palette[:, :1]).all():
        return not palette.any() or np.array_equal(palette[:, 0], range(255, -1, -1))
    return not palette[0].any()
