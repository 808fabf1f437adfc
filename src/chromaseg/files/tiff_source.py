"""Reading windows of a TIFF, and of its mask, in any process."""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tifffile import TiffFile, TiffPageSeries

from chromaseg.files.limits import blame
from chromaseg.files.tiff_index import index_level
from chromaseg.files.tiff_series import open_tiff
from chromaseg.files.tiff_tiles import Level
from chromaseg.tiles import Window, Windowed


def _index(series: TiffPageSeries, labels: bool) -> tuple[Level, ...]:
    return tuple(index_level(level, number, labels) for number, level in enumerate(series.levels))


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


@lru_cache(maxsize=8)
def _index_file(path: Path, stamp: tuple[int, int], series: int, labels: bool) -> tuple[Level, ...]:
    with open_tiff(path) as file:
        return _index(file.series[series], labels)


@dataclass(frozen=True, eq=False)
class Source:
    """An image's index. Only its name is pickled: each process indexes the file once for itself."""

    path: Path
    stamp: tuple[int, int]
    series: int
    labels: bool
    levels: tuple[Level, ...] = ()

    @classmethod
    def of(cls, file: TiffFile, series: int, labels: bool) -> Source:
        path = Path(file.filehandle.path)
        return cls(path, _stamp(path), series, labels, _index(file.series[series], labels))

    def __reduce__(self) -> tuple[Any, ...]:
        return Source, (self.path, self.stamp, self.series, self.labels)

    def level(self, number: int) -> Level:
        with blame(self.path):
            if _stamp(self.path) != self.stamp:
                raise ValueError("the file has changed since it was opened. Open it again.")
            levels = self.levels or _index_file(self.path, self.stamp, self.series, self.labels)
            return levels[number]

    def pixels(self, number: int, window: Window) -> NDArray[Any]:
        return self.level(number).pixels(window)


@dataclass(frozen=True)
class _Mask:
    source: Source
    no_data: float | None
    stored: Source | None

    def __call__(self, window: Window) -> NDArray[Any]:
        level = self.source.level(0)
        kept, colours = level.scanned(window), level.pages[0].colours
        if colours.grey_alpha:
            kept &= level.pixels((*window[:-1], slice(1, 2))) > 0
        if self.no_data is not None:
            values = level.pixels((*window[:-1], slice(0, level.shape[-1] - colours.alpha)))
            # In a picture, 0 or 255 may well be one channel of a real colour.
            missing = np.all if level.dtype.kind == "u" else np.any
            with np.errstate(over="ignore"):  # It may be stated in double precision.
                kept &= ~missing(values == self.no_data, axis=-1, keepdims=True)
        if self.stored:
            kept &= self.stored.pixels(0, window[-4:]) > 0
        return kept


def mask_of(file: TiffFile, source: Source) -> Windowed | None:
    """Return where an image has pixels, with one channel, unless that is everywhere."""
    base, stored = source.levels[0], None
    if (number := source.series + 1) < len(file.series):
        following = file.series[number]
        if following.keyframe.is_mask and following.shape == base.shape[-3:-1]:
            stored = Source.of(file, number, False)
    stated, no_data = file.series[source.series].keyframe.tags.valueof("GDAL_NODATA"), None
    if stated and base.pages[0].colours.palette is None:
        with suppress(ValueError):  # Such as "1.#QNAN". NaN is left out anyway.
            no_data = float(stated.replace(",", "."))
    if not (stored or no_data is not None or base.pages[0].colours.grey_alpha or base.has_gaps):
        return None
    return Windowed((*base.shape[:-1], 1), np.dtype(bool), _Mask(source, no_data, stored))
