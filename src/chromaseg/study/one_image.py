"""Labelling, measuring and writing one image of a study, in one pass over its pixels."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from chromaseg.applying import Application
from chromaseg.files.exports import (
    OVERLAY_SIDE,
    check_outlined,
    described,
    label_colors,
    write_outlines,
    write_overlay,
)
from chromaseg.files.labels import stream_labels, write_labels
from chromaseg.files.reading import open_image
from chromaseg.image import ValueRange
from chromaseg.labelled import with_labels
from chromaseg.measurements.areas import area_rows
from chromaseg.measurements.objects import add_counts, find_objects
from chromaseg.measurements.overview import joined, look
from chromaseg.measurements.subject import Regions, Subject
from chromaseg.measurements.tables import border_rows
from chromaseg.model import Model
from chromaseg.pixels import Pixels
from chromaseg.preview import assemble
from chromaseg.scores import scores_from
from chromaseg.study.flags import flags
from chromaseg.study.pages import THUMBNAIL_SIDE, thumbnails
from chromaseg.tiles import whole


@dataclass(frozen=True)
class Outputs:
    """Which files are written for each image, besides its labels."""

    overlay: bool = True
    objects: bool = False
    outlines: bool = False
    zarr: bool = False

    def paths(self, folder: Path, name: str) -> dict[str, Path]:
        suffixes = {
            "labels": ".labels.zarr" if self.zarr else ".labels.tif",
            "overlay": self.overlay and ".overlay.png",
            "outlines": self.outlines and ".outlines.geojson",
        }
        return {kind: folder / f"{name}{suffix}" for kind, suffix in suffixes.items() if suffix}


def bound(
    model: Model, pixels: Pixels, value_range: ValueRange | None, outlines: bool
) -> Application:
    """Prepare to label an image, or say why it cannot be done."""
    if outlines:
        check_outlined(pixels)
    return model.bind(model.check(pixels), value_range)


def process(
    model: Model,
    pixels: Pixels,
    value_range: ValueRange | None,
    regions: Regions | None,
    paths: dict[str, Path],
    objects: bool,
) -> dict[str, Any]:
    """Write an image's files, and return its record: all that the tables and the report need."""
    application = bound(model, pixels, value_range, "outlines" in paths)
    labelled = application.labelled()
    subject = Subject(labelled, model, regions)
    tile = partial(look, subject, OVERLAY_SIDE if "overlay" in paths else THUMBNAIL_SIDE)
    like, colors = described(pixels), label_colors(model.classes)
    if pixels.lazy:
        sums = joined(
            stream_labels(
                paths["labels"], pixels.shape, tile, labelled.depth, like=like, colors=colors
            )
        )
        labels = None
        if objects or "outlines" in paths:  # Reading them back is far quicker than making them.
            labels = open_image(paths["labels"], labels=True).data
            subject = Subject(with_labels(pixels, labels, labelled.value_range), model, regions)
    else:
        labels, sums = tile(whole(pixels.shape))
        write_labels(paths["labels"], labels, like=like, colors=colors)

    summary, rows = sums.summary, area_rows(subject, [sums.areas])
    preview = assemble(labelled, sums.patches, model.classes)
    if "overlay" in paths:
        write_overlay(paths["overlay"], preview)
    if "outlines" in paths:
        write_outlines(paths["outlines"], labels, model, pixels, model.cleanup.classes)
    found = find_objects(subject, model.cleanup.classes or None) if objects else None
    if found:
        add_counts(subject, rows, found)
    return {
        "measurements": rows,
        "borders": border_rows(subject, summary),
        "scores": [scores_from(summary)._asdict()] if len(summary.tally.keys) else [],
        "objects": found.table if found else None,
        "flags": [
            *application.channel_notes,
            *application.range_notes(pixels.read),
            *flags(subject, model, rows),
        ],
        "value_range": labelled.value_range,
        "spacing": pixels.spacing,
        "own_spacing": pixels.image.spacing,
        "volume": pixels.spatial_ndim == 3,
        "thumbnails": thumbnails(preview),
    }
