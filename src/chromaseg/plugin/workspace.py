"""The state behind the dock: the current result, its layer, and the edits that can be undone."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from psygnal import Signal

from chromaseg.fingerprints import Fingerprint
from chromaseg.image import ValueRange
from chromaseg.measurements.overview import Overview, overview_of
from chromaseg.measurements.subject import Row, Subject, subject_of
from chromaseg.model import Model
from chromaseg.plugin.output import (
    Colors,
    colormap,
    covering_note,
    features,
    move,
    restyle,
    set_alone,
)
from chromaseg.plugin.placing import Placer
from chromaseg.plugin.run import (
    Input,
    Run,
    description_of,
    new_run,
    title_of,
    with_overview,
)
from chromaseg.plugin.runner import Runner
from chromaseg.plugin.scripting import Origin
from chromaseg.plugin.shown import Shown
from chromaseg.plugin.source import Layer, Source, levels_of
from chromaseg.result import Result, applied
from chromaseg.scores import scores_from
from chromaseg.tiles import Array, whole

LABELLING = "labelling"
ON_ITS_WAY = "Another result is on its way. Wait for it, or cancel it."


class Workspace:
    """Makes results, shows each in a layer, and tells the parts of the dock."""

    changed = Signal()
    """There is another run, model or overview."""
    scored = Signal(str, object)
    said = Signal(str, bool)
    """A message, and whether it is an error."""
    restored = Signal(object)
    """The run that Undo has brought back."""
    asked = Signal()
    """The user has asked for something new."""

    def __init__(self, viewer: Any, runner: Runner) -> None:
        self.viewer, self.runner = viewer, runner
        self.run: Run | None = None
        self.model: Model | None = None
        """The model with every edit so far, which the layer may not show yet."""
        self.origin = Origin()
        self._placer = Placer(viewer)
        self.colors: Colors = "distinct"
        self.history: list[Model] = []
        self._replaced: Run | None = None
        """The last run with work in its model that another model has taken the place of."""
        self.entered_range: Callable[[], ValueRange | None] = lambda: None
        self._pending: Source | None = None
        self._awaited: Literal["model", "labels"] | None = None
        self._afterwards: list[Callable[[], None]] = []
        self._adopted: tuple[Model, Origin] | None = None
        runner.failed.connect(lambda _: self._afterwards.clear())

    @property
    def layer(self) -> Layer | None:
        return self._placer.layer

    def current(self) -> Run:
        if self.run is None:
            raise ValueError("Segment an image first.")
        return self.run

    def current_model(self) -> Model:
        if self.model is None:
            raise ValueError("Segment an image, or load a model, first.")
        return self.model

    @property
    def awaited(self) -> Literal["model", "labels"] | None:
        """What is on its way: a new model, or the present one's labels."""
        return self._awaited if self.runner.running(LABELLING) else None

    def shows(self, layers: Sequence[Layer]) -> bool:
        """Whether the current result is of just these image layers."""
        return self.run is not None and set(layers) == set(self.run.given.source.layers)

    def make(self, given: Input, origin: Origin, work: Callable[[], Result]) -> None:
        """Make a new model's result in the background, and show it."""
        self._start(given, lambda: new_run(given, origin, work()))

    def apply(self, given: Input, model: Model, origin: Origin) -> None:
        """Label an image with a model, without refitting."""
        self._relabel(given, model, replace(origin, value_range=self.entered_range()))

    def _relabel(self, given: Input, model: Model, origin: Origin) -> None:
        def work() -> Run:
            pixels = model.check(given.pixels(origin.value_range))
            return new_run(given, origin, applied(model, pixels, origin.value_range))

        self._start(given, work, model)

    @property
    def choices(self) -> list[Input]:
        """What the current clusters have been shown on, the latest first."""
        runs = filter(None, [self.run, *(one.run for one in reversed(self._placer.left))])
        points = self.model.points if self.model else None
        return [run.given for run in runs if run.result.model.points is points]

    def adopt(self, given: Callable[[], Input] | None, model: Model, origin: Origin) -> None:
        """Take a model from elsewhere, and show it on an image. It is kept even if that fails."""
        self._adopted = model, origin
        self.runner.cancel(LABELLING)
        try:
            if given:
                self.apply(given(), model, origin)
        finally:
            self.settle()

    def edit(self, model: Model, undoing: bool = False) -> None:
        """Change the classes or the clean-up of the current result."""
        run = self.current()
        if self.awaited == "model":
            raise ValueError(ON_ITS_WAY)
        model.plan(run.result.pixels)
        if undoing:
            self.history.pop()
        else:
            self.history.append(self.current_model())
        self.model = model
        self.changed.emit()
        self._start(run.given, partial(run.edited, model), model)

    def later(self, step: Callable[[], None]) -> None:
        """Take a step once the next labels are shown, unless they fail or the user cancels."""
        self._afterwards.append(step)

    def catch_up(self, given: Input) -> bool:
        """Whether the layer shows the current model on the chosen image and regions.

        If not, labels are on their way when this returns, though perhaps not yet those.
        """
        if self.awaited:
            return False
        model, run = self.current_model(), self.run
        if run and run.stands_for(given) and run.result.model is model:
            if self.layer is not None:
                move(self.layer, given.source)
            self.follow_painting()
            return True
        origin = self.origin
        if not run or run.given.source.layer is not given.source.layer:
            self.apply(given, model, Origin(file=origin.file, elsewhere=True))
            return False
        if self.painted and not run.has_image(given):
            raise ValueError(
                "The image has changed since you painted on its labels. Change it back, or segment again."
            )
        # A model that was made on this image has its pixel size.
        spacing = given.source.template.spacing
        if (origin.options or origin.strokes) and spacing != model.spacing:
            model, origin = replace(model, spacing=spacing), replace(origin, file=None)
        elsewhere = origin.elsewhere or not run.stands_for(given, sized=False)
        self._relabel(given, model, replace(origin, elsewhere=elsewhere))
        return False

    @property
    def earlier(self) -> Run | None:
        """The run that Undo brings back, once there is no edit left to undo."""
        run, model = self._replaced, self.model
        return None if run and model and run.result.model.points is model.points else run

    def undo(self) -> None:
        if self.history:
            self.edit(self.history[-1], undoing=True)
        elif run := self.earlier:
            # Its file may have been saved over since.
            work = partial(new_run, run.given, replace(run.origin, file=None), run.result)
            self._start(run.given, work, run.result.model)
            self.later(partial(self._brought_back, run.result))

    def _brought_back(self, result: Result) -> None:
        if self.run and self.run.result is result:
            self.restored.emit(self.run)

    def cancel(self) -> None:
        """Stop all work, and go back to the model that the layer shows."""
        self.runner.cancel()
        self._afterwards.clear()
        self.settle()

    def settle(self) -> None:
        """If no labels are being made, drop the edits that were never shown."""
        if self.runner.running(LABELLING):
            return
        if self._adopted:
            self._set_aside()
            (self.model, self.origin), self._adopted = self._adopted, None
            self._drop_run()
        elif self.run and self.model is not (shown := self.run.result.model):
            if shown in self.history:
                del self.history[self.history.index(shown) :]
            self.model = shown
            self.changed.emit()

    def _start(self, given: Input, work: Callable[[], Run], model: Model | None = None) -> None:
        """Make a run and show it. One of a known ``model`` takes over the paint on its clusters."""
        last = self._placer.last_shown(self._shown, given.source, model) if model else None
        seen, painted = (last.layer_print, last.to_carry(given)) if last else (None, None)

        def with_paint() -> Run:
            return last.run.carried_to(work(), painted) if last and painted is not None else work()

        def receive(run: Run) -> None:
            if self._awaited and last and last.layer_print != seen:  # Painted on meanwhile.
                self._start(given, work, model)
                return
            afterwards = self._afterwards.copy()
            self._afterwards.clear()
            self._awaited = self._adopted = None
            self._show(run)
            for step in afterwards:
                try:
                    step()
                except ValueError as error:
                    self.said.emit(str(error), True)

        same = model and self.model and model.points is self.model.points
        self._pending, self._awaited = given.source, "labels" if same else "model"
        self.runner.start(LABELLING, lambda: with_overview(with_paint()), receive)

    def forget(self, layer: Layer) -> None:
        """Let go of a layer that has been removed, and stop any work on it."""
        if self._pending and any(layer is own for own in self._pending.layers):
            if self.runner.running(LABELLING):
                self.said.emit("Stopped, because the image was removed.", False)
            self.runner.cancel(LABELLING)
            self._pending = None
            self._afterwards.clear()
        shown = self.run is not None and layer in self.run.given.source.layers
        if self._replaced and (shown or layer in self._replaced.given.source.layers):
            self._replaced = None
        if layer is self.layer:
            self._placer.layer = None
            self.follow_painting()
        if shown:
            self._drop_run()
        self._placer.forget(layer)

    def _drop_run(self) -> None:
        self._placer.leave(self._shown)
        self.run, self.history = None, []
        self.changed.emit()

    @property
    def _shown(self) -> Shown | None:
        return Shown(self.run, self.layer) if self.run and self.layer is not None else None

    @property
    def shown_print(self) -> Fingerprint | None:
        return shown.layer_print if (shown := self._shown) else None

    @property
    def painted(self) -> bool:
        """Whether the user has changed the current layer."""
        return shown.painted if (shown := self._shown) else False

    def subject(self, by_region: bool = True) -> Callable[[], Subject]:
        """Return how to get what the layer shows, painting included, for a worker to measure."""
        run, painted = self.current(), levels_of(self.layer)[0].copy() if self.painted else None
        result, regions = run.result, run.given.selection.regions if by_region else None
        if painted is None:
            return lambda: subject_of(result, regions=regions)
        labels = run.given.source.from_layer(painted)
        return lambda: subject_of(
            result.pixels,
            labels,
            model=result.model,
            regions=regions,
            value_range=result.value_range,
        )

    def labels(self) -> Callable[[], Array]:
        """Likewise for the labels alone, in which paint outside the regions does not count either."""
        result, subject = self.current().result, self.subject()
        if not self.painted:
            return result.for_writing
        return lambda: subject().labelled.read(whole(result.pixels.shape))[1]

    def follow_painting(self) -> None:
        """Count the classes again if the layer has been painted on since they were counted."""
        if not (run := self.run) or not run.overview:
            return
        if (shown := self.shown_print or run.unpainted_print) == run.counted_print:
            return
        subject = self.subject(by_region=False)

        def receive(painted: Overview) -> None:
            if (now := self.run) and now.overview and now.levels is run.levels:
                overview = now.overview._replace(areas=painted.areas)
                self.run = replace(now, overview=overview, counted_print=shown)
                self._show_areas()
                self.changed.emit()

        self.runner.start("counting", lambda: overview_of(subject()), receive)

    def class_rows(self) -> list[Row]:
        """Return the measurements of the current classes, if they are known yet."""
        return self.run.class_rows() if self.run and self.model is self.run.result.model else []

    def recolor(self, colors: Colors) -> None:
        self.colors = colors
        if self.run and self.layer is not None:
            set_alone(self.layer, colormap=colormap(self.run.result.model, colors))
        self.changed.emit()

    def _show(self, run: Run) -> None:
        before, model = self.run, run.result.model
        if self.model and model.points is self.model.points:
            if model.spacing == self.model.spacing:  # It may have been saved meanwhile.
                run = replace(run, origin=replace(run.origin, file=self.origin.file))
            else:
                self.history = [replace(one, spacing=model.spacing) for one in self.history]
        if not before or run.result is not before.result:
            if not before or model.points is not before.result.model.points:
                if not (self._replaced and self._replaced.result is run.result):
                    self._set_aside()
                self.history = []
            if not before or run.levels is not before.levels:
                self._placer.place(run, self._shown, self.colors)
            elif self.layer is not None:
                restyle(self.layer, run.given.source, model, self.colors)
            covered = covering_note(self.viewer, run.given.source)
            self.said.emit(" ".join([*covered, description_of(run)]), False)
        self.run, self.model, self.origin = run, model, run.origin
        if run.overview:
            self._show_areas()
            fresh = not (
                before and before.overview and before.overview.summary is run.overview.summary
            )
            if fresh and len(run.overview.summary.tally.keys):
                self.scored.emit(title_of(run), scores_from(run.overview.summary))
            self.follow_painting()
        self.changed.emit()
        if not before or before.given.source.layer is not run.given.source.layer:
            self._placer.uncover(run.given.source)

    def _set_aside(self) -> None:
        if self.run and (self.history or self.origin.elsewhere or self.painted):
            self._replaced = self.run

    def _show_areas(self) -> None:
        if self.layer is not None:
            self.layer.features = features(self.current().result.model, self.current().class_rows())
