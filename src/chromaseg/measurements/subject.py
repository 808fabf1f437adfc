"""What is measured: an image, its labels, their classes and the regions to report on."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypedDict

import numpy as np

from chromaseg.arrays import checked_plane, kept_by
from chromaseg.classes import PixelClass, distinct_color
from chromaseg.image import MICROMETRES, PIXELS, ChannelAxis, Image, ValueRange
from chromaseg.jit import Floats, Values
from chromaseg.labelled import Labelled, restricted, with_labels
from chromaseg.model import Model, check_model
from chromaseg.pixels import Pixels, Spacing, as_pixels, checked_range, checked_spacing
from chromaseg.polygons import PolygonMask, box_of, meeting
from chromaseg.representations import Context
from chromaseg.result import Result
from chromaseg.tiles import Array, Window, read_window, shape_of, within

type Row = dict[str, Any]
type Region = str | int
type Regions = Array | Mapping[str, Array]

WHOLE_IMAGE = "all"


class Scope(TypedDict, total=False):
    """The options that all measurements share. `chromaseg.measure` describes them."""

    model: Model | None
    regions: Regions | None
    mask: Array | None
    spacing: Spacing | None
    channel_axis: ChannelAxis
    value_range: ValueRange | None


@dataclass(frozen=True, eq=False)
class Subject:
    """A labelled image, ready to be measured tile by tile."""

    labelled: Labelled
    model: Model | None
    regions: Regions | None

    @property
    def spacing(self) -> tuple[float, ...] | None:
        return self.labelled.pixels.spacing

    @property
    def spatial_ndim(self) -> int:
        return self.labelled.pixels.spatial_ndim

    @property
    def frames(self) -> tuple[int, ...]:
        """The shape of the axes that are not space."""
        return self.labelled.pixels.shape[: -self.spatial_ndim]

    @property
    def pixel(self) -> tuple[float, ...]:
        """The size of a pixel along each spatial axis: 1 where it is unknown."""
        return self.spacing or (1.0,) * self.spatial_ndim

    def unit(self, power: int) -> str:
        """Return the unit of a length, area or volume."""
        return MICROMETRES + {2: "²", 3: "³"}.get(power, "") if self.spacing else PIXELS

    @property
    def channel_names(self) -> list[str]:
        pixels = self.labelled.pixels
        return (
            ["red", "green", "blue"]
            if pixels.color
            else [f"c{i + 1}" for i in range(pixels.channels)]
        )

    @property
    def white(self) -> Context:
        return self.model.space.context if self.model else Context()

    def classes(self, present: Values) -> list[PixelClass]:
        """Return the model's classes, then one for each other label that is present."""
        classes = list(self.model.classes) if self.model else []
        others = sorted(set(present.tolist()) - {0, *(entry.label for entry in classes)})
        return classes + [
            PixelClass(label, f"label {label}", (), distinct_color(label)) for label in others
        ]

    @cached_property
    def _named(self) -> tuple[list[tuple[str, Array]], Floats]:
        named = list(self.regions.items()) if isinstance(self.regions, Mapping) else []
        return named, np.reshape([box_of(region) for _, region in named], (-1, 2, 2))

    def _near(self, window: Window) -> list[tuple[str, Array]]:
        named, boxes = self._named
        return [named[index] for index in meeting(boxes, window)]

    def reaches(self, window: Window) -> bool:
        """Whether a window may hold some of the regions."""
        if isinstance(self.regions, Mapping):
            return bool(self._near(window))
        return self.regions is None or bool(read_window(self.regions, window).any())

    def zones(self, window: Window) -> Iterator[tuple[Window, Values | None, list[Region]]]:
        """Yield the regions in a window, in layers within which they do not overlap.

        A layer is a part of the window, its pixels' region numbers from 1 (None if all are 1), and
        the regions' names.
        """
        everything = within(window, window)
        if self.regions is None:
            yield everything, None, [WHOLE_IMAGE]
        elif isinstance(self.regions, Mapping):
            for name, region in self._near(window):
                if span := region.span(window) if isinstance(region, PolygonMask) else window:
                    yield within(span, window), kept_by([region], span), [name]
        else:
            values = read_window(self.regions, window)
            names = region_numbers(values)
            numbers = (names.searchsorted(values) + 1) * (values != 0)
            yield everything, numbers, [int(name) for name in names]

    def region_names(self, found: set[Region]) -> list[Region]:
        """Put regions in order. Named ones are listed even if they are empty."""
        if self.regions is None:
            return [WHOLE_IMAGE]
        return list(self.regions) if isinstance(self.regions, Mapping) else sorted(found)

    def frames_in(self, window: Window) -> Iterator[tuple[int, tuple[int, ...]]]:
        """Yield the number of each frame in a window, and its index within the window."""
        leading = window[: len(self.frames)]
        for index in np.ndindex(*shape_of(leading)):
            place = [part.start + i for part, i in zip(leading, index, strict=True)]
            yield int(np.ravel_multi_index(place, self.frames)) if place else 0, index


def region_numbers(values: Values) -> Values:
    """List the regions in an array of their numbers."""
    numbers = np.unique(values[values != 0])
    if values.dtype.kind == "f" and (np.isinf(numbers) | (numbers != np.round(numbers))).any():
        raise ValueError("Regions must be whole numbers, with 0 outside them all.")
    return numbers


def class_labels(labels: Values) -> Values:
    """Refuse labels that cannot be classes."""
    if labels.dtype != np.uint8 and not 0 <= labels.min() <= labels.max() <= 255:
        raise ValueError(f"Labels are classes from 1 to 255, and these go up to {labels.max()}.")
    return labels.astype(np.uint8, copy=False)


def subject_of(
    source: Result | Array | Image | Pixels,
    labels: Array | None = None,
    *,
    model: Model | None = None,
    regions: Regions | None = None,
    mask: Array | None = None,
    spacing: Spacing | None = None,
    channel_axis: ChannelAxis = "auto",
    value_range: ValueRange | None = None,
) -> Subject:
    """Check the arguments of a measurement."""
    value_range = checked_range(value_range)
    if isinstance(source, Result):
        if labels is not None or model or value_range or channel_axis != "auto":
            raise ValueError(
                "A result brings its own labels, model and image. Give only regions, mask or spacing."
            )
        labelled, model = restricted(source.labelled(), mask), source.model
    elif labels is None:
        raise ValueError("Give the result of chromaseg.segment, or an image and its labels.")
    elif model is not None:
        check_model(model)
        pixels = model.check(source, mask, channel_axis, value_range, spacing)
        labelled = with_labels(pixels, labels, value_range or model.range_of(pixels))
    else:
        pixels = as_pixels(
            source, channel_axis=channel_axis, value_range=value_range, spacing=spacing
        )
        labelled = with_labels(pixels, labels, mask=mask)
    pixels = labelled.pixels
    if spacing is not None:
        if np.size(spacing) == 3 and pixels.shape[-3:-2] == (1,):
            pixels = replace(pixels, spatial_ndim=3)
        labelled = replace(
            labelled, pixels=replace(pixels, spacing=checked_spacing(spacing, pixels.spatial_ndim))
        )
    if isinstance(regions, tuple) and len(regions) == 2 and not np.isscalar(regions[0]):
        raise ValueError("read_regions returns a mask and the regions. Give each by its name.")
    if isinstance(regions, Mapping):
        regions = {
            name: checked_plane(region, pixels.shape, f"region {name!r}")
            for name, region in regions.items()
        }
    elif regions is not None:
        regions = checked_plane(regions, pixels.shape, "regions array")
    return Subject(labelled, model, regions)
