"""The dock widget: an image chooser, the tabs, and a line for progress and messages."""

import threading
import time
from collections.abc import Callable
from typing import Any

import napari
import numpy as np
from magicgui.widgets import Container, PushButton, Widget
from qtpy.QtCore import QCoreApplication, QObject, QTimer
from qtpy.QtWidgets import QOpenGLWidget, QProgressBar, QTabWidget  # type: ignore[attr-defined]

from chromaseg.measurements.overview import overview_of
from chromaseg.measurements.subject import subject_of
from chromaseg.notes import some_of
from chromaseg.parallel import alone
from chromaseg.plugin.choices import with_id
from chromaseg.plugin.compare_tab import CompareTab
from chromaseg.plugin.fields import guard_fields
from chromaseg.plugin.input_panel import InputPanel
from chromaseg.plugin.measure_tab import MeasureTab
from chromaseg.plugin.parts import attempt, row, text
from chromaseg.plugin.refine_tab import RefineTab
from chromaseg.plugin.runner import Runner
from chromaseg.plugin.scripting import Origin
from chromaseg.plugin.segment_tab import SegmentTab
from chromaseg.plugin.study_tab import StudyTab
from chromaseg.plugin.teach_tab import TeachTab
from chromaseg.plugin.workspace import Workspace
from chromaseg.segmentation import segment

_BAR = "border-left: 3px solid {}; padding-left: 4px"
_SETTLING_MS = 150
_ELSEWHERE = (
    "The classes below are still those of {}. Apply, on the Study tab, takes them to this image."
)
_OTHER_REGIONS = (
    "The shares below are still those of the earlier regions. Measure brings them up to date, and "
    "Segment fits anew."
)
_KEPT = "The model is kept. Apply, on the Study tab, tries it on this image; Segment replaces it."
_TAKEN_UP = "The model of {} is ready to be applied again, without any painting."
_DROPPED = "Regions belong to one image. To use {} on this one too, choose so under Regions and pixel size."
_PREVIEW = (
    "Preview: zoomed out, the overlay is approximate. Scores and shares are at full resolution."
)


def _warm_up(side: int) -> None:
    """Load or compile the kernels of the default settings, before the first click needs them."""
    from vispy.visuals.line.dash_atlas import DashAtlas

    DashAtlas()  # The first Labels layer would hold the GUI while it fills this cache.
    overview_of(
        subject_of(segment(np.random.default_rng(0).integers(0, 256, (side, side, 3), np.uint8)))
    )


def _cut(message: str) -> str:
    return message if len(message) < 600 else message[:600] + "…"


def _when_settled(owner: QObject, slot: Callable[[], None]) -> QTimer:
    """Return a timer that calls a slot once, after a burst of starts."""
    timer = QTimer(owner)
    timer.setSingleShot(True)
    timer.setInterval(_SETTLING_MS)
    timer.timeout.connect(slot)
    return timer


class SegmentationWidget(Container[Widget]):
    """The Color Segmentation dock.

    A script sets ``image``, ``k``, ``metric`` and ``representation`` through their ``value``, calls
    `segment` and then `wait`. The tabs are ``main``, ``refine``, ``measure``, ``study``, ``compare``
    and ``teach``.
    """

    def __init__(self, napari_viewer: napari.viewer.Viewer) -> None:
        super().__init__(labels=False)
        # napari passes a proxy, whose layers would not be the very objects that its events carry.
        self.viewer = napari_viewer = getattr(napari_viewer, "__wrapped__", napari_viewer)
        self.runner = Runner(self.native)
        self.workspace = workspace = Workspace(napari_viewer, self.runner)
        self.inputs = inputs = InputPanel(napari_viewer)
        self.main, self.refine = SegmentTab(workspace, inputs), RefineTab(workspace)
        self.measure = MeasureTab(workspace, inputs)
        self.study = StudyTab(workspace, inputs, self.main.settings)
        self.compare = CompareTab(workspace, inputs, self.main)
        self.teach = TeachTab(workspace, inputs)
        self.image, self.live, self.classes = inputs.image, self.main.live, self.main.classes
        settings = self.main.settings
        self.k = settings.k
        self.metric = settings.metric
        self.representation = settings.representation

        self.tabs = QTabWidget()
        self.tabs.setStyleSheet("QTabBar::tab { padding: 3px 4px; min-width: 0; }")
        pages = {
            "Segment": self.main,
            "Refine": self.refine,
            "Measure": self.measure,
            "Study": self.study,
            "Compare": self.compare,
            "Teach": self.teach,
        }
        for title, tab in pages.items():
            self.tabs.addTab(tab.native, title)  # type: ignore[attr-defined]
        self.message = text("Choose an image and press Segment.")
        self.preview, self.elsewhere, self.notes = text(_PREVIEW), text(), text()
        self.notes.setStyleSheet(_BAR.format("#e69f00"))
        self.progress = QProgressBar()
        self.cancel_button = PushButton(text="Cancel", tooltip="Stop what is running.")
        self._busy = row(self.progress, self.cancel_button)
        layout = self.native.layout()
        layout.setSpacing(4)
        self.margins = (4, 2, 4, 2)
        for part in (
            inputs.native,
            self.elsewhere,
            self.tabs,
            self.preview,
            self.notes,
            self.message,
            self._busy,
        ):
            layout.addWidget(part, part is self.tabs)
        for label in self.preview, self.elsewhere, self.notes:
            label.hide()
        self._show_progress(None)
        self.native.setMinimumWidth(390)

        self.cancel_button.changed.connect(self.cancel)
        self.runner.progressed.connect(self._show_progress)
        self.runner.failed.connect(lambda message: self._say(message, True))
        workspace.said.connect(self._say)
        inputs.dropped.connect(self._say_dropped)
        workspace.asked.connect(self._clear_error)
        workspace.changed.connect(self._follow_layer)
        workspace.changed.connect(self._show_notes)
        self._outdated: Any = None
        """The state of the result's regions, if others are chosen now."""
        self._redrawn = _when_settled(self.native, self._check_regions)
        for signal in workspace.changed, inputs.changed, inputs.redrawn, inputs.refreshed:
            signal.connect(self._say_whose)
            signal.connect(self._check_regions_soon)
        self.tabs.currentChanged.connect(self.refine.draw)
        events = napari_viewer.layers.events
        self._layer_links: list[tuple[Any, Any]] = []
        self._recount = _when_settled(self.native, workspace.follow_painting)
        self._links = [
            (events.removing, self._claim_canvas),
            (events.removed, self._removed),
            (events.inserted, self._inserted),
            (events.moved, self._refresh),
            (events.renamed, self._refresh),
            (napari_viewer.events.theme, self.refine.draw),
        ]
        for signal, slot in self._links:
            signal.connect(slot)
        self.native.destroyed.connect(self._release)
        self.native_parent_changed.connect(self._parent_changed)
        if application := QCoreApplication.instance():
            application.aboutToQuit.connect(self.runner.cancel)
        self._refresh()
        self._take_up()
        guard_fields(self.native, self._undo)
        threading.Thread(target=alone, args=(_warm_up, 128), name="chromaseg-warm-up").start()

    @property
    def layer(self) -> Any:
        """The Labels layer of the current result, or None."""
        return self.workspace.layer

    @property
    def result(self) -> Any:
        """The current `chromaseg.Result`, or None."""
        return self.workspace.run and self.workspace.run.result

    def segment(self) -> None:
        """Press Segment. The work goes on in the background."""
        attempt(self.workspace, self.main.segment)

    def wait(self, timeout: float = 600) -> None:
        """Return when all work has ended, keeping the interface alive meanwhile."""
        QCoreApplication.processEvents()
        while self.main.waiting:
            time.sleep(0.001)
            QCoreApplication.processEvents()
        self.workspace.follow_painting()
        self.runner.wait(timeout)

    def cancel(self) -> None:
        """Press Cancel."""
        self.main.stop()
        self.workspace.cancel()
        self._show_progress(None)
        self._say("Cancelled.", False)

    def _undo(self) -> None:
        if self.tabs.currentWidget() in (self.main.native, self.refine.native):
            attempt(self.workspace, self.workspace.undo)

    def _refresh(self) -> None:
        for part in self.inputs, self.main, self.compare, self.teach:
            part.refresh()

    def _inserted(self, event: Any) -> None:
        self._refresh()
        added, chosen = event.value, self.inputs.layer or event.value
        if added in self.image.choices and added.source.path not in (None, chosen.source.path):
            self._say(
                f"To work on {added.name} instead of {chosen.name}, choose it as Image.", False
            )

    def _say_dropped(self, names: str) -> None:
        if names or self.message.text().startswith(_DROPPED.partition("{")[0]):
            self._say(names and _DROPPED.format(names), False)

    def _check_regions_soon(self) -> None:
        self._redrawn.start()

    def _check_regions(self) -> None:
        run = self.workspace.run
        self._outdated = None
        if run and not self.inputs.has_regions_of(run.given):
            self._outdated = run.given.selection.state
        self._say_whose()

    def _say_whose(self) -> None:
        """Keep the classes of one image or region from being taken for those of another."""
        workspace, image, note = self.workspace, self.inputs.layer, ""
        if not (run := workspace.run):
            note = _KEPT if workspace.model and image is not None else ""
        elif not workspace.shows(self.inputs.layers):
            note = _ELSEWHERE.format(some_of([layer.name for layer in run.given.source.layers]))
        elif run.given.selection.state is self._outdated:
            note = _OTHER_REGIONS
        self.elsewhere.setText(note)
        self.elsewhere.setVisible(bool(note))

    def _take_up(self) -> None:
        """Take the model of the topmost result that an earlier dock has left."""
        for layer in reversed(self.viewer.layers):
            if model := (made := layer.metadata.get("chromaseg", {})).get("model"):
                found = (with_id(self.viewer.layers, one) for one in made["image_ids"])
                if images := [image for image in found if image is not None]:
                    self.inputs.return_to(images[0], images)
                    self.inputs.choose_channels(images)
                self.workspace.adopt(None, model, Origin(elsewhere=True))
                self._say(_TAKEN_UP.format(layer.name), False)
                return

    def _claim_canvas(self) -> None:
        """napari frees a layer in whichever OpenGL context is current. In another, it can crash later."""
        window = self.native
        while parent := window.parentWidget():
            window = parent
        if canvas := window.findChild(QOpenGLWidget):  # The first is the viewer's own.
            canvas.makeCurrent()

    def _removed(self, event: Any) -> None:
        self.workspace.forget(event.value)
        self._refresh()

    def _parent_changed(self) -> None:
        if self.native.parent() is None:
            self.cancel()

    def _release(self) -> None:
        self.runner.cancel()
        for signal, slot in *self._links, *self._layer_links:
            signal.disconnect(slot)

    def _say(self, message: str, error: bool) -> None:
        self.message.setText(_cut(message))
        self.message.setStyleSheet(_BAR.format("#e5484d") if error else "")

    def _show_notes(self) -> None:
        """The notes on a result stay for as long as it does, whatever else is said."""
        self.notes.setText(_cut(" ".join(self.result.notes if self.result else ())))
        self.notes.setVisible(bool(self.notes.text()))

    def _clear_error(self) -> None:
        if self.message.styleSheet():
            self._say("", False)

    def _show_progress(self, progress: tuple[str, int, int] | None) -> None:
        self._busy.setEnabled(progress is not None)
        stage, done, total = progress or ("", 0, 0)
        self.progress.setValue(100 * done // total if total else 0)
        self.progress.setFormat(stage + " %p%" * (total > 1))
        if progress is None:
            self.workspace.settle()

    def _follow_layer(self) -> None:
        for signal, slot in self._layer_links:
            signal.disconnect(slot)
        self._layer_links = []
        if (layer := self.workspace.layer) is not None and layer.multiscale:
            self._layer_links = [(layer.events.set_data, self._mark_preview)]
        elif layer is not None:  # Undoing a stroke only redraws.
            self._layer_links = [
                (layer.events[name], self._edited) for name in ("paint", "set_data")
            ]
        for signal, slot in self._layer_links:
            signal.connect(slot)
        self._mark_preview()

    def _edited(self) -> None:
        self._recount.start()

    def _mark_preview(self) -> None:
        layer = self.workspace.layer
        self.preview.setVisible(layer is not None and layer.multiscale and layer.data_level > 0)
