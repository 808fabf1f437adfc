"""Decoding the tiles or strips of a TIFF that a window touches."""

import itertools
import logging
import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from chromaseg.files.limits import blame, unreadable
from chromaseg.files.tiff_colours import Colours
from chromaseg.tiles import Window, shape_of

_local = threading.local()


def _intercept(record: logging.LogRecord) -> bool:
    faults = getattr(_local, "faults", None)
    if faults is None:
        return True
    if record.levelno < logging.ERROR:  # It says this of any BIF. Overlapping tiles are refused.
        return "not stitched" not in record.getMessage()
    faults.append(record.getMessage())
    return False


logging.getLogger("tifffile").addFilter(_intercept)


@contextmanager
def strictly() -> Iterator[None]:
    """Raise for damage that tifffile only logs, going on with zeros or with fewer pages."""
    outer, faults = getattr(_local, "faults", None), list[str]()
    _local.faults = faults
    try:
        yield
    finally:
        _local.faults = outer
    if faults:
        raise ValueError(f"the file is damaged or cut short ({faults[0]}).")


# Neighbouring tiles come in one read, which spares handing the GIL over for each.
_READ_AHEAD = 1 << 17


@dataclass(frozen=True, eq=False)
class Page:
    """Where the segments (tiles or strips) of a page lie, indexed by (sample, z, row, column).

    ``scanned`` has no sample axis: it says where every sample was stored.
    """

    path: Path
    offsets: NDArray[np.int64]
    lengths: NDArray[np.int64]
    scanned: NDArray[np.bool_]
    colours: Colours


@dataclass(frozen=True, eq=False)
class Level:
    """One resolution of a TIFF, of shape (pages..., depth, rows, columns, shown channels)."""

    number: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    segment: tuple[int, int, int]
    pages: tuple[Page, ...]
    decode: Callable[[bytes, int], NDArray[Any]]

    @property
    def has_gaps(self) -> bool:
        """Whether some segments were never scanned."""
        return not all(page.scanned.all() for page in self.pages)

    def pixels(self, window: Window) -> NDArray[Any]:
        """Return the shown values in a window. Gaps are white in colour images, else 0."""
        values = np.empty(shape_of(window), self.dtype)
        for place, page in self._pages(window):
            with blame(page.path), page.path.open("rb", _READ_AHEAD) as file:
                for cell, inside, target in self._segments(window):
                    if page.scanned[cell]:
                        shown = self._read(file, page, cell)
                        values[place][target] = shown[inside][..., window[-1]]
                    else:
                        values[place][target] = page.colours.rgb * page.colours.full_scale(
                            self.dtype
                        )
        return values

    def scanned(self, window: Window) -> NDArray[np.bool_]:
        """Return where a window holds pixels, with one channel and without reading the file."""
        values = np.empty(shape_of(window), bool)
        for place, page in self._pages(window):
            for cell, _, target in self._segments(window):
                values[place][target] = page.scanned[cell]
        return values

    def _pages(self, window: Window) -> Iterator[tuple[tuple[int, ...], Page]]:
        for place in np.ndindex(shape_of(window[:-4])):
            number = 0
            for index, part, size in zip(place, window, self.shape, strict=False):
                number = number * size + part.start + index
            yield place, self.pages[number]

    def _segments(self, window: Window) -> Iterator[tuple[tuple[int, ...], Window, Window]]:
        """Yield each segment's place in the grid, and the overlap within it and the window."""
        overlaps = map(_overlaps, window[-4:-1], self.segment, strict=True)
        for along_axes in itertools.product(*overlaps):
            cell, inside, target = zip(*along_axes, strict=True)
            yield cell, inside, target

    def _read(self, file: IO[bytes], page: Page, cell: tuple[int, ...]) -> NDArray[Any]:
        _, depths, rows, columns = page.offsets.shape
        planes = []
        try:
            with strictly():
                for sample in range(len(page.offsets)):
                    file.seek(page.offsets[sample, *cell])
                    stored = _read_exactly(file, int(page.lengths[sample, *cell]))
                    index = ((sample * depths + cell[0]) * rows + cell[1]) * columns + cell[2]
                    planes.append(self.decode(stored, index))
            samples = planes[0] if len(planes) == 1 else np.concatenate(planes, axis=-1)
            shown = page.colours.show(samples.reshape(-1, *samples.shape[2:]))
        except Exception as error:
            row, column = cell[1] * self.segment[1], cell[2] * self.segment[2]
            place = f"{page.path}, level {self.number}, tile at row {row}, column {column}"
            if len(self.pages) > 1:
                place += f" of page {self.pages.index(page)}"
            raise unreadable(place, error) from error
        return shown.reshape(*samples.shape[:3], -1)


def _overlaps(part: slice, step: int) -> Iterator[tuple[int, slice, slice]]:
    for cell in range(part.start // step, math.ceil(part.stop / step)):
        origin = cell * step
        first, last = max(part.start, origin), min(part.stop, origin + step)
        yield (
            cell,
            slice(first - origin, last - origin),
            slice(first - part.start, last - part.start),
        )


def _read_exactly(file: IO[bytes], length: int) -> bytes:
    stored = file.read(length)
    if len(stored) < length:
        raise ValueError("the file is cut short.")
    return stored
