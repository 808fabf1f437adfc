"""The tab that turns the classes into tables, and saves them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from magicgui.widgets import CheckBox

from chromaseg.files.exports import (
    OVERLAY_SIDE,
    described,
    label_colors,
    write_outlines,
    write_overlay,
)
from chromaseg.files.labels import write_labels
from chromaseg.files.tables import write_csv
from chromaseg.jit import Values
from chromaseg.measurements.areas import area_rows
from chromaseg.measurements.objects import add_counts, find_objects
from chromaseg.measurements.overview import overview_of
from chromaseg.measurements.subject import WHOLE_IMAGE, Subject
from chromaseg.measurements.tables import border_rows
from chromaseg.plugin.input_panel import InputPanel
from chromaseg.plugin.objects_layer import ObjectsLayer
from chromaseg.plugin.parts import ask_to_save, button, choice, page, row, text
from chromaseg.plugin.run import Run
from chromaseg.plugin.tables import Cell, set_cells, set_columns, table
from chromaseg.plugin.workspace import Workspace
from chromaseg.preview import preview_of

_SHOWN_ROWS = 100
_FIRST_COLUMNS = (
    "region",
    "frame",
    "object",
    "class",
    "fraction",
    "area",
    "unit",
    "objects",
    "density",
    "density_unit",
    "diameter",
    "circularity",
)

type Tables = dict[str, pd.DataFrame]


def _measure(
    get_subject: Callable[[], Subject], with_objects: bool
) -> tuple[Tables, Values | None]:
    subject = get_subject()
    overview = overview_of(subject)
    rows, tables, image = area_rows(subject, [overview.areas]), {}, None
    if with_objects:
        objects = find_objects(
            subject, subject.model.cleanup.classes or None if subject.model else None
        )
        add_counts(subject, rows, objects)
        tables["objects"], image = objects.table, objects.image
    return {
        "classes": pd.DataFrame(rows),
        "borders": pd.DataFrame(border_rows(subject, overview.summary)),
        **tables,
    }, image


class MeasureTab:
    """Measures what the layer shows, in the regions that are chosen now."""

    def __init__(self, workspace: Workspace, inputs: InputPanel) -> None:
        self.workspace, self.inputs = workspace, inputs
        self.tables: Tables = {}
        self.measure_button = button(
            workspace, "Measure", "Measure each class in each region.", self.measure
        )
        self.measure_button.native.setStyleSheet("font-weight: bold")
        self.objects = CheckBox(
            text="objects too",
            tooltip="Also count and measure objects. The Refine tab says of which class, and splits them.",
        )
        self.shown = choice(
            "Table", "The table to show and to export.", ["classes", "objects", "borders"]
        )
        self.table, self.remark = table(rows=8), text("Press Measure to fill the table.")
        self.native = page(
            row(self.measure_button, self.objects, self.shown),
            self.table,
            self.remark,
            row(
                self._saver(
                    "CSV…",
                    "Save the table, with all its rows.",
                    ".csv",
                    "CSV (*.csv)",
                    self.export_table,
                ),
                self._saver(
                    "Labels…",
                    "Save the labels with their pixel size.",
                    ".labels.tif",
                    "TIFF (*.tif);;OME-Zarr (*.zarr)",
                    self.export_labels,
                ),
                self._saver(
                    "Overlay…",
                    "Save a picture with a legend.",
                    ".overlay.png",
                    "PNG (*.png)",
                    self.export_overlay,
                ),
                self._saver(
                    "Outlines…",
                    "Save outlines that QuPath opens.",
                    ".outlines.geojson",
                    "GeoJSON (*.geojson)",
                    self.export_outlines,
                ),
            ),
            stretch=False,
        )
        layout: Any = self.native.widget().layout()  # type: ignore[union-attr]
        layout.setStretch(1, 1)
        self._measured: Any = None
        self._outlined: Any = None
        self._choices = 0
        self._objects_layer = ObjectsLayer(workspace, inputs)
        self.shown.changed.connect(self._fill)
        workspace.changed.connect(self._expire)
        inputs.refreshed.connect(self._expire)
        inputs.changed.connect(self._rechosen)
        inputs.redrawn.connect(self._rechosen)

    def _saver(
        self, title: str, tooltip: str, suffix: str, kinds: str, save: Callable[[Path], None]
    ) -> Any:
        def ask() -> None:
            self.workspace.current_model()
            name = Path(self.inputs.given().source.layer.name).name + suffix
            if path := ask_to_save(self.native, tooltip, name, kinds):
                save(path)

        return button(self.workspace, title, tooltip, ask)

    def _state(self) -> Any:
        """Return what a measurement holds for."""
        run, regions = self.workspace.run, self.inputs.regions_print()
        return run and run.result, self.workspace.shown_print, self._choices, regions

    def _rechosen(self) -> None:
        self._choices += 1
        self._expire()

    def _expire(self) -> None:
        """Numbers and objects never outlive the labels that they describe."""
        if not self.tables and not self._outlined:
            return
        shown = self._state()
        if shown != self._measured:
            self._clear()
        if self._outlined and shown[:2] != self._outlined[:2]:
            self._outlined = None
            self._objects_layer.hide()

    def _clear(self) -> None:
        self.tables, self._measured = {}, None
        self._fill()

    def _up_to_date(self, then: Callable[[], None]) -> None:
        """Call ``then`` once the layer shows the current model on the image that is chosen now."""
        workspace, image = self.workspace, self.inputs.layer

        def step() -> None:
            if self.inputs.layer is not image:
                raise ValueError("Nothing was measured or saved, because another image was chosen.")
            if workspace.catch_up(self.inputs.given(workspace.choices)):
                then()
            else:
                workspace.later(step)

        step()

    def measure(self, then: Callable[[Run, Tables], None] | None = None) -> None:
        """Measure in the background. The outcome is in ``tables``."""
        workspace = self.workspace
        with_objects = self.objects.value or self.shown.value == "objects"

        def start() -> None:
            state = self._state()
            if then and state == self._measured and with_objects == ("objects" in self.tables):
                then(workspace.current(), self.tables)
                return
            receive = partial(self._receive, workspace.current(), state, then)
            # A measurement that is to be saved has a lane of its own, where no other cancels it.
            lane = f"measuring {id(then)}"
            workspace.runner.start(
                lane, partial(_measure, workspace.subject(), with_objects), receive
            )

        self._up_to_date(start)

    def _receive(
        self,
        run: Run,
        state: Any,
        then: Callable[[Run, Tables], None] | None,
        outcome: tuple[Tables, Values | None],
    ) -> None:
        tables, image = outcome
        if state == self._state():
            self.tables, self._measured = tables, state
            self._fill()
            if image is not None:
                self._objects_layer.show(run, image, tables["objects"])
                self._outlined = self._measured
            elif "objects" in tables:
                self.workspace.said.emit(
                    "The objects of a slide or other lazy image are listed, but get no layer.",
                    False,
                )
        if then:
            then(run, tables)

    def _fill(self) -> None:
        whole = self.tables.get(self.shown.value, pd.DataFrame())
        names = [name for name in _FIRST_COLUMNS if name in whole and "neighbor" not in whole]
        names += [name for name in whole if name not in names]
        self.table.setRowCount(0)
        set_columns(self.table, names)
        self.table.setColumnHidden(0, set(whole.get("region", ())) == {WHOLE_IMAGE})
        shown = whole[names][:_SHOWN_ROWS].itertuples(index=False)
        set_cells(self.table, [[Cell(value) for value in values] for values in shown])
        more = (
            f"The first {_SHOWN_ROWS} of {len(whole):,} rows. The CSV has them all."
            if len(whole) > _SHOWN_ROWS
            else ""
        )
        self.remark.setText(
            more if self.shown.value in self.tables else "Press Measure to fill the table."
        )

    def _write(self, path: Path, work: Callable[[], None]) -> None:
        self.workspace.runner.start(
            f"saving {path}", work, lambda _: self.workspace.said.emit(f"Saved {path}.", False)
        )

    def export_table(self, path: Path) -> None:
        """Save the table that is shown, measuring first unless it is up to date."""
        shown = self.shown.value

        def write(run: Run, tables: Tables) -> None:
            table = tables[shown].copy()
            table.insert(0, "image", run.given.source.layer.name)
            self._write(path, partial(write_csv, path, table))

        self.measure(write)

    def export_labels(self, path: Path) -> None:
        def write() -> None:
            result, labels = self.workspace.current().result, self.workspace.labels()
            like, colors = described(result.pixels), label_colors(result.model.classes)
            self._write(path, lambda: write_labels(path, labels(), like=like, colors=colors))

        self._up_to_date(write)

    def export_overlay(self, path: Path) -> None:
        def write() -> None:
            subject, classes = self.workspace.subject(), self.workspace.current_model().classes
            self._write(
                path,
                lambda: write_overlay(path, preview_of(subject().labelled, classes, OVERLAY_SIDE)),
            )

        self._up_to_date(write)

    def export_outlines(self, path: Path) -> None:
        def write() -> None:
            model, labels = self.workspace.current_model(), self.workspace.labels()
            pixels = self.workspace.current().result.pixels
            self._write(
                path, lambda: write_outlines(path, labels(), model, pixels, model.cleanup.classes)
            )

        self._up_to_date(write)
