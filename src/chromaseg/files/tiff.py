"""Reading TIFF and the formats built on it: ImageJ, OME-TIFF, SVS and NDPI."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, fromstring

import numpy as np
from tifffile import TiffFile, TiffPageSeries

from chromaseg.files.arranging import MAYBE_CHANNELS, arrange, exceeds, full_16_bit_range
from chromaseg.files.limits import check_memory, fits_memory
from chromaseg.files.tiff_index import check_size, page_axes
from chromaseg.files.tiff_series import main_image, open_tiff
from chromaseg.files.tiff_sizes import ome_pixels, pixel_sizes
from chromaseg.files.tiff_source import Source, mask_of
from chromaseg.image import Image, ValueRange
from chromaseg.tiles import Array, Windowed, read_window

LAZY_STACK_BYTES = 2**29

# What Bio-Formats and "Images to Stack" leave as the label of a slice.
_PROVENANCE = re.compile(r"c:\d+/\d+|\.(tiff?|png|jpe?g|bmp)\b", re.I)
_NOT_ALPHA = "The file says RGBA, but its alpha varies like a signal. It is read as four channels."


def read_tiff(path: Path, labels: bool) -> Image:
    """Read the file's main image: lazily if it is tiled, a pyramid or a large stack."""
    with open_tiff(path) as file:
        number, notes = main_image(file)
        check_size(series := file.series[number])
        ome = ome_pixels(file, series)
        sizes = pixel_sizes(file, series, ome.attrib)
        names = _marker_names(series) if series.kind == "qpi" else _channel_names(file, ome)
        # Unless it is told, tifffile guesses from an array's shape what the axes and samples are.
        guessed = series.keyframe.software.startswith("tifffile")
        if (
            guessed
            and series.axes[-3:] == "QYX"
            and 1 < series.shape[-1] < min(series.shape[-3:-1])
        ):
            notes += (MAYBE_CHANNELS,)
        axes = page_axes(series)
        if axes is None:
            check_memory(series.nbytes)
            stored = [series.asarray()]
            image = arrange(
                stored, _one_channel_axis(series.axes), rgb=False, sizes=sizes, names=names
            )
            return replace(image, notes=notes)
        source = Source.of(file, number, labels)
        mask: Array = mask_of(file, source)
        orientation = int(series.keyframe.tags.valueof("Orientation", 1))
        large = series.nbytes > LAZY_STACK_BYTES or not fits_memory(series.nbytes)
        lazy = series.keyframe.is_tiled or len(source.levels) > 1 or (large and bool(axes))

    base = source.levels[0]
    colours = base.pages[0].colours
    levels: list[Array] = [
        Windowed(
            (*level.shape[:-1], level.shape[-1] - colours.grey_alpha),
            level.dtype,
            partial(source.pixels, n),
            (*[1] * len(axes), *level.segment, level.shape[-1]),
        )
        for n, level in enumerate(source.levels)
    ]
    if not lazy:
        levels, mask = [levels[0][()]], None if mask is None else mask[()]

    # Axes of length 1 are dropped, so their letters must not hide a real Z or C.
    axes += ("Z" if base.shape[-4] > 1 else "Q") + "YX" + ("S" if levels[0].shape[-1] > 1 else "Q")
    image = arrange(
        levels,
        _one_channel_axis(axes),
        rgb=colours.rgb,
        sizes=sizes,
        names=names,
        mask=mask,
        orientation=orientation,
    )
    if guessed and colours.rgb and colours.alpha and not _is_opacity(levels[-1]):
        image, notes = replace(image, rgb=False), (*notes, _NOT_ALPHA)
    bits = min(max(8, colours.bits), int(ome.get("SignificantBits", 64)))
    narrow = base.dtype.kind == "u" and 0 < bits < 8 * base.dtype.itemsize
    value_range: ValueRange | None = None
    if narrow and (lazy or not exceeds(image.data, bits)):
        value_range = 0, 2**bits - 1
    elif image.rgb and not lazy:
        value_range = full_16_bit_range(image.data[..., :3])
    return replace(image, value_range=value_range, notes=notes)


def _channel_names(file: TiffFile, ome: Element) -> list[str]:
    """Return OME's names, or the labels of a hyperstack's first slices unless they tell of files."""
    notes = file.imagej_metadata or {}
    labels = list(notes.get("Labels", ()))[: notes.get("channels", 0)]
    words = [re.split(r"[ _]", label.partition("\n")[0]) for label in labels]
    # A word in every label names the sample.
    names = [
        " ".join(one for one in own if not all(one in other for other in words)) for own in words
    ]
    names = [] if any(map(_PROVENANCE.search, names)) else names
    return [channel.get("Name", "") for channel in ome.findall("{*}Channel")] or names


def _marker_names(series: TiffPageSeries) -> list[str]:
    """Return what Akoya's description of each page calls its marker, or else its filter."""
    with suppress(ParseError):
        notes = [fromstring(page.aspage().description) for page in series if page]
        return [one.findtext("Biomarker") or one.findtext("Name", "") for one in notes]
    return []


def _is_opacity(level: Array) -> bool:
    """Whether the last sample is often at its highest, in the middle of a level's first plane."""
    *planes, rows, columns, _ = level.shape
    middle = (slice(max(0, n // 2 - 512), min(n, n // 2 + 512)) for n in (rows, columns))
    alpha = read_window(level, (*[slice(0, 1)] * len(planes), *middle, slice(3, 4)))
    return bool(10 * np.count_nonzero(alpha == alpha.max()) >= np.count_nonzero(alpha))


def _one_channel_axis(axes: str) -> str:
    """Samples are the channels; beside them, an axis of colour pictures counts frames."""
    return axes.replace("C", "I").replace("S", "C") if "S" in axes else axes
