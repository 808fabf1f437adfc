"""Writing labels to a calibrated, lossless file whose format the suffix chooses."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from chromaseg import tiles
from chromaseg.arrays import as_image, as_plane
from chromaseg.files import FilePath, labels_tiff
from chromaseg.files.atomic import atomic
from chromaseg.files.label_info import Color, describe
from chromaseg.files.pyramid import Labels, Pyramid, build
from chromaseg.image import Image
from chromaseg.tiles import Array, Window, chunk_shape, is_lazy, read_window


def write_labels(
    path: FilePath,
    labels: Array,
    *,
    like: Image | None = None,
    colors: Sequence[Color] | None = None,
) -> None:
    """Write uint8 labels, numpy or lazy, to a ``.tif``, ``.tiff`` or ``.zarr`` path.

    ``like`` gives the pixel size and the meaning of the axes. ``colors`` holds (r, g, b) on 0-1
    for labels 1, 2, …. Small labels in memory become a plain TIFF, and others a tiled pyramid.
    """
    labels = as_plane(labels, "labels")
    like = like if isinstance(like, Image | None) else as_image(like)
    if labels.dtype != np.uint8:
        raise ValueError(f"Labels must be uint8, not {labels.dtype}. Convert them with astype.")
    if _is_zarr(Path(path)) or is_lazy(labels) or labels.size > tiles.TILE_SIDE**2:
        depth = chunk_shape(labels)[-3] if len(labels.shape) > 2 else 1
        stream_labels(
            path, labels.shape, partial(_look_up, labels), depth, like=like, colors=colors
        )
        return
    info = describe(labels.shape, like, colors)
    with atomic(path) as temporary:
        labels_tiff.write_plain(temporary, labels, info)


def stream_labels[T](
    path: FilePath,
    shape: tuple[int, ...],
    label_tile: Callable[[Window], tuple[Labels, T]],
    depth: int = 1,
    *,
    like: Image | None = None,
    colors: Sequence[Color] | None = None,
) -> list[T]:
    """Write a pyramid of labels that are computed window by window, in bounded memory.

    ``label_tile`` is called once for each window of a grid ``depth`` planes deep, on threads or on the
    active cluster. It returns the labels and a small value; the values come back in grid order.
    """
    write, compress = labels_tiff.write_pyramid, labels_tiff.compress
    if _is_zarr(Path(path)):
        from chromaseg.files import labels_zarr

        labels_zarr.check_replaceable(Path(path))
        write, compress = labels_zarr.write_pyramid, labels_zarr.compress
    info, pyramid = describe(shape, like, colors), Pyramid.of(tuple(shape), compress)
    values: list[T] = []
    with atomic(path) as temporary:
        write(temporary, pyramid, build(pyramid, label_tile, depth, values), info)
    return values


def _is_zarr(path: Path) -> bool:
    if path.suffix.lower() not in (".tif", ".tiff", ".zarr"):
        raise ValueError(f"Cannot write labels to {path}: end the name in .tif, .tiff or .zarr.")
    return path.suffix.lower() == ".zarr"


def _look_up(labels: Array, window: Window) -> tuple[Labels, None]:
    return read_window(labels, window), None
