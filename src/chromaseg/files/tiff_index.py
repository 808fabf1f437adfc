"""Finding where each level of a TIFF keeps its pixels."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from imagecodecs import lerc_decode
from numpy.typing import NDArray
from tifffile import COMPRESSION, PHOTOMETRIC, TiffPage, TiffPageSeries

from chromaseg.files.limits import check_memory, check_pixels
from chromaseg.files.tiff_colours import colours_of, label_colours
from chromaseg.files.tiff_tiles import Level, Page

_END_OF_JPEG = b"\xff\xd9"
# tifffile reckons with the 162 bytes before a grey plane.
_MICRO_MANAGER_RGB_HEADER = 168


def page_axes(series: TiffPageSeries) -> str | None:
    """Return the letters of the axes that count pages.

    None where the description gives the pages' own axes another meaning, as for a "YXC" array
    that was saved as a page per row.
    """
    page = series.keyframe
    own = [(c, size) for c, size in zip(page.axes, page.shape, strict=True) if size > 1]
    count = len(series.axes)
    while count and (math.prod(series.shape[count:]) < page.size or "Y" in series.axes[:count]):
        count -= 1
    named = zip(series.axes[count:].replace("C", "S"), series.shape[count:], strict=True)
    return series.axes[:count] if [pair for pair in named if pair[1] > 1] == own else None


def check_size(series: TiffPageSeries) -> None:
    """Refuse an impossible header, or a page or tile that cannot be decoded in memory."""
    page = series.keyframe
    if page.dtype is None:
        raise ValueError(f"samples of {page.bitspersample} bits in this format are not supported.")
    check_pixels(tuple(n for n, c in zip(series.shape, series.axes, strict=True) if c not in "CS"))
    check_memory(math.prod(page.chunks) * page.dtype.itemsize if page.is_tiled else page.nbytes)


def index_level(series: TiffPageSeries, number: int, labels: bool) -> Level:
    """Index a level of an open file. The result holds no file open."""
    check_size(series)
    key, axes = series.keyframe, page_axes(series) or ""
    leading = series.shape[: len(axes)]
    separate, *extent, _ = key.shaped
    tile = (key.tiledepth, key.tilelength, key.tilewidth)
    segment = tile if key.is_tiled else (1, key.rowsperstrip, key.imagewidth)
    grid = (separate, *(math.ceil(size / step) for size, step in zip(extent, segment, strict=True)))

    # Described channels outrank the tags: tifffile calls any three or four planes RGB, and ImageJ
    # stores the first channel's display colours as a palette.
    channels = ("C" in series.axes or series.kind == "lsm") and (
        key.photometric == PHOTOMETRIC.PALETTE or (separate > 1 and "S" not in series.axes)
    )
    colours = colours_of(key, channels=channels)
    colours = label_colours(key, colours) if labels else colours
    own_palettes = colours.palette is not None and series.kind in ("generic", "uniform")
    pages = []
    for index, (path, offsets, lengths) in enumerate(_locations(series, math.prod(leading))):
        if not offsets.size == lengths.size >= math.prod(grid):
            raise ValueError("its list of tiles or strips is incomplete, so it is damaged.")
        lengths = np.where(offsets > 0, lengths, 0)
        if (offsets + lengths)[lengths > 0].max(initial=0) > path.stat().st_size:
            raise ValueError(f"the file is cut short: pixels of level {number} lie past its end.")
        if not key.is_tiled and not lengths[: math.prod(grid)].all():
            raise ValueError("some of its strips hold no pixels, so it is damaged.")
        if own_palettes:
            colours = colours_of(_page(series, index).aspage(), channels=False)
        offsets, lengths = (a[: math.prod(grid)].reshape(grid) for a in (offsets, lengths))
        pages.append(Page(path, offsets, lengths, lengths.all(axis=0), colours))

    shown = colours.show(np.zeros((1, 1, key.samplesperpixel), key.dtype))
    shape = (*leading, *extent, shown.shape[-1])
    return Level(number, shape, shown.dtype, segment, tuple(pages), _Decoder(key))


def _page(series: TiffPageSeries, index: int) -> Any:
    page = series[index]
    if page is None:
        raise ValueError(
            f"plane {index} is missing. Keep the files of a set in one folder, and save a run "
            "that was stopped early as a stack of its own."
        )
    return page


def _locations(
    series: TiffPageSeries, count: int
) -> list[tuple[Path, NDArray[np.int64], NDArray[np.int64]]]:
    def locate(page: Any) -> tuple[Path, NDArray[np.int64], NDArray[np.int64]]:
        path, offsets = Path(page.parent.filehandle.path), np.array(page.dataoffsets, np.int64)
        if series.kind == "mmstack" and page.offset and series.keyframe.samplesperpixel > 1:
            offsets = offsets.clip(page.offset + _MICRO_MANAGER_RGB_HEADER)
        return path, offsets, np.array(page.databytecounts, np.int64)

    if count == 1 or series.is_multifile or series.dataoffset is None:
        return [locate(_page(series, index)) for index in range(count)]
    # Planes lie end to end, and in ImageJ's large stacks only the first has a header.
    path, offsets, lengths = locate(_page(series, 0))
    if series.dataoffset + series.nbytes > path.stat().st_size:
        raise ValueError("the file is cut short: pixels lie past its end.")
    return [(path, offsets + index * series.keyframe.nbytes, lengths) for index in range(count)]


class _Decoder:
    """Decodes one stored segment to (depth, rows, columns, samples), from any thread."""

    def __init__(self, page: TiffPage) -> None:
        self._decode = page.decode
        self._tables = {"jpegtables": page.jpegtables, "jpegheader": page.jpegheader}
        # NDPI's tiles are stretches of one JPEG stream, so they have no end marker of their own.
        self._whole_jpeg = page.compression == COMPRESSION.JPEG and page.jpegheader is None
        self._lerc_floats = (
            page.compression == COMPRESSION.LERC and np.dtype(page.dtype).kind == "f"
        )

    def __call__(self, stored: bytes, index: int) -> NDArray[Any]:
        # libjpeg paints what is missing grey, without an error.
        if self._whole_jpeg and stored.rfind(_END_OF_JPEG) < 0:
            raise ValueError("its JPEG data is damaged or cut short.")
        values = np.asarray(self._decode(stored, index, **self._tables)[0])
        # LERC keeps NaN in a mask of its own, which tifffile drops.
        if self._lerc_floats and (valid := lerc_decode(stored, masks=True)[1]) is not None:
            values[0, ~valid] = np.nan
        return values
