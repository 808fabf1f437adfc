"""A fitted model: it labels any image, and never refits."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from os import PathLike
from typing import Any

import numpy as np

from chromaseg.applying import Application
from chromaseg.arrays import as_image
from chromaseg.channels import Names, stranger_notes
from chromaseg.classes import PixelClass, checked_names, chosen, hex_color, make_classes
from chromaseg.cleanup import Cleanup, Plan, make_plan
from chromaseg.engine import gamut
from chromaseg.engine.labelling import Labeller
from chromaseg.image import MICROMETRES, PIXELS, ChannelAxis, Image, ValueRange
from chromaseg.jit import Floats
from chromaseg.notes import check_kind, warn
from chromaseg.pixels import Pixels, Spacing, as_pixels, checked_range
from chromaseg.ranges import Scale, applied_range
from chromaseg.settings import Settings
from chromaseg.space import Space
from chromaseg.tiles import Array
from chromaseg.view import View, raw_for_fit, zoom_between, zooms_between


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Settings, value range, centres and classes. Immutable: the ``with_`` methods return a copy.

    Get one from `chromaseg.fit`, `chromaseg.segment`, `chromaseg.teach` or `chromaseg.load_model`.
    """

    space: Space
    scale: Scale
    color: bool
    """Whether it was fitted on RGB."""
    spacing: tuple[float, ...] | None
    """The pixel size of the images that it was fitted on, in micrometres."""
    points: Floats
    """The centres as the metric's cost takes them, with shape (k, features)."""
    colors: Floats
    """The mean colour of each cluster on 0-1, as estimated while fitting."""
    shares: Floats
    """Each cluster's share of the fitted pixels, likewise."""
    seen: gamut.Cells
    classes: tuple[PixelClass, ...]
    cleanup: Cleanup = Cleanup()  # noqa: RUF009 (it is frozen)
    taught: bool = False
    """Whether the centres come from painted strokes, and not from k-means."""
    channel_names: Names = None
    """Those of the images that it was fitted on, if they had any."""

    def __post_init__(self) -> None:
        for array in (self.points, self.colors, self.shares, self.seen):
            array.flags.writeable = False

    def __repr__(self) -> str:
        return (
            f"Model(k={self.k}, metric={self.metric!r}, representation={self.representation!r}, "
            f"value_range={self.value_range}, classes={self.class_names})"
        )

    @property
    def settings(self) -> Settings:
        return self.space.settings

    @property
    def k(self) -> int:
        """The number of clusters. It is below ``settings.k`` if there were too few colours."""
        return len(self.points)

    @property
    def metric(self) -> str:
        return self.settings.metric

    @property
    def representation(self) -> str:
        return str(self.settings.representation)

    @property
    def channels(self) -> int:
        return self.space.channels

    @property
    def value_range(self) -> ValueRange:
        return self.scale.value_range

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.space.feature_names

    @cached_property
    def centers(self) -> Floats:
        """The centres in the representation's coordinates, with shape (k, features)."""
        centers = self.space.restore(self.points.T).T
        centers.flags.writeable = False
        return centers

    def _mean(self, name: str) -> Floats:
        checked_names([name], self.class_names)
        clusters = np.array(self.classes[self.class_names.index(name)].clusters) - 1
        return np.average(self.colors[clusters], axis=0, weights=self.shares[clusters] + 1e-300)

    @property
    def class_names(self) -> tuple[str, ...]:
        return tuple(entry.name for entry in self.classes)

    def mean_color(self, name: str) -> tuple[float, ...]:
        """Return a class's mean channel values in the fitted images, as for ``white=``."""
        low, high = self.value_range
        return tuple((low + (high - low) * self._mean(name)).tolist())

    def share_of(self, entry: PixelClass) -> float:
        """Return a class's share of the fitted pixels, as estimated while fitting."""
        return float(sum(self.shares[number - 1] for number in entry.clusters))

    def swatch(self, name: str) -> str:
        """Return a class's mean colour as "#rrggbb". If not of RGB, it is a grey.

        Greys are stretched where even the brightest cluster is dim, as is usual in fluorescence.
        """
        mean = self._mean(name)
        if self.color:
            return hex_color(mean.tolist())
        white = min(1.0, 1.25 * float(np.abs(self.colors.mean(axis=1)).max())) or 1.0
        return hex_color([float(mean.mean()) / white] * 3)

    def class_arguments(self) -> dict[str, Any]:
        """Return the arguments of `with_classes` that give the present classes, ready to edit."""
        return {
            "classes": {entry.name: list(entry.clusters) for entry in self.classes},
            "ignore": [entry.name for entry in self.classes if entry.ignored],
            "colors": {entry.name: entry.color for entry in self.classes},
            "labels": {entry.name: entry.label for entry in self.classes},
        }

    def with_classes(
        self,
        classes: Mapping[str, Sequence[int] | int],
        *,
        ignore: Collection[str] = (),
        colors: Mapping[str, str] | None = None,
        labels: Mapping[str, int] | None = None,
    ) -> Model:
        """Name and merge clusters. Labels become 1, 2, … in the order given.

        The numbers are always those of the clusters, 1 to k. Any that are left out follow as classes
        of their own. ``ignore`` names the classes that fractions leave out, such as glass.
        ``colors`` gives classes a "#rrggbb" colour, and ``labels`` a label other than their place.
        """
        made = make_classes(classes, self.k, ignore, colors or {}, labels or {})
        # Clean-up follows its classes through renaming and merging.
        targets = {
            c
            for entry in self.classes
            if entry.name in self.cleanup.classes
            for c in entry.clusters
        }
        cleaned = tuple(entry.name for entry in made if targets & set(entry.clusters))
        return replace(self, classes=made, cleanup=replace(self.cleanup, classes=cleaned))

    def with_cleanup(
        self, *, classes: Collection[str] = (), unit: str | None = None, **steps: Any
    ) -> Model:
        """Set the clean-up: ``majority``, ``fill_holes``, ``min_size`` and ``split`` of `Cleanup`.

        Sizes are in micrometres if the model was fitted on a calibrated image, and otherwise in
        pixels, unless ``unit`` says which.
        """
        classes = checked_names(classes, self.class_names)
        unit = (
            MICROMETRES
            if unit in ("um", "μm")
            else unit or (MICROMETRES if self.spacing else PIXELS)
        )
        return replace(self, cleanup=Cleanup(**steps, classes=classes, unit=unit))

    def predict(
        self,
        image: Array | Image,
        *,
        mask: Array | None = None,
        channel_axis: ChannelAxis = "auto",
        value_range: ValueRange | None = None,
        spacing: Spacing | None = None,
        unclassified: bool = True,
    ) -> Array:
        """Label an image: numpy in, numpy out; dask or a slide in, lazy dask out.

        Pixels well beyond every colour that the model was fitted on get label 0, with a warning
        if they are many, unless ``unclassified`` is False. The other options are those of
        `chromaseg.segment`.
        """
        pixels = self.check(image, mask, channel_axis, value_range, spacing)
        labels, notes = self.bind(pixels, value_range, unclassified).checked_labels()
        warn(notes)
        return labels

    def check(
        self,
        image: Array | Image | Pixels,
        mask: Array | None = None,
        channel_axis: ChannelAxis = "auto",
        value_range: ValueRange | None = None,
        spacing: Spacing | None = None,
    ) -> Pixels:
        """Check an image, using the model's number of channels to settle an unstated channel axis."""
        unstated = not isinstance(image, Image | Pixels) and channel_axis == "auto"
        if (
            unstated
            and not self.color
            and self.channels > 1
            and not (plain := as_image(image)).axes
            and plain.data.shape[-1:] == (self.channels,)
        ):
            image = Image(plain.data, -1, rgb=False)
        pixels = as_pixels(
            image, mask=mask, channel_axis=channel_axis, value_range=value_range, spacing=spacing
        )
        if pixels.channels != self.channels:
            raise ValueError(
                f"The model is for images with {self.channels} channel(s), and this one has "
                f"{pixels.channels}. Choose its channels (--channels), check which axis holds them, "
                "or fit a model on images like this one."
            )
        return pixels.matching(self.channel_names)

    @cached_property
    def _known(self) -> gamut.Cells:
        return gamut.widened(self.seen, self.settings.prepared_channels(self.channels))

    def range_of(self, pixels: Pixels) -> ValueRange:
        """Return the value range that an image is read with under this model."""
        return applied_range(self.scale, pixels, partial(raw_for_fit, pixels))

    def bind(
        self, pixels: Pixels, value_range: ValueRange | None = None, unclassified: bool = True
    ) -> Application:
        """Prepare to label checked pixels. ``value_range`` overrides the rule for finding theirs."""
        value_range = checked_range(value_range) or self.range_of(pixels)
        zoom = zoom_between(self.spacing, pixels.spacing)
        view = View(pixels, value_range, self.settings, zoom, self.color)
        known = self._known if unclassified else None
        labeller = Labeller(self.space, self.points.copy(), view.prepared_range, known)
        label_of = {cluster: entry.label for entry in self.classes for cluster in entry.clusters}
        table = [label_of.get(cluster, cluster) for cluster in range(self.k + 1)]
        class_of = None if table == list(range(self.k + 1)) else np.array(table, np.uint8)
        return Application(
            view,
            labeller,
            class_of,
            self.plan(pixels),
            self.scale.certain,
            float(self.colors.max()),
            stranger_notes(self.channel_names, pixels.channel_names),
        )

    def plan(self, pixels: Pixels) -> Plan:
        """Return the clean-up in an image's own pixels, so that sizes keep their physical meaning."""
        cleanup, pixel = self.cleanup, (1.0,) * pixels.spatial_ndim
        if cleanup.has_sizes:
            physical = cleanup.unit == MICROMETRES
            if physical and pixels.spacing is None:
                raise ValueError(
                    "The model's clean-up sizes are in micrometres, and this image's pixel size "
                    "is unknown. Give the pixel size."
                )
            if self.spacing and pixels.spacing and len(self.spacing) != len(pixels.spacing):
                raise ValueError(
                    f"The model's clean-up sizes are for {len(self.spacing)}-D images, and this "
                    f"one is {len(pixels.spacing)}-D. Fit a model on images like this one."
                )
            if pixels.spacing and (physical or self.spacing):
                pixel = tuple(
                    np.divide(pixels.spacing, 1 if physical else self.spacing or 1).tolist()
                )
        labels = tuple(entry.label for entry in chosen(self.classes, cleanup.classes or None))
        zooms = zooms_between(self.spacing, pixels)
        return make_plan(cleanup, labels, pixel, zooms, pixels.spacing or pixel)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as JSON, for `chromaseg.load_model`."""
        from chromaseg.modelfile import save_model

        save_model(self, path)


def check_model(given: object) -> None:
    check_kind(given, Model, "A result has one as .model, and chromaseg.load_model opens a file.")
