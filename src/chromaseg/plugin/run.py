"""What the dock works on, and what comes of it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from chromaseg.fingerprints import Fingerprint, fingerprint
from chromaseg.jit import Bytes, Values
from chromaseg.labelled import Labelled
from chromaseg.measurements.areas import Areas, area_rows
from chromaseg.measurements.overview import Overview, overview_of
from chromaseg.measurements.subject import WHOLE_IMAGE, Row, Subject, class_labels, subject_of
from chromaseg.model import Model
from chromaseg.pixels import Pixels, as_pixels
from chromaseg.plugin.output import label_levels
from chromaseg.plugin.painting import paint_in, painted_over
from chromaseg.plugin.regions import Selection
from chromaseg.plugin.scripting import Origin
from chromaseg.plugin.source import Layer, Source
from chromaseg.result import Result
from chromaseg.tiles import Array


class Input(NamedTuple):
    """What the user has chosen to work on."""

    source: Source
    selection: Selection
    sizes: dict[str, float]
    """Those that were entered, as the arguments of `layer_image`."""

    def pixels(self, value_range: Any = None) -> Pixels:
        return as_pixels(self.source.image(), mask=self.selection.mask, value_range=value_range)

    @property
    def arrays(self) -> Any:
        """Equal for choices that differ at most in their regions and pixel size."""
        source = self.source
        arrays = [id(levels[0]) for levels in source.arrays]
        return arrays, source.channel_axis, source.template.spatial_ndim

    def fingerprint(self) -> Fingerprint:
        return fingerprint(*(levels[0] for levels in self.source.arrays))


@dataclass(frozen=True, eq=False)
class Run:
    """A result, with what it was made from and the arrays of its layer."""

    given: Input
    origin: Origin
    result: Result
    levels: list[Array]
    unpainted_print: Fingerprint
    overview: Overview | None = None
    counted_print: Fingerprint | None = None
    """Of the layer's data as the overview's areas have it."""
    paint: Values | None = None
    """What was painted on an earlier result, and has been carried over."""
    replaced_print: Fingerprint | None = None
    """Of the data that the paint was taken from."""
    image_print: Fingerprint | None = None

    def has_image(self, given: Input) -> bool:
        """Whether it was made from this very image."""
        return self.given.arrays == given.arrays and self.image_print in (None, given.fingerprint())

    def stands_for(self, given: Input, sized: bool = True) -> bool:
        """Whether it also had these regions and, if ``sized``, this pixel size."""
        own = self.given
        return (
            own.selection.state == given.selection.state
            and (not sized or own.source.template.spacing == given.source.template.spacing)
            and self.has_image(given)
        )

    @property
    def needs(self) -> list[Layer]:
        """The layers of its regions and strokes."""
        layers = *self.given.selection.layers, *self.origin.strokes
        return [layer for layer in layers if layer is not None]

    def edited(self, model: Model) -> Run:
        """Return the run with other classes or clean-up."""
        result = self.result.with_model(model)
        if result.labels is self.result.labels:
            return replace(self, result=result)
        return replace(new_run(self.given, self.origin, result), image_print=self.image_print)

    def carried_to(self, run: Run, painted: Bytes) -> Run:
        """Return another run of these clusters, with the paint that ``painted`` has on this one."""
        if run.levels is self.levels or [level.shape for level in run.levels] != [painted.shape]:
            return run
        labels = label_levels(self.given.source, self.result)[0]
        paint = paint_in(class_labels(painted), labels, self.paint, self.result.model)
        levels = [painted_over(run.levels[0], paint, run.result.model)]
        return replace(run, levels=levels, paint=paint, replaced_print=fingerprint(painted))

    def class_rows(self) -> list[Row]:
        """Return the measurements of the classes over all frames, if they are known yet."""
        if not self.overview:
            return []
        result = self.result
        plane = replace(result.pixels, shape=result.pixels.shape[-result.pixels.spatial_ndim :])
        labelled = Labelled(plane, result.value_range, result.application.read, plane.lazy)
        areas: Areas = [(0, WHOLE_IMAGE, counted) for _, _, counted in self.overview.areas]
        return area_rows(Subject(labelled, result.model, None), [areas])


def new_run(given: Input, origin: Origin, result: Result) -> Run:
    levels = label_levels(given.source, result)
    # The layer gets a copy, so that painting cannot disturb the scores that are being computed.
    levels = [levels[0].copy()] if len(levels) == 1 and not result.pixels.lazy else levels
    return Run(given, origin, result, levels, fingerprint(levels[0]))


def with_overview(run: Run) -> Iterator[Run]:
    """Yield a run at once, for its layer, and again with its scores and areas."""
    yield run
    if not run.overview:
        image_print = run.image_print or run.given.fingerprint()
        overview = overview_of(subject_of(run.result))
        yield replace(
            run, overview=overview, counted_print=run.unpainted_print, image_print=image_print
        )


def same_fit(one: Model, other: Model) -> bool:
    """Whether two models differ at most in their classes and clean-up."""
    alike = (one.settings, one.scale, one.spacing) == (other.settings, other.scale, other.spacing)
    return alike and np.array_equal(one.points, other.points)


def title_of(run: Run) -> str:
    """Name a run by what sets its scores apart from those of others."""
    model = run.result.model
    merged = f"→{len(model.classes)}" if len(model.classes) < model.k else ""
    words = [f"{model.k}{merged} {model.metric} {model.representation}"]
    if model.settings.smoothing:
        words.append(f"smoothing {model.settings.smoothing:g}")
    if run.result.application.plan.changes_labels:
        words.append("cleaned up")
    return ", ".join([*words, run.given.source.layer.name])


def description_of(run: Run) -> str:
    pixels, (low, high) = run.result.pixels, run.result.value_range
    kind = "RGB" if pixels.color else f"{pixels.channels} channel{'s' * (pixels.channels > 1)}"
    if len(pixels.shape) > 2:
        kind += ", a volume" if pixels.spatial_ndim == 3 else ", separate frames"
    size = (
        " × ".join(f"{size:.4g}" for size in pixels.spacing) + " µm"
        if pixels.spacing
        else "unknown"
    )
    return (
        f"Read {run.given.source.layer.name} as {kind}, values {low:g}–{high:g}, pixel size {size}."
    )
