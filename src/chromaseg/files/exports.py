"""Saving a result as labels, as an overlay with a legend, or as outlines."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from chromaseg.classes import PixelClass, checked_names, chosen
from chromaseg.files import FilePath
from chromaseg.files.atomic import atomic
from chromaseg.files.labels import write_labels
from chromaseg.files.overlay import overlay
from chromaseg.image import MICROMETRES, PIXELS, Image
from chromaseg.measurements.splitting import told_apart
from chromaseg.model import Model
from chromaseg.notes import check_kind
from chromaseg.pixels import Pixels
from chromaseg.preview import Preview, preview_of
from chromaseg.result import Result
from chromaseg.tiles import Array

OVERLAY_SIDE = 2048
_SPECKLE = 16
_OTHER_FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".tif": "TIFF", ".tiff": "TIFF"}


def described(pixels: Pixels) -> Image:
    """Return an image's description with the pixel size and axes that were used for it."""
    unit = MICROMETRES if pixels.spacing else PIXELS
    return replace(
        pixels.image, spacing=pixels.spacing, unit=unit, spatial_ndim=pixels.spatial_ndim
    )


def label_colors(classes: Sequence[PixelClass]) -> list[tuple[float, float, float]]:
    """Return the colour of every label up to the highest."""
    colors = {entry.label: entry.rgb for entry in classes}
    return [colors.get(label, (0.0, 0.0, 0.0)) for label in range(1, max(colors) + 1)]


def save_labels(path: FilePath, result: Result) -> None:
    """Write a result's labels with their pixel size, as TIFF or, for a ``.zarr`` path, OME-Zarr."""
    check_kind(result, Result, "For an array, use write_labels.")
    write_labels(
        path,
        result.for_writing(),
        like=described(result.pixels),
        colors=label_colors(result.model.classes),
    )


def write_overlay(path: FilePath, preview: Preview) -> None:
    from imagecodecs import PNG, png_encode

    names = [entry.name for entry in preview.classes]
    page = overlay(preview.picture, preview.places, [entry.rgb for entry in preview.classes], names)
    with atomic(path) as temporary:
        if kind := _OTHER_FORMATS.get(Path(path).suffix.lower()):
            page.save(temporary, kind)
            return
        # One fixed filter and no search for matches: as small as Pillow's, in a quarter of the time.
        options: Any = {"level": 1, "filter": PNG.FILTER.UP, "strategy": PNG.STRATEGY.RLE}
        temporary.write_bytes(png_encode(np.asarray(page), **options))


def save_overlay(path: FilePath, result: Result) -> None:
    """Write the image tinted by its classes, with a legend, at most 2,048 pixels wide.

    The file is a PNG, unless its suffix is that of JPEG or TIFF.
    """
    check_kind(result, Result)
    write_overlay(path, preview_of(result.labelled(), result.model.classes, OVERLAY_SIDE))


def check_outlined(pixels: Pixels) -> None:
    if len(pixels.shape) != 2:
        raise ValueError(
            f"Outlines need a single plane, and this image has the shape {pixels.shape}. "
            "Leave them out, and use the labels."
        )


def write_outlines(
    path: FilePath, labels: Array, model: Model, pixels: Pixels, names: Collection[str] | None
) -> None:
    from chromaseg.files.geojson import write_geojson

    check_outlined(pixels)
    if labels.dtype != np.uint8:
        raise ValueError(f"Outlines need uint8 labels, and these are {labels.dtype}.")
    names = checked_names(() if names is None else names, model.class_names)
    outlined = chosen(model.classes, names or None)
    plan = model.plan(pixels)
    split = tuple(one.label for one in outlined if one.label in plan.labels)
    write_geojson(
        path,
        told_apart(labels, replace(plan, labels=split)),
        {one.label: one.name for one in outlined},
        {one.label: one.rgb for one in outlined},
        speckled=plan.smallest_object < _SPECKLE or len(split) < len(outlined),
    )


def save_outlines(path: FilePath, result: Result, classes: Collection[str] | None = None) -> None:
    """Write GeoJSON for QuPath: each object of the named classes, or of all that are not ignored."""
    check_kind(result, Result)
    write_outlines(path, result.for_writing(), result.model, result.pixels, classes)
