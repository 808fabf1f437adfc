"""What a reader should check before using the numbers of an image or a study."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from chromaseg.image import MICROMETRES, PIXELS
from chromaseg.measurements.subject import Row, Subject
from chromaseg.model import Model
from chromaseg.notes import some_of, unclassified_notes
from chromaseg.polygons import PolygonMask

# A region is flagged if less of its bounding box than this lies on the image.
_LEAST_INSIDE = 0.5
# An image is flagged if its ignored classes leave less of it than this.
_LEAST_COUNTED = 0.001
# Pixel sizes that differ by less, as those of two scanners at one magnification do, count as one.
_ALIKE = 1.1
# A mean colour whose channels differ by less than this share of the range is a grey.
_TINT = 0.02


def _unclassified(model: Model, rows: list[Row]) -> Iterator[str]:
    """Judge each region and frame, since each gives numbers of its own, and name the worst."""
    missed, counted = Counter[str](), Counter[str]()
    several = len({row["region"] for row in rows}) > 1
    for row in rows:
        parts = [f"the region {row['region']}"] * several
        place = " in ".join(parts + [f"frame {row.get('frame')}"] * ("frame" in row))
        missed[place] += row["pixels"] * (not row["label"])
        counted[place] += row["pixels"] * (row["note"] != "ignored")
    flagged = [place for place in missed if unclassified_notes(missed[place], counted[place])]
    if flagged:
        worst = max(flagged, key=lambda place: missed[place] / counted[place])
        what = worst or "the image"
        if any(entry.ignored for entry in model.classes):
            what = f"what is not ignored in {what}"
        yield from unclassified_notes(missed[worst], counted[worst], what)
    if len(flagged) > 1:
        yield f"The same holds, to a lesser degree, for {len(flagged) - 1} of the other regions or frames."


def _regions(names: Collection[str]) -> str:
    return f"the region{'s' * (len(names) > 1)} {' and '.join(names)}"


def _of_regions(subject: Subject, rows: list[Row]) -> Iterator[str]:
    if not rows:
        yield "Its regions are empty, so nothing was measured."
    defined = {row["region"] for row in rows if row["label"] and not row["note"]}
    if undefined := dict.fromkeys(
        str(row["region"])
        for row in rows
        if row["note"].startswith("undefined") and row["region"] not in defined
    ):
        yield f"No fraction can be given for {_regions(undefined)}, in which nothing is counted."
    counted = sum(row["pixels"] for row in rows if row["label"] and not row["note"])
    if 0 < counted < _LEAST_COUNTED * sum(row["pixels"] for row in rows):
        yield f"It is nearly empty: its fractions rest on {counted:,} pixel(s)."
    drawn = subject.regions if isinstance(subject.regions, Mapping) else {}
    if outside := [
        name
        for name, region in drawn.items()
        if isinstance(region, PolygonMask) and region.share_inside() < _LEAST_INSIDE
    ]:
        yield (
            f"Most of {_regions(outside)} lies outside the image. Check that regions were drawn on "
            "this image, at this resolution."
        )


def _is_grey(rows: list[Row]) -> bool:
    means = [
        {row[f"mean_{name}"] for name in ("red", "green", "blue")} for row in rows if row["pixels"]
    ]
    return {len(one) for one in means} == {1}


def flags(subject: Subject, model: Model, rows: list[Row]) -> Iterator[str]:
    """Yield the flags of one image, given its rows of classes."""
    pixels, (low, high) = subject.labelled.pixels, subject.labelled.value_range
    yield from (*pixels.image.notes, *_unclassified(model, rows), *_of_regions(subject, rows))
    if (
        pixels.dtype.name == model.scale.dtype
        and model.value_range != (low, high) == pixels.image.value_range
    ):
        yield f"It was read on the range {low:g}–{high:g} of its file, and not on the model's."
    if model.color != pixels.color:
        kinds = ["separate channels", "RGB"]
        yield f"It holds {kinds[pixels.color]}, and the model's images held {kinds[model.color]}."
    elif model.color and _is_grey(rows) and np.ptp(model.colors, axis=1).max() > _TINT:
        yield "It is grey, and the model's images were in colour."
    if model.spacing and not pixels.spacing:
        yield "Its pixel size is unknown, so its areas are in pixels."


def unit_notes(units: Collection[str]) -> tuple[str, ...]:
    listed = ", ".join(sorted(units))
    note = f"The images are measured in different units ({listed}). Compare only their fractions."
    return (note,) * (len(units) > 1)


def replaced_notes(sizes: Collection[float]) -> tuple[str, ...]:
    """Return a note if the pixel size that was given contradicts these of the files."""
    listed = some_of([f"{size:g}" for size in sorted(sizes)])
    note = f"The pixel size that was given replaced the files' own of {listed} {MICROMETRES}."
    return (note,) * bool(sizes)


def twin_notes(twins: Sequence[str]) -> tuple[str, ...]:
    return (f"Some files are exact copies, and count twice: {some_of(twins)}.",) * bool(twins)


def size_notes(model: Model, spacings: Collection[tuple[float, ...]]) -> tuple[str, ...]:
    """Return a note if a model's sizes in pixels mean other lengths from one image to the next."""
    settings, cleanup = model.settings, model.cleanup
    in_pixels = cleanup.majority or (cleanup.has_sizes and cleanup.unit == PIXELS)
    if model.spacing or not spacings or not (in_pixels or settings.smoothing or settings.spatial):
        return ()
    sides = sorted(math.sqrt(math.prod(spacing[-2:])) for spacing in spacings)
    if sides[-1] < _ALIKE * sides[0]:
        return ()
    return (
        f"The images have pixels of {sides[0]:.4g} to {sides[-1]:.4g} {MICROMETRES}, and the model "
        "has no pixel size, so what it smooths or cleans up differs in size between them. Fit it on "
        "calibrated images.",
    )
