"""The state behind the dock: the current result, its layer, and the edits that can be undone."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from psygnal import Signal

from chromaseg.image import ValueRange
from chromaseg.labelled import Labelled
from chromaseg.measurements.areas import area_rows
from chromaseg.measurements.overview import Overview, overview_of
from chromaseg.measurements.subject import WHOLE_IMAGE, Row, Subject, subject_of
from chromaseg.model import Model
from chromaseg.pixels import Pixels, as_pixels
from chromaseg.plugin.output import Colors, colormap, features, label_levels, layer_options
from chromaseg.plugin.regions import Selection
from chromaseg.plugin.runner import Runner
from chromaseg.plugin.scripting import Origin, new_layer
from chromaseg.plugin.source import Layer, Source, levels_of
from chromaseg.result import Result, applied, fingerprint
from chromaseg.scores import scores_from
from chromaseg.tiles import Array

LABELLING = "labelling"


class Input(NamedTuple):
    """What the user has chosen to work on."""

    source: Source
    selection: Selection
    sizes: dict[str, float]
    """Those that were entered, as the arguments of `layer_image`."""

    def pixels(self, value_range: Any = None) -> Pixels:
        return as_pixels(self.source.image(), mask=self.selection.mask, value_range=value_range)

    def same_as(self, other: "Input") -> bool:
        def state(one: Input) -> Any:
            template = one.source.template
            return (
                [id(levels[0]) for levels in one.source.arrays],
                one.source.channel_axis,
                template.spatial_ndim,
                template.spacing,
                one.selection.state,
            )

        return bool(state(self) == state(other))


@dataclass(frozen=True, eq=False)
class Run:
    """A result, with what it was made from and the arrays of its layer."""

    given: Input
    origin: Origin
    result: Result
    levels: list[Array]
    sums: list[int]
    """The fingerprint of the layer's data before anyone could paint on it."""
    overview: Overview | None = None


def _run(given: Input, origin: Origin, result: Result) -> Run:
    levels = label_levels(given.source, result)
    # The layer gets a copy, so that painting cannot disturb the scores that are being computed.
    levels = [levels[0].copy()] if len(levels) == 1 and not result.pixels.lazy else levels
    return Run(given, origin, result, levels, fingerprint(levels[0]))


def _with_overview(run: Run) -> Iterator[Run]:
    """Yield a run at once, for its layer, and again with its scores and areas."""
    yield run
    if not run.overview:
        yield replace(run, overview=overview_of(subject_of(run.result)))


class Workspace:
    """Makes results, shows each in a layer, and tells the parts of the dock."""

    changed = Signal()
    """There is another run, model or overview."""
    scored = Signal(str, object)
    said = Signal(str, bool)
    """A message, and whether it is an error."""

    def __init__(self, viewer: Any, runner: Runner) -> None:
        self.viewer, self.runner = viewer, runner
        self.run: Run | None = None
        self.model: Model | None = None
        """The model with every edit so far, which the layer may not show yet."""
        self.origin = Origin()
        self.layer: Layer | None = None
        self.colors: Colors = "distinct"
        self.history: list[Model] = []
        self._pending: Source | None = None

    def current(self) -> Run:
        if self.run is None:
            raise ValueError("Segment an image first.")
        return self.run

    def current_model(self) -> Model:
        if self.model is None:
            raise ValueError("Segment an image, or load a model, first.")
        return self.model

    def make(
        self,
        given: Input,
        origin: Origin,
        work: Callable[[], Result],
        then: Callable[[], None] | None = None,
    ) -> None:
        """Make a result in the background, and show it."""
        self._start(given.source, lambda: _with_overview(_run(given, origin, work())), then)

    def apply(
        self,
        given: Input,
        model: Model,
        origin: Origin,
        then: Callable[[], None] | None = None,
        value_range: ValueRange | None = None,
    ) -> None:
        """Label an image with a model, without refitting."""
        run = self.run
        same_image = (
            run
            and run.given.source.arrays[0][0] is given.source.arrays[0][0]
            and model.points is run.result.model.points
        )
        value_range = value_range or (run.result.value_range if run and same_image else None)
        self.make(
            given,
            origin,
            lambda: applied(model, model.check(given.pixels()), value_range),
            then,
        )

    def edit(self, model: Model, undoable: bool = True) -> None:
        """Change the classes or the clean-up of the current result."""
        run = self.current()
        model.plan(run.result.pixels)
        if undoable:
            self.history.append(self.current_model())
        self.model = model
        self.changed.emit()

        def work() -> Iterator[Run]:
            result = run.result.with_model(model)
            same = result.labels is run.result.labels
            return _with_overview(
                replace(run, result=result) if same else _run(run.given, run.origin, result)
            )

        self._start(run.given.source, work)

    def undo(self) -> None:
        if self.history:
            self.edit(self.history.pop(), undoable=False)

    def cancel(self) -> None:
        """Stop all work, and go back to the model that the layer shows."""
        self.runner.cancel()
        self.settle()

    def settle(self) -> None:
        if (
            self.run
            and not self.runner.running(LABELLING)
            and self.model is not self.run.result.model
        ):
            self.model = self.run.result.model
            self.changed.emit()

    def _start(
        self,
        source: Source,
        work: Callable[[], Iterator[Run]],
        then: Callable[[], None] | None = None,
    ) -> None:
        def receive(run: Run) -> None:
            self._show(run)
            if then and run.overview:
                then()

        self._pending = source
        self.runner.start(LABELLING, work, receive)

    def forget(self, layer: Layer) -> None:
        """Let go of a layer that has been removed, and stop any work on it."""
        if self._pending and any(layer is own for own in self._pending.layers):
            if self.runner.running(LABELLING):
                self.said.emit("Stopped, because the image was removed.", False)
            self.runner.cancel(LABELLING)
            self._pending = None
        if layer is self.layer:
            self.layer = None
        if self.run and any(layer is own for own in self.run.given.source.layers):
            self.run, self.layer, self.history = None, None, []
            self.changed.emit()

    @property
    def painted(self) -> bool:
        """Whether the user has changed the current layer."""
        if self.run is None or self.layer is None:
            return False
        data = levels_of(self.layer)[0]
        return data is not self.run.levels[0] or fingerprint(data) != self.run.sums

    def subject(self) -> Callable[[], Subject]:
        """Return how to get what the layer shows, painting included, for a worker to measure."""
        run, regions = self.current(), self.current().given.selection.regions
        if self.layer is None or not self.painted:
            return lambda: subject_of(run.result, regions=regions)
        labels = run.given.source.from_layer(levels_of(self.layer)[0]).copy()
        return lambda: subject_of(
            run.result.pixels,
            labels,
            model=run.result.model,
            regions=regions,
            value_range=run.result.value_range,
        )

    def class_rows(self) -> list[Row]:
        """Return the measurements of the current classes over all frames, if they are known yet."""
        run = self.run
        if not run or not run.overview or self.model is not run.result.model:
            return []
        result = run.result
        plane = replace(result.pixels, shape=result.pixels.shape[-result.pixels.spatial_ndim :])
        pooled = Subject(
            Labelled(plane, result.value_range, result.application.read, plane.lazy),
            result.model,
            None,
        )
        return area_rows(
            pooled, [[(0, WHOLE_IMAGE, counted) for _, _, counted in run.overview.areas]]
        )

    def recolor(self, colors: Colors) -> None:
        self.colors = colors
        if self.run and self.layer is not None:
            self.layer.colormap = colormap(self.run.result.model, colors)
        self.changed.emit()

    def _show(self, run: Run) -> None:
        before, model = self.run, run.result.model
        if not before or run.result is not before.result:
            if not before or run.levels is not before.levels:
                self._place(run)
            elif self.layer is not None:
                self._restyle(run)
            if not before or model.points is not before.result.model.points:
                self.history = []
            self.said.emit(" ".join([*run.result.notes, _description(run)]), False)
        self.run, self.model, self.origin = run, model, run.origin
        if run.overview:
            if self.layer is not None and not self.painted:
                self.layer.features = features(model, self.class_rows())
            fresh = not before or before.overview is not run.overview
            if fresh and len(run.overview.summary.tally.keys):
                self.scored.emit(_title(run), scores_from(run.overview.summary))
        self.changed.emit()

    def _place(self, run: Run) -> None:
        """Update the widget's own layer if it is untouched and on the same image, or add one."""
        before, layer, source = self.run, self.layer, run.given.source
        ours = (
            before
            and layer is not None
            and before.given.source.layer is source.layer
            and not self.painted
        )
        if (
            ours
            and layer is not None
            and [level.shape for level in levels_of(layer)] == [level.shape for level in run.levels]
        ):
            layer.data = run.levels if layer.multiscale else run.levels[0]
            self._restyle(run, source.placement())
            if not layer.visible:
                layer.visible = True
            return
        self.layer = new_layer(source, run.levels, run.result.model, self.colors)
        if ours:
            self.viewer.layers.remove(layer)
        layers, active = self.viewer.layers, self.viewer.layers.selection.active
        if active is not None and active is not layer and active.mode != "pan_zoom":
            # The user is drawing regions or strokes: keep them in view, and in hand.
            layers.insert(
                max(layers.index(active), layers.index(source.layers[-1]) + 1), self.layer
            )
            layers.selection.active = active
        else:
            self.viewer.add_layer(self.layer)

    def _restyle(self, run: Run, placement: dict[str, Any] | None = None) -> None:
        assert self.layer is not None
        options = layer_options(run.given.source, run.result.model, self.colors)
        options["metadata"] = {**self.layer.metadata, **options["metadata"]}
        for name, value in options.items():
            setattr(self.layer, name, value)
        for name, value in (placement or {}).items():
            own = getattr(self.layer, name)
            if not np.array_equal(getattr(own, "affine_matrix", own), value):
                setattr(self.layer, name, value)


def _title(run: Run) -> str:
    """Name a run by what sets its scores apart from those of others."""
    model = run.result.model
    merged = f"→{len(model.classes)}" if len(model.classes) < model.k else ""
    words = [f"{model.k}{merged} {model.metric} {model.representation}"]
    if model.settings.smoothing:
        words.append(f"smoothing {model.settings.smoothing:g}")
    if run.result.application.plan.changes_labels:
        words.append("cleaned up")
    return ", ".join([*words, run.given.source.layer.name])


def _description(run: Run) -> str:
    pixels, (low, high) = run.result.pixels, run.result.value_range
    kind = "RGB" if pixels.color else f"{pixels.channels} channel{'s' * (pixels.channels > 1)}"
    if len(pixels.shape) > 2:
        kind += ", a volume" if pixels.spatial_ndim == 3 else ", separate frames"
    size = (
        " × ".join(f"{size:.4g}" for size in pixels.spacing) + " µm"
        if pixels.spacing
        else "unknown"
    )
    return f"Read as {kind}, values {low:g}–{high:g}, pixel size {size}."
