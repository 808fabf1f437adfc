"""Labelling, measuring and writing one image of a study, in one pass over its pixels."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from chromaseg.applying import Application
from chromaseg.files.exports import (
    OVERLAY_SIDE,
    described,
    label_colors,
    write_outlines,
    write_overlay,
)
from chromaseg.files.labels import stream_labels, write_labels
from chromaseg.files.tables import rows_of
from chromaseg.image import ValueRange
from chromaseg.labelled import Labelled
from chromaseg.measurements.areas import area_rows
from chromaseg.measurements.objects import add_counts, find_objects
from chromaseg.measurements.overview import joined, look
from chromaseg.measurements.subject import Regions, Subject
from chromaseg.measurements.tables import border_rows
from chromaseg.model import Model
from chromaseg.notes import unclassified_notes
from chromaseg.pixels import Pixels
from chromaseg.preview import assemble
from chromaseg.scores import scores_from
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
    if outlines and len(pixels.shape) != 2:
        raise ValueError("Outlines need a single plane, and this image is a stack.")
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
        labels = application.labels() if "outlines" in paths else None
    else:
        labels, sums = tile(whole(pixels.shape))
        write_labels(paths["labels"], labels, like=like, colors=colors)

    summary, rows = sums.summary, area_rows(subject, [sums.areas])
    preview = assemble(labelled, sums.patches, model.classes)
    if "overlay" in paths:
        write_overlay(paths["overlay"], preview)
    if "outlines" in paths:
        write_outlines(paths["outlines"], labels, model.classes, model.cleanup.classes)
    found = find_objects(subject, model.cleanup.classes or None) if objects else None
    if found:
        add_counts(subject, rows, found)
    return {
        "measurements": rows,
        "borders": border_rows(subject, summary),
        "scores": [scores_from(summary)._asdict()] if len(summary.tally.keys) else [],
        "objects": rows_of(found.table) if found else [],
        "flags": [*application.range_notes(pixels.read), *_flags(model, labelled, rows)],
        "value_range": labelled.value_range,
        "thumbnails": thumbnails(preview),
    }


def _flags(model: Model, labelled: Labelled, rows: list[dict[str, Any]]) -> list[str]:
    """Say what a reader should check before using an image's numbers."""
    pixels, (low, high) = labelled.pixels, labelled.value_range
    unclassified = sum(row["pixels"] for row in rows if not row["label"])
    counted = sum(row["pixels"] for row in rows if row["note"] != "ignored")
    what = "what is not ignored" if any(entry.ignored for entry in model.classes) else "the image"
    flags = [*pixels.image.notes, *unclassified_notes(unclassified, counted, what)]
    if not rows:
        flags.append("Its regions are empty, so nothing was measured.")
    defined = {row["region"] for row in rows if row["label"] and not row["note"]}
    if undefined := dict.fromkeys(
        str(row["region"])
        for row in rows
        if row["note"].startswith("undefined") and row["region"] not in defined
    ):
        flags.append(
            f"No fraction can be given for the region {', '.join(undefined)}: nothing in it is counted."
        )
    if (
        pixels.dtype.name == model.scale.dtype
        and model.value_range != (low, high) == pixels.image.value_range
    ):
        flags.append(
            f"It was read on the range {low:g}–{high:g} of its file, and not on the model's."
        )
    if model.spacing and not pixels.spacing:
        flags.append("Its pixel size is unknown, so its areas are in pixels.")
    return flags
