"""The measurements as tables."""

import math
from collections.abc import Collection, Iterable
from functools import partial
from typing import TYPE_CHECKING, Unpack

import numpy as np

from chromaseg.classes import listed
from chromaseg.image import Image
from chromaseg.jit import Values
from chromaseg.measurements.areas import Areas, area_rows, tally_areas
from chromaseg.measurements.objects import add_counts, find_objects
from chromaseg.measurements.subject import Row, Scope, Subject, subject_of
from chromaseg.result import Result
from chromaseg.scores import Summary, summary_of
from chromaseg.tiles import Array, Window

if TYPE_CHECKING:
    import pandas as pd


def _tile_areas(subject: Subject, window: Window) -> Areas:
    if not subject.reaches(window):
        return []
    return tally_areas(subject, window, *subject.labelled.read(window))


def measure(
    source: Result | Array | Image,
    labels: Array | None = None,
    *,
    objects: bool | Collection[str] = False,
    **scope: Unpack[Scope],
) -> "pd.DataFrame":
    """Measure each class in each region: area or volume, fraction, colour and optical density.

    Parameters
    ----------
    source, labels
        The result of `chromaseg.segment` or `chromaseg.teach`, or an image and its labels.
    objects : bool or class names
        Also count objects, and give their density and mean area.
    model : Model, optional
        The classes of ``labels``. A result brings its own.
    regions : array of region numbers, or dict of name to mask, optional
        Report on each region apart. Named regions may overlap.
    mask : array, optional
        False where pixels are to be left out.
    spacing : float or one for each spatial axis, optional
        The size of a pixel in micrometres, in place of the image's own.
    channel_axis, value_range
        As in `chromaseg.segment`.

    Returns
    -------
    DataFrame
        A row for each class, present or not. ``fraction`` is of the region's pixels in classes that
        are not ignored; where it is undefined, ``note`` says why. Pixels that the model left
        unclassified, if there are any, have a row with label 0.
    """
    import pandas as pd

    subject = subject_of(source, labels, **scope)
    rows = area_rows(
        subject, subject.labelled.each_tile(partial(_tile_areas, subject), "Measuring")
    )
    if not rows:
        raise ValueError("There is nothing to measure: the labels, or the regions, are all 0.")
    wanted = listed(objects) if isinstance(objects, Iterable) else objects
    if wanted:
        names = wanted if isinstance(wanted, tuple) else None
        add_counts(subject, rows, find_objects(subject, names, distances=False))
    return pd.DataFrame(rows)


def measure_objects(
    source: Result | Array | Image,
    labels: Array | None = None,
    *,
    classes: Collection[str] | None = None,
    **scope: Unpack[Scope],
) -> "pd.DataFrame":
    """Measure each object: size, shape, position, colour and distance to the other classes.

    An object is a connected set of pixels of one class, diagonals included, split further if the
    model's clean-up says so. It belongs to the region that holds most of it. ``classes`` names
    those to measure: by default, all that are not ignored. The rest is as in `measure`.
    """
    return find_objects(subject_of(source, labels, **scope), classes).table


def label_objects(
    source: Result | Array | Image,
    labels: Array | None = None,
    *,
    classes: Collection[str] | None = None,
    **scope: Unpack[Scope],
) -> Values:
    """Return an image of the ``object`` numbers of `measure_objects`, for an image in memory."""
    subject = subject_of(source, labels, **scope)
    if subject.labelled.lazy:
        raise ValueError(
            "An image of objects needs an image in memory. Use measure_objects, or crop it."
        )
    return np.asarray(find_objects(subject, classes, distances=False).image)


def border_rows(subject: Subject, summary: Summary) -> list[Row]:
    """Return a row for each class and each class that it borders."""
    names = {entry.label: entry.name for entry in subject.classes(summary.tally.keys)}
    faces = math.prod(subject.pixel) / np.array(subject.pixel)
    pairs, counts = summary.borders.pairs.tolist(), summary.borders.counts
    lengths, totals = {}, dict.fromkeys(names, 0.0)
    for (a, b), length in zip(pairs, (counts @ faces).tolist(), strict=True):
        for own, other in ((a, b), (b, a)):
            lengths[own, other] = length
            totals[own] += length
    unit = subject.unit(subject.spatial_ndim - 1)
    return [
        {
            "class": names[a],
            "neighbor": names[b],
            "border": length,
            "unit": unit,
            "share": length / totals[a],
        }
        for (a, b), length in sorted(lengths.items())
    ]


def measure_borders(
    source: Result | Array | Image, labels: Array | None = None, **scope: Unpack[Scope]
) -> "pd.DataFrame":
    """Measure which classes border which: the length (or area) of the pixel faces that they share.

    ``share`` is of all the borders of ``class``. The arguments are as in `measure`, without regions.
    """
    import pandas as pd

    if scope.get("regions") is not None:
        raise ValueError(
            "Borders are measured over the whole image. For one region, give it as mask."
        )
    subject = subject_of(source, labels, **scope)
    rows = border_rows(subject, summary_of(subject.labelled))
    return pd.DataFrame(rows, columns=["class", "neighbor", "border", "unit", "share"])
