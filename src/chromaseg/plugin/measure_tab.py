"""The tab that turns the classes into tables, and saves them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from magicgui.widgets import CheckBox
from napari.layers import Labels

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
from chromaseg.measurements.subject import Subject
from chromaseg.measurements.tables import border_rows
from chromaseg.plugin.input_panel import InputPanel
from chromaseg.plugin.output import object_features
from chromaseg.plugin.parts import (
    Cell,
    ask_to_save,
    button,
    choice,
    page,
    row,
    set_cells,
    set_columns,
    table,
    text,
)
from chromaseg.plugin.scripting import Origin
from chromaseg.plugin.source import Layer, levels_of
from chromaseg.plugin.workspace import LABELLING, Run, Workspace
from chromaseg.preview import preview_of
from chromaseg.result import fingerprint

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

Tables = dict[str, pd.DataFrame]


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
                    ".geojson",
                    "GeoJSON (*.geojson)",
                    self.export_outlines,
                ),
            ),
            stretch=False,
        )
        layout: Any = self.native.widget().layout()  # type: ignore[union-attr]
        layout.setStretch(1, 1)
        self._measured: Any = None
        self._layer: tuple[Layer, list[int]] | None = None
        self.shown.changed.connect(self._fill)
        workspace.changed.connect(self._expire)

    def _saver(
        self, title: str, tooltip: str, suffix: str, kinds: str, save: Callable[[Path], None]
    ) -> Any:
        def ask() -> None:
            name = Path(self.workspace.current().given.source.layer.name).name + suffix
            if path := ask_to_save(self.native, tooltip, name, kinds):
                save(path)

        return button(self.workspace, title, tooltip, ask)

    def _expire(self) -> None:
        """Numbers never outlive the result that they describe."""
        run = self.workspace.run
        if self.tables and (not run or run.result is not self._measured):
            self.tables, self._measured = {}, None
            self._fill()

    def _up_to_date(self, then: Callable[[], None]) -> None:
        """Call ``then`` once the layer shows the current model on the chosen image and regions."""
        workspace, given = self.workspace, self.inputs.given()
        model, run = workspace.current_model(), workspace.run
        if run and run.given.same_as(given) and run.result.model is model:
            then()
            return
        if workspace.runner.running(LABELLING):
            raise ValueError("The labels are still being made. Try again in a moment.")
        if workspace.painted:
            raise ValueError(
                "The image, regions or pixel size have changed since you painted on the labels. "
                "Change them back, or segment again."
            )
        origin = replace(workspace.origin, elsewhere=True)
        if (
            run
            and run.given.source.layer is given.source.layer
            and (run.origin.options or run.origin.strokes)
        ):
            # It was fitted on these pixels.
            model = replace(model, spacing=given.source.template.spacing)
        elif not workspace.origin.file:
            origin = Origin(elsewhere=True)
        workspace.apply(given, model, origin, then)

    def measure(self, then: Callable[[], None] | None = None) -> None:
        """Measure in the background. The outcome is in ``tables``."""

        def start() -> None:
            work = partial(
                _measure,
                self.workspace.subject(),
                self.objects.value or self.shown.value == "objects",
            )
            self.workspace.runner.start(
                "measuring", work, partial(self._receive, self.workspace.current(), then)
            )

        self._up_to_date(start)

    def _receive(
        self, run: Run, then: Callable[[], None] | None, outcome: tuple[Tables, Values | None]
    ) -> None:
        if not self.workspace.run or self.workspace.run.result is not run.result:
            return
        self.tables, self._measured = outcome[0], run.result
        self._fill()
        if (image := outcome[1]) is not None:
            layers, source = self.workspace.viewer.layers, run.given.source
            if (
                self._layer
                and self._layer[0] in layers
                and fingerprint(self._layer[0].data) == self._layer[1]
            ):
                layers.remove(self._layer[0])
            features = object_features(self.tables["objects"], int(image.max()))
            layer = Labels(
                source.to_layer(image),
                name=f"{source.layer.name} objects",
                features=features,
                **source.placement(),
            )
            self._layer = self.workspace.viewer.add_layer(layer), fingerprint(layer.data)
            if self.workspace.layer is not None:
                self.workspace.layer.visible = False
        if then:
            then()

    def _fill(self) -> None:
        whole = self.tables.get(self.shown.value, pd.DataFrame())
        names = [name for name in _FIRST_COLUMNS if name in whole and "neighbor" not in whole]
        names += [name for name in whole if name not in names]
        self.table.setRowCount(0)
        set_columns(self.table, names)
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
        """Measure afresh, and save the table that is shown."""

        def write() -> None:
            table = self.tables[self.shown.value].copy()
            table.insert(0, "image", self.workspace.current().given.source.layer.name)
            self._write(path, partial(write_csv, path, table))

        self.measure(write)

    def _labels(self) -> Any:
        run, layer = self.workspace.current(), self.workspace.layer
        if layer is not None and self.workspace.painted:
            return run.given.source.from_layer(levels_of(layer)[0]).copy()
        return run.result.labels

    def export_labels(self, path: Path) -> None:
        def write() -> None:
            result = self.workspace.current().result
            like, colors = described(result.pixels), label_colors(result.model.classes)
            self._write(path, partial(write_labels, path, self._labels(), like=like, colors=colors))

        self._up_to_date(write)

    def export_overlay(self, path: Path) -> None:
        subject, classes = self.workspace.subject(), self.workspace.current().result.model.classes
        self._write(
            path, lambda: write_overlay(path, preview_of(subject().labelled, classes, OVERLAY_SIDE))
        )

    def export_outlines(self, path: Path) -> None:
        model = self.workspace.current().result.model
        self._write(
            path,
            partial(write_outlines, path, self._labels(), model.classes, model.cleanup.classes),
        )
