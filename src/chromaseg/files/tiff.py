"""Reading TIFF and the formats built on it: ImageJ, OME-TIFF, SVS and NDPI."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray
from tifffile import TiffFile, TiffPageSeries

from chromaseg.files.arranging import MAYBE_CHANNELS, arrange, exceeds, full_16_bit_range
from chromaseg.files.calibration import from_density, micrometres
from chromaseg.files.limits import blame, check_memory, fits_memory
from chromaseg.files.tiff_index import check_size, index_level, page_axes
from chromaseg.files.tiff_tiles import Level, strictly
from chromaseg.image import Image, ValueRange
from chromaseg.tiles import Array, Window, Windowed, read_window

LAZY_STACK_BYTES = 2**29

_RESOLUTION_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "um"}
_SIDE_IMAGES = ("thumbnail", "label", "macro", "overview", "map")
_NOT_ALPHA = "The file says RGBA, but its alpha varies like a signal. It is read as four channels."


def read_tiff(path: Path, labels: bool) -> Image:
    """Read the file's first image: lazily if it is tiled, a pyramid or a large stack."""
    source = _Source(path.resolve(), _stamp(path), labels)
    with _open(path) as file:
        series = file.series[0]
        check_size(series)
        notes = _other_images(file, path)
        ome = _ome_pixels(file)
        sizes = _pixel_sizes(file, ome)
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
            image = arrange(stored, _one_channel_axis(series.axes), rgb=False, sizes=sizes)
            return replace(image, notes=notes)
        source.levels = _index(series, labels)
        orientation = int(series.keyframe.tags.valueof("Orientation", 1))
        large = series.nbytes > LAZY_STACK_BYTES or not fits_memory(series.nbytes)
        lazy = series.keyframe.is_tiled or len(source.levels) > 1 or (large and bool(axes))

    base = source.levels[0]
    colours = base.pages[0].colours
    grey_alpha = colours.alpha and not colours.rgb
    levels: list[Array] = [
        Windowed(
            (*level.shape[:-1], level.shape[-1] - grey_alpha),
            level.dtype,
            _Pixels(source, n),
            (*[1] * len(axes), *level.segment, level.shape[-1]),
        )
        for n, level in enumerate(source.levels)
    ]
    mask: Array = None
    if grey_alpha or base.has_gaps:
        mask = Windowed((*base.shape[:-1], 1), np.dtype(bool), _Mask(source, grey_alpha))
    if not lazy:
        levels, mask = [levels[0][()]], None if mask is None else mask[()]

    # Axes of length 1 are dropped, so their letters must not hide a real Z or C.
    axes += ("Z" if base.shape[-4] > 1 else "Q") + "YX" + ("S" if levels[0].shape[-1] > 1 else "Q")
    image = arrange(
        levels,
        _one_channel_axis(axes),
        rgb=colours.rgb,
        sizes=sizes,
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


def _is_opacity(level: Array) -> bool:
    """Whether the last sample is often at its highest, in the middle of a level's first plane."""
    *planes, rows, columns, _ = level.shape
    middle = (slice(max(0, n // 2 - 512), min(n, n // 2 + 512)) for n in (rows, columns))
    alpha = read_window(level, (*[slice(0, 1)] * len(planes), *middle, slice(3, 4)))
    return bool(10 * np.count_nonzero(alpha == alpha.max()) >= np.count_nonzero(alpha))


def _one_channel_axis(axes: str) -> str:
    """Samples are the channels; beside them, an axis of colour pictures counts frames."""
    return axes.replace("C", "I").replace("S", "C") if "S" in axes else axes


@contextmanager
def _open(path: Path) -> Iterator[TiffFile]:
    with ExitStack() as stack:
        stack.enter_context(strictly())
        file = stack.enter_context(TiffFile(path))
        if not file.series:
            raise ValueError("it holds no image, so it is damaged or cut short.")
        if file.is_shaped and len(file.series) == len(file.pages) > 1:
            # tifffile describes each appended page as an image, where a viewer shows a stack.
            file = stack.enter_context(TiffFile(path, is_shaped=False))
        yield file


def _other_images(file: TiffFile, path: Path) -> tuple[str, ...]:
    others = [
        series
        for series in file.series[1:]
        if not series.keyframe.is_reduced and not series.name.lower().startswith(_SIDE_IMAGES)
    ]
    note = f"{path.name} holds {len(others) + 1} separate images; only the first is read."
    return (note,) if others else ()


def _ome_pixels(file: TiffFile) -> dict[str, str]:
    if not file.ome_metadata:
        return {}
    pixels = ElementTree.fromstring(file.ome_metadata).find(".//{*}Pixels")
    return {} if pixels is None else pixels.attrib


def _pixel_sizes(file: TiffFile, ome: dict[str, str]) -> dict[str, float | None]:
    page = file.series[0].keyframe
    if "PhysicalSizeX" in ome:
        return {
            axis: micrometres(
                ome.get(f"PhysicalSize{axis}"), ome.get(f"PhysicalSize{axis}Unit", "um")
            )
            for axis in "ZYX"
        }
    if page.is_svs and (stated := re.search(r"\|\s*MPP\s*=\s*(\d*[.,]?\d+)", page.description)):
        return dict.fromkeys("YX", micrometres(stated[1].replace(",", "."), "um"))
    density = {}
    for axis in "YX":
        pixels, length = page.tags.valueof(f"{axis}Resolution", (0, 1))[:2]
        density[axis] = pixels / length if length else 0
    notes = file.imagej_metadata or (file.shaped_metadata or [{}])[0]
    unit = notes.get("unit")
    # ImageJ turns the dpi of any picture that it opens into a calibration in inches.
    if micrometres(1, unit) and unit != "inch":
        sizes = {axis: 1 / value if value else None for axis, value in density.items()}
        sizes["Z"] = abs(notes.get("spacing", 1))
        return {c: micrometres(sizes[c], notes.get(f"{c.lower()}unit", unit)) for c in "ZYX"}
    unit = _RESOLUTION_UNITS.get(page.resolutionunit)
    return {axis: from_density(value, unit) for axis, value in density.items()}


def _index(series: TiffPageSeries, labels: bool) -> tuple[Level, ...]:
    return tuple(index_level(level, number, labels) for number, level in enumerate(series.levels))


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


@lru_cache(maxsize=8)
def _index_file(path: Path, stamp: tuple[int, int], labels: bool) -> tuple[Level, ...]:
    with _open(path) as file:
        return _index(file.series[0], labels)


@dataclass(eq=False)
class _Source:
    """A file's index. Only its name is pickled: each process indexes the file once for itself."""

    path: Path
    stamp: tuple[int, int]
    labels: bool
    levels: tuple[Level, ...] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Source, (self.path, self.stamp, self.labels)

    def level(self, number: int) -> Level:
        with blame(self.path):
            if _stamp(self.path) != self.stamp:
                raise ValueError("the file has changed since it was opened. Open it again.")
            return (self.levels or _index_file(self.path, self.stamp, self.labels))[number]


@dataclass(frozen=True)
class _Pixels:
    source: _Source
    number: int

    def __call__(self, window: Window) -> NDArray[Any]:
        return self.source.level(self.number).pixels(window)


@dataclass(frozen=True)
class _Mask:
    source: _Source
    grey_alpha: bool

    def __call__(self, window: Window) -> NDArray[Any]:
        level = self.source.level(0)
        if self.grey_alpha:
            return level.pixels((*window[:-1], slice(1, 2))) > 0
        return level.scanned(window)
