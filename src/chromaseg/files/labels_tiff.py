"""Writing labels as TIFF: a plain ImageJ file, or a tiled OME-TIFF pyramid."""

import math
import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from isal import isal_zlib
from tifffile import TiffWriter

from chromaseg.files.label_info import LabelInfo
from chromaseg.files.pyramid import STEP, Labels, Pyramid, Tile

_CLASSIC_TIFF_BYTES = 2**32 - 2**26
_COLOR_MAP = 320
_GREY: dict[str, Any] = {"dtype": np.uint8, "photometric": "minisblack", "compression": "zlib"}


def compress(labels: Labels) -> bytes:
    return isal_zlib.compress(np.ascontiguousarray(labels).data, 1)


def write_plain(path: Path, labels: Labels, info: LabelInfo) -> None:
    """Write a page for each plane, described as ImageJ does."""
    # Beside grey photometry a colour map tints the labels in ImageJ, and other readers ignore it.
    # Every page needs it: ImageJ opens only the first of pages that differ.
    table = np.zeros((256, 3), np.uint16)
    table[1 : len(info.colors) + 1] = np.reshape(info.colors, (-1, 3)) * 257
    tags = [(_COLOR_MAP, "H", table.size, table.T.ravel().tolist(), False)] if info.colors else []
    with TiffWriter(path, imagej=info.frames <= 1, ome=False) as file:
        file.write(
            map(compress, labels.reshape(-1, *labels.shape[-2:])),
            shape=labels.shape,
            rowsperstrip=labels.shape[-2],
            extratags=tags,
            **_GREY,
            **_imagej_calibration(info),
        )


def write_pyramid(path: Path, pyramid: Pyramid, tiles: Iterable[Tile], info: LabelInfo) -> None:
    """Write OME-TIFF; labels with several frame axes, which OME lacks, get a single level."""
    ome = info.frames <= 1
    levels = pyramid.levels if ome else 1
    sizes = (math.prod(pyramid.grid(level)) * math.prod(pyramid.tile) for level in range(levels))
    big = 1.1 * sum(sizes) + 1024 * levels * math.prod(pyramid.shape[:-2]) > _CLASSIC_TIFF_BYTES
    # Tiles arrive by window with the levels mixed, and the file needs them by level and row. Those
    # of the plane that is being written wait in memory for their turn, and the others on disk.
    arriving, early = iter(tiles), dict[tuple[int, ...], bytes]()
    spans = [np.zeros((*pyramid.grid(level), 2), np.int64) for level in range(pyramid.levels)]
    with tempfile.TemporaryFile(dir=path.parent) as spool:

        def put(tile: Tile) -> None:
            spans[tile.level][tile.place] = spool.seek(0, os.SEEK_END), len(tile.data)
            spool.write(tile.data)

        def in_order(level: int) -> Iterator[bytes]:
            for place in np.ndindex(pyramid.grid(level)):
                while place not in early and not spans[level][place][1]:
                    tile = next(arriving)
                    if (tile.level, tile.place[:-2]) == (level, place[:-2]):
                        early[tile.place] = tile.data
                    else:
                        put(tile)
                if place in early:
                    yield early.pop(place)
                else:
                    start, length = spans[level][place].tolist()
                    spool.seek(start)
                    yield spool.read(length)

        with TiffWriter(path, bigtiff=big, ome=ome) as file:
            for level in range(levels):
                options = _ome_options(info, level, levels) if ome else _imagej_calibration(info)
                file.write(
                    in_order(level),
                    shape=pyramid.level_shape(level),
                    tile=pyramid.tile,
                    **_GREY,
                    **options,
                )
                for tile in arriving:
                    put(tile)


def _axes(info: LabelInfo) -> str:
    return ("T" if info.frames == 1 else "Q" * info.frames) + info.space


def _imagej_calibration(info: LabelInfo) -> dict[str, Any]:
    metadata: dict[str, Any] = {"axes": _axes(info)}
    if not info.sizes:
        return {"metadata": metadata}
    metadata["unit"] = "um"
    if "Z" in info.sizes:
        metadata["spacing"] = info.sizes["Z"]
    resolution = (1 / info.sizes["X"], 1 / info.sizes["Y"])
    return {"metadata": metadata, "resolution": resolution, "resolutionunit": "none"}


def _ome_options(info: LabelInfo, level: int, levels: int) -> dict[str, Any]:
    options: dict[str, Any] = {"subfiletype": 1, "metadata": None}
    if level == 0:
        sizes = {f"PhysicalSize{axis}": size for axis, size in info.sizes.items()}
        options = {"subifds": levels - 1, "metadata": {"axes": _axes(info), **sizes}}
    if info.sizes:
        options["resolution"] = tuple(1e4 / (info.sizes[axis] * STEP**level) for axis in "XY")
        options["resolutionunit"] = "centimeter"
    return options
