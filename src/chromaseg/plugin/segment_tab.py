"""The main tab: settings, the Segment button, the classes and the scores."""

from functools import partial
from typing import Any

from magicgui.widgets import CheckBox
from napari.layers import Labels
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QApplication

from chromaseg.labelled import with_labels
from chromaseg.model import Model
from chromaseg.plugin.class_table import ClassTable
from chromaseg.plugin.input_panel import InputPanel, offer_layers
from chromaseg.plugin.parts import attempt, button, choice, page, row
from chromaseg.plugin.regions import labels_on, strokes_print
from chromaseg.plugin.run import Input, Run, same_fit
from chromaseg.plugin.scripting import Origin, as_python
from chromaseg.plugin.settings_panel import SettingsPanel
from chromaseg.plugin.tables import Cell, table
from chromaseg.plugin.workspace import LABELLING, Workspace
from chromaseg.result import Result
from chromaseg.scores import Scores, scores_from, summary_of
from chromaseg.segmentation import fit_sources, result_of

_KEPT_RUNS = 200
_LIVE_DELAY_MS = 60


def _segment(given: Input, options: Any, earlier: Model | None) -> Result:
    """Fit and label. The very clusters of an ``earlier`` model keep its classes and clean-up."""
    options = dict(options)
    pixels = given.pixels(options.pop("value_range", None))
    result = result_of(fit_sources([pixels], options.pop("k"), options), pixels)
    return result.with_model(earlier) if earlier and same_fit(result.model, earlier) else result


class SegmentTab:
    """Runs a segmentation, and shows what came of it."""

    def __init__(self, workspace: Workspace, inputs: InputPanel) -> None:
        self.workspace, self.inputs = workspace, inputs
        self.settings, self.classes = SettingsPanel(), ClassTable(workspace)
        workspace.entered_range = self.settings.entered_range
        self.segment_button = button(
            workspace,
            "Segment",
            "Cluster the image and show its classes as a Labels layer.",
            self.segment,
        )
        self.segment_button.native.setStyleSheet("font-weight: bold")
        self.live = CheckBox(text="Live", tooltip="Segment again whenever a setting changes.")
        self.colors = choice(
            "Colours",
            "Colour the layer distinctly, or with each class's mean colour.",
            [("distinct colours", "distinct"), ("mean colours", "mean")],
        )
        self.colors.native.setMinimumContentsLength(13)
        self.scores = table(["run", *Scores._fields], rows=2, stretch=0)
        self.scored_layer = choice(
            "Labels", "A Labels layer from any tool, to score on the chosen image."
        )
        self.score_button = button(
            workspace,
            "Score",
            "Add the scores of this Labels layer to the table.",
            self.score_layer,
        )
        self.copy_button = button(
            workspace,
            "Copy as Python",
            "Copy a script that makes the same labels.",
            self.copy_script,
        )
        actions = row(self.segment_button, self.live)
        layout: Any = actions.layout()
        layout.setStretch(0, 1)
        self.native = page(
            self.settings.native,
            actions,
            self.classes.table,
            row(self.classes.merge_button, self.classes.undo_button, self.colors),
            self.scores,
            row(self.scored_layer, self.score_button, self.copy_button),
            stretch=False,
        )
        layout = self.native.widget().layout()  # type: ignore[union-attr]
        layout.setStretch(2, 2)
        layout.setStretch(4, 1)

        self._delay = QTimer(self.native)
        self._delay.setSingleShot(True)
        self._delay.timeout.connect(lambda: attempt(workspace, self.segment))
        for signal in self.settings.changed, self.live.changed:
            signal.connect(self._setting_changed)
        inputs.changed.connect(self._input_changed)
        self.colors.changed.connect(workspace.recolor)
        workspace.scored.connect(self._add_scores)
        workspace.restored.connect(self._restored)

    @property
    def waiting(self) -> bool:
        """Whether a live update is about to start."""
        return self._delay.isActive()

    def stop(self) -> None:
        self._delay.stop()

    def refresh(self) -> None:
        offer_layers(self.scored_layer, self.workspace.viewer, Labels, "any labels…")
        self.settings.suit(self.inputs.color)

    def _input_changed(self, resized: bool) -> None:
        """A size changes no cluster, but the unit of clean-up: it takes effect without a refit."""
        self.workspace.asked.emit()
        if resized and self.workspace.shows(self.inputs.layers):
            attempt(self.workspace, self._resize)
        else:
            self._setting_changed()

    def _resize(self) -> None:
        workspace = self.workspace
        if self.waiting or not workspace.shows(self.inputs.layers):
            return
        if not workspace.catch_up(self.inputs.given(workspace.choices)):
            workspace.later(self._resize)

    def _setting_changed(self) -> None:
        self.settings.suit(self.inputs.color)
        if self.live.value and self.inputs.layer is not None:
            self.workspace.runner.cancel(LABELLING)
            self._delay.start(_LIVE_DELAY_MS)

    def _restored(self, run: Run) -> None:
        source, origin, model = run.given.source, run.origin, run.result.model
        chosen = self.inputs.choose_channels(source.layers, source.stack)
        self.settings.suit(self.inputs.color)
        if chosen and origin.options and self.inputs.color == model.color:
            self.settings.restore(model.settings, origin.value_range, origin.options["k"] == "auto")

    def segment(self) -> None:
        """Start a segmentation with the present settings."""
        self._delay.stop()
        self.workspace.runner.cancel(LABELLING)
        given, options = self.inputs.given(), self.settings.options()
        origin = Origin(options, value_range=options.get("value_range"))
        self.workspace.make(given, origin, partial(_segment, given, options, self.workspace.model))

    def score_layer(self) -> None:
        """Score the chosen Labels layer on the chosen image."""
        if self.scored_layer.value is None:
            raise ValueError("Choose a Labels layer in the box beside Score.")
        given = self.inputs.given()
        layer = self.scored_layer.value
        value_range = self.settings.entered_range()
        labels, title = labels_on(layer, given.source), f"{layer.name}, {given.source.layer.name}"
        self.workspace.runner.start(
            "scoring",
            lambda: scores_from(summary_of(with_labels(given.pixels(value_range), labels))),
            partial(self._add_scores, title),
        )

    def _add_scores(self, title: str, scores: Scores) -> None:
        values = [title, *scores]
        for place in reversed(range(self.scores.rowCount())):
            if [self.scores.item(place, column).value for column in range(len(values))] == values:
                self.scores.removeRow(place)
        self.scores.insertRow(0)
        for column, value in enumerate(values):
            self.scores.setItem(0, column, Cell(value))
        self.scores.setRowCount(min(self.scores.rowCount(), _KEPT_RUNS))

    def script(self) -> str:
        """Return a script that makes the current labels."""
        run = self.workspace.current()
        for layer in run.needs:
            if layer not in self.workspace.viewer.layers:
                raise ValueError(
                    f"The script would need the layer {layer.name}, which has been removed."
                )
        origin = run.origin
        repainted = not origin.elsewhere and strokes_print(origin.strokes) != origin.strokes_print
        sized = origin.elsewhere or run.result.application.plan.changes_labels
        if repainted or not run.stands_for(self.inputs.again(run.given), sized):
            raise ValueError(
                "The image, its regions or the strokes have changed, so a script might make other "
                "labels. Segment, teach or apply again first."
            )
        return as_python(
            run.given.source,
            run.given.selection,
            origin,
            run.result.model,
            run.given.sizes,
        )

    def copy_script(self) -> None:
        clipboard: Any = QApplication.clipboard()
        clipboard.setText(self.script())
        painted = " It does not repeat your painting." if self.workspace.painted else ""
        self.workspace.said.emit(f"The script is on the clipboard.{painted}", False)
