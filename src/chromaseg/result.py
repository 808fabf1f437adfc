"""The outcome of segmenting one image."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from chromaseg.applying import Application
from chromaseg.fingerprints import Fingerprint, fingerprint, image_fingerprint
from chromaseg.image import ValueRange
from chromaseg.labelled import Labelled, with_labels
from chromaseg.model import Model
from chromaseg.pixels import Pixels
from chromaseg.scores import Scores, scores_from, summary_of
from chromaseg.tiles import Array, Windowed, is_lazy


@dataclass(frozen=True, eq=False)
class Result:
    """Labels, with the model that made them and their scores."""

    labels: Array = field(repr=False)
    """uint8, from 1; 0 where a pixel is left out or unclassified. Lazy if the image is."""
    model: Model
    notes: tuple[str, ...]
    """What was unexpected, such as fewer classes than asked for."""
    application: Application = field(repr=False)
    _image_print: Fingerprint = field(repr=False)
    _label_print: Fingerprint = field(repr=False)

    @property
    def pixels(self) -> Pixels:
        return self.application.view.pixels

    @property
    def value_range(self) -> ValueRange:
        return self.application.view.value_range

    def __getstate__(self) -> dict[str, Any]:
        """Leave a checksum that still holds to be taken again, since pickling can reorder memory."""
        intact = image_fingerprint(self.pixels) == self._image_print
        return vars(self) | ({"_image_print": None} if intact else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self._image_print is None:
            vars(self)["_image_print"] = image_fingerprint(self.pixels)

    def _check_image(self) -> None:
        if image_fingerprint(self.pixels) != self._image_print:
            raise ValueError(
                "The image or its mask has changed since it was segmented. Segment it again, or "
                "give the image and labels as they are now to chromaseg.score or chromaseg.measure."
            )

    @property
    def edited(self) -> bool:
        """Whether ``labels`` has been written to."""
        return fingerprint(self.labels) != self._label_print

    def labelled(self) -> Labelled:
        """Return the image with its labels, having checked that neither has been edited."""
        self._check_image()
        if self.edited:
            raise ValueError(
                "The labels have been edited since they were made. To describe them as they are "
                "now, give the image and the labels to chromaseg.score or chromaseg.measure."
            )
        if self.pixels.lazy:
            return self.application.labelled()
        return with_labels(self.pixels, self.labels, self.value_range)

    def for_writing(self) -> Array:
        """Return `labels`. Lazy ones are made in larger tiles than dask's, which have less margin."""
        if not self.pixels.lazy or self.edited:
            return self.labels
        labelled, shape = self.application.labelled(), self.pixels.shape
        chunks = (*[1] * len(shape), labelled.depth, 1, 1)[-len(shape) :]
        return Windowed(shape, np.dtype(np.uint8), labelled.labels_in, chunks)

    @cached_property
    def scores(self) -> Scores:
        """The four scores, computed when first read."""
        return scores_from(summary_of(self.labelled()))

    def with_model(self, model: Model) -> Result:
        """Label the same image with a model, such as its own with other classes. Nothing is refitted."""
        self._check_image()
        unclassified = self.application.labeller.known is not None
        value_range = self.value_range if model.scale == self.model.scale else None
        bound, own = (
            model.bind(model.check(self.pixels), value_range, unclassified),
            self.application,
        )
        same_clusters = model.points is self.model.points and bound.view.zoom == own.view.zoom
        same_cleanup = bound.plan == own.plan or not (
            bound.plan.changes_labels or own.plan.changes_labels
        )
        if same_clusters and same_cleanup and np.array_equal(bound.class_of, own.class_of):  # type: ignore[arg-type]
            return replace(self, model=model, application=bound)
        if self.edited:
            raise ValueError(
                "The labels have been edited, and labelling afresh would lose that. Merge and clean "
                "up before editing."
            )
        if not np.array_equal(model.points, self.model.points):
            return applied(model, bound.view.pixels, value_range)
        notes = (*(one for one in self.notes if one not in own.channel_notes), *bound.channel_notes)
        return make_result(model, bound, notes=notes, image_print=self._image_print)

    def with_classes(self, classes: Mapping[str, Sequence[int] | int], **options: Any) -> Result:
        """Return the result of `Model.with_classes`."""
        return self.with_model(self.model.with_classes(classes, **options))

    def with_cleanup(self, **cleanup: Any) -> Result:
        """Return the result of `Model.with_cleanup`."""
        return self.with_model(self.model.with_cleanup(**cleanup))

    def pyramid(self) -> list[Array]:
        """Return lazy labels for each of the image's levels, from full resolution down.

        All but the first are previews: they label the blended colours of that level, without
        clean-up, and leave no pixel unclassified.
        """
        pixels, levels = self.pixels, [self.labels]
        for level in pixels.coarser():
            masks = (_shrunk(mask, level.shape) for mask in pixels.masks)
            coarse = replace(level, masks=tuple(mask for mask in masks if mask is not None))
            bound = self.model.with_cleanup().bind(coarse, self.value_range, unclassified=False)
            zoom = bound.view.zoom * level.shape[-1] / pixels.shape[-1]
            levels.append(replace(bound, view=replace(bound.view, zoom=zoom)).labels())
        return levels


def _shrunk(mask: Array, shape: tuple[int, ...]) -> Array | None:
    """Return a mask for a coarser level, unless that would mean reading a lazy one whole."""
    if hasattr(mask, "resized"):
        return mask.resized(shape)
    if is_lazy(mask):
        return None
    picks = (
        ((np.arange(n) + 0.5) * full / n).astype(int)
        for n, full in zip(shape, mask.shape, strict=True)
    )
    return mask[np.ix_(*picks)]


def make_result(
    model: Model,
    application: Application,
    labels: Array | None = None,
    notes: tuple[str, ...] = (),
    image_print: Fingerprint | None = None,
) -> Result:
    """Label an image, unless ``labels`` are given, and note how both stand."""
    labels = application.labels() if labels is None else labels
    image_print = image_fingerprint(application.view.pixels) if image_print is None else image_print
    return Result(
        labels,
        model,
        notes,
        application,
        image_print,
        fingerprint(labels),
    )


def applied(model: Model, pixels: Pixels, value_range: ValueRange | None = None) -> Result:
    """Label an image with a model that was fitted elsewhere."""
    application = model.bind(pixels, value_range)
    return make_result(model, application, *application.checked_labels())
