"""The tab that tries many configurations, and shows them as a gallery and a table."""

import string
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from magicgui.widgets import CheckBox, LineEdit
from napari import layers as napari_layers
from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QColor, QIcon
from qtpy.QtWidgets import QListWidget, QListWidgetItem, QSizePolicy

from chromaseg.files.tables import write_csv
from chromaseg.jit import Bytes
from chromaseg.measurements.subject import Row
from chromaseg.metrics import METRICS
from chromaseg.plugin.choices import id_of
from chromaseg.plugin.input_panel import InputPanel, offer_layers
from chromaseg.plugin.parts import (
    ask_to_save,
    attempt,
    button,
    choice,
    form,
    page,
    pixmap,
    plain_tip,
    row,
)
from chromaseg.plugin.regions import labels_on
from chromaseg.plugin.run import Input
from chromaseg.plugin.segment_tab import SegmentTab
from chromaseg.plugin.source import Stack
from chromaseg.plugin.tables import Cell, set_columns, table
from chromaseg.plugin.workspace import Workspace
from chromaseg.preview import preview_of
from chromaseg.representations import REPRESENTATIONS
from chromaseg.search.comparing import best_cells, comparisons, per_image
from chromaseg.settings import Settings
from chromaseg.study.pages import THUMBNAIL_SIDE, thumbnails, verdict, write_comparison

_ICON = QSize(92, 72)
_GRIDS = ("the papers' configurations", "every metric", "every representation", "every valid pair")


@dataclass(frozen=True)
class _Entry:
    row: Row
    settings: Settings
    picture: Bytes
    thumbnails: list[str]


class _Used(NamedTuple):
    """How an image was compared, with the ids of its layers."""

    boxes: list[Any]
    """Those under Image, Include and Exclude."""
    channels: list[Any]
    stack: Stack


def _compare(images: dict[str, Input], value_range: Any, **grid: Any) -> Iterator[_Entry]:
    opened = {name: partial(given.pixels, value_range) for name, given in images.items()}
    for found, result in comparisons(
        opened if len(images) > 1 else next(iter(opened.values()))(), **grid
    ):
        preview = preview_of(result.labelled(), result.model.classes, THUMBNAIL_SIDE)
        yield _Entry(found, result.model.settings, preview.painted(), thumbnails(preview))


class CompareTab:
    """Runs a grid of configurations. A click on one adopts it."""

    def __init__(self, workspace: Workspace, inputs: InputPanel, main: SegmentTab) -> None:
        self.workspace, self.inputs, self.main = workspace, inputs, main
        self.entries: list[_Entry] = []
        self._images: dict[str, _Used] = {}
        self.grid = choice("Try", "What is not varied is as on the Segment tab.", _GRIDS)
        self.ks = LineEdit(label="k", tooltip="Numbers of clusters, such as 3 4 6.")
        self.ks.native.setPlaceholderText("as on the Segment tab")
        self.reference = choice(
            "Reference",
            "True labels. They add Dice, adjusted Rand index and variation of information.",
        )
        self.all_images = CheckBox(
            text="all images",
            tooltip="Run on every image layer, and say which configuration suits the set.",
        )
        self.compare_button = button(
            workspace, "Compare", "Segment with each configuration, and score it.", self.compare
        )
        self.compare_button.native.setStyleSheet("font-weight: bold")
        self.export_button = button(
            workspace,
            "Export…",
            "Save the comparison as a web page or as CSV.",
            self._ask_to_export,
        )
        self.gallery, self.table = QListWidget(), table(rows=4)
        self.gallery.setViewMode(QListWidget.ViewMode.IconMode)
        self.gallery.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.gallery.setMovement(QListWidget.Movement.Static)
        self.gallery.setIconSize(_ICON)
        self.gallery.setMinimumHeight(_ICON.height() + 46)
        self.gallery.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.table.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self._form = form(self.grid, self.ks, self.reference)
        self.native = page(
            self._form,
            row(self.compare_button, self.all_images, self.export_button),
            self.gallery,
            self.table,
            stretch=False,
        )
        layout: Any = self.native.widget().layout()  # type: ignore[union-attr]
        layout.setStretch(2, 4)
        layout.setStretch(3, 3)
        for view in self.gallery, self.table:
            view.itemClicked.connect(
                lambda item: attempt(
                    workspace, partial(self.adopt, item.data(Qt.ItemDataRole.UserRole))
                )
            )

    def refresh(self) -> None:
        offer_layers(self.reference, self.workspace.viewer, napari_layers.Labels, "none")

    def results(self) -> pd.DataFrame:
        return pd.DataFrame([entry.row for entry in self.entries])

    def compare(self) -> None:
        given, options = self.inputs.given(), self.main.settings.options()
        chosen = {self.inputs.layer: given}
        if self.all_images.value:
            if self.reference.value is not None:
                raise ValueError(
                    "A reference belongs to one image. Untick 'all images', or choose no reference."
                )
            chosen = self.inputs.every() | chosen
        images = {one.source.layer.name: one for one in chosen.values()}
        words = self.ks.value.replace(",", " ").split()
        if not all(word.isdecimal() for word in words):
            raise ValueError(
                f"k takes whole numbers with spaces between them, not {self.ks.value!r}."
            )
        metric, representation = options.pop("metric"), options.pop("representation")
        grids = (
            (None, None),
            (list(METRICS), representation),
            (metric, list(REPRESENTATIONS)),
            (list(METRICS), list(REPRESENTATIONS)),
        )
        metrics, representations = grids[_GRIDS.index(self.grid.value)]
        reference = (
            None if self.reference.value is None else labels_on(self.reference.value, given.source)
        )
        options |= {
            "k": list(map(int, words)) or self.main.settings.k.value,
            "metrics": metrics,
            "representations": representations,
        }
        self.entries = []
        self._images = {
            one.source.layer.name: _Used(
                list(map(id_of, (layer, *one.selection.layers))),
                list(map(id_of, one.source.layers)),
                one.source.stack,
            )
            for layer, one in chosen.items()
        }
        self.gallery.clear()
        self.gallery.setGridSize(_ICON + QSize(22, 40 if len(images) == 1 else 58))
        self.table.setRowCount(0)
        self.table.setColumnCount(0)
        work = partial(
            _compare, images, options.pop("value_range", None), reference=reference, **options
        )
        self.workspace.runner.start("comparing", work, self._add)

    def _add(self, entry: _Entry) -> None:
        index, found = len(self.entries), entry.row
        self.entries.append(entry)
        icon = QIcon(pixmap(entry.picture))
        # A caption has room only for the part of a name that sets it apart.
        alike = takewhile(lambda own: len(set(own)) == 1, zip(*self._images, strict=False))
        shared = "".join(own[0] for own in alike).rstrip(string.digits + string.ascii_letters)
        image = found.get("image", "").removeprefix(shared)
        lines = found["metric"], f"{found['representation']}, {found['k']}", image
        item = QListWidgetItem(icon, "\u2028".join(filter(None, lines)))
        varied = list(found)[: list(found).index("intra")]
        item.setToolTip(plain_tip(", ".join(f"{name} {found[name]}" for name in varied)))
        item.setData(Qt.ItemDataRole.UserRole, index)
        self.gallery.addItem(item)
        self.table.setSortingEnabled(False)
        set_columns(self.table, list(found))
        if "image" in found:  # A long name would push the scores out of view.
            header = self.table.horizontalHeader()
            header.moveSection(header.visualIndex(0), len(found) - 1)
        self.table.insertRow(index)
        for column, value in enumerate(found.values()):
            cell = Cell(value)
            cell.setData(Qt.ItemDataRole.UserRole, index)
            self.table.setItem(index, column, cell)
        self.table.setSortingEnabled(True)
        self._mark_best()

    def _mark_best(self) -> None:
        results = self.results()
        best = {(index, results.columns.get_loc(name)) for index, name in best_cells(results)}
        self.table.setSortingEnabled(False)
        for place in range(self.table.rowCount()):
            for column in {column for _, column in best}:
                cell = self.table.item(place, column)
                marked = (cell.data(Qt.ItemDataRole.UserRole), column) in best
                if marked != cell.font().bold():
                    font = cell.font()
                    font.setBold(marked)
                    cell.setFont(font)
                    cell.setData(
                        Qt.ItemDataRole.BackgroundRole, QColor(0, 158, 115, 130) if marked else None
                    )
        self.table.setSortingEnabled(True)
        message = (
            "The best of each score is green. MSE and SNR always favour Euclidean RGB, "
            "so judge by the pictures. Click one to adopt it."
        )
        if len(per_image(results)) > 1:
            message = f"{verdict(results)} {message}"
        self.workspace.said.emit(message, False)

    def adopt(self, index: int) -> None:
        """Take the settings of the ``index``-th result, and segment its image and regions with them."""
        entry, inputs = self.entries[index], self.inputs
        used = self._images[entry.row.get("image") or next(iter(self._images))]
        layers = {layer.unique_id: layer for layer in self.workspace.viewer.layers} | {None: None}
        if not all(one in layers for one in (*used.boxes, *used.channels)):
            raise ValueError("The image of that result, or its regions, have been removed.")
        for box, one in zip(
            (inputs.image, inputs.include, inputs.exclude), used.boxes, strict=True
        ):
            if one or len(self._images) > 1:  # A region that was chosen since for this image stays.
                box.value = layers[one]
        inputs.choose_channels([layers[one] for one in used.channels], used.stack)
        self.main.settings.suit(inputs.color)
        self.main.settings.set(entry.settings)
        self.main.segment()

    def _ask_to_export(self) -> None:
        if not self.entries:
            raise ValueError("Press Compare first.")
        if path := ask_to_save(
            self.native, "Export the comparison", "compare.html", "Web page (*.html);;CSV (*.csv)"
        ):
            self.export(path)

    def export(self, path: Path) -> None:
        """Save the comparison: as CSV if the name ends in .csv, and otherwise as a web page."""
        if Path(path).suffix.lower() == ".csv":
            write_csv(path, self.results())
        else:
            write_comparison(
                Path(path), self.results(), [entry.thumbnails for entry in self.entries], {}
            )
        self.workspace.said.emit(f"Saved {path}.", False)
