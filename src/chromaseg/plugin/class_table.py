"""The table in which clusters are named, recoloured, merged and ignored."""

import math
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QIcon, QPainter, QPixmap
from qtpy.QtWidgets import QColorDialog, QTableWidgetItem

from chromaseg.classes import UNCLASSIFIED
from chromaseg.model import Model
from chromaseg.plugin.parts import attempt, button
from chromaseg.plugin.tables import Cell, set_cells, table
from chromaseg.plugin.workspace import Workspace

_COLOR, _MEAN, _NAME, _SHARE, _IGNORE = range(5)
_APART = "Of these pixels and the counted ones together. The other shares leave them out."


def _swatch(color: str, label: str, tip: str) -> Cell:
    square, cell = QPixmap(14, 14), Cell(label)
    square.fill(QColor("grey"))
    with QPainter(square) as painter:
        painter.fillRect(1, 1, 12, 12, QColor(color))
    icon = QIcon(square)
    icon.addPixmap(square, QIcon.Mode.Selected)
    cell.setIcon(icon)
    cell.setToolTip(tip)
    return cell


class ClassTable:
    """Shows the workspace's classes. Its methods are the edits, which take class names."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.table = table(["label", "mean", "class", "share", "ignore"], rows=4, stretch=_NAME)
        self.merge_button = button(
            workspace,
            "Merge",
            "Merge the selected classes. Ctrl-click to select several.",
            self._merge_selected,
        )
        self.undo_button = button(
            workspace,
            "Undo",
            "Undo the last change of classes or clean-up, or bring back the model before.",
            workspace.undo,
        )
        self.table.itemChanged.connect(self._typed, Qt.ConnectionType.QueuedConnection)
        self.table.cellDoubleClicked.connect(self._pick_color)
        self.table.itemSelectionChanged.connect(self._enable)
        workspace.changed.connect(self.refresh)
        self.refresh()

    @property
    def _model(self) -> Model | None:
        """The model whose classes are listed: one that is shown on an image."""
        return self.workspace.model if self.workspace.run else None

    def _change(self, arguments: dict[str, Any]) -> None:
        self.workspace.edit(self.workspace.current_model().with_classes(**arguments))

    def rename(self, name: str, new: str) -> None:
        model = self.workspace.current_model()
        if new != name and new in model.class_names:
            raise ValueError(f"There is already a class called {new}. To join the two, merge them.")
        renamed = {own: new if own == name else own for own in model.class_names}
        self._change(
            {
                key: [renamed[own] for own in part]
                if key == "ignore"
                else {renamed[own]: value for own, value in part.items()}
                for key, part in model.class_arguments().items()
            }
        )

    def recolor(self, name: str, color: str) -> None:
        arguments = self.workspace.current_model().class_arguments()
        self._change(arguments | {"colors": arguments["colors"] | {name: color}})

    def ignore(self, name: str, ignored: bool = True) -> None:
        arguments = self.workspace.current_model().class_arguments()
        self._change(
            arguments
            | {"ignore": [own for own in arguments["ignore"] if own != name] + [name] * ignored}
        )

    def merge(self, first: str, *others: str) -> None:
        """Merge classes into the first, which keeps its name and colour. Labels close up."""
        arguments = self.workspace.current_model().class_arguments()
        for other in others:
            arguments["classes"][first] += arguments["classes"].pop(other)
            del arguments["colors"][other]
        self._change(
            arguments
            | {"labels": {}, "ignore": [name for name in arguments["ignore"] if name not in others]}
        )

    def _selected(self) -> list[str]:
        names = self._model.class_names if self._model else ()
        return [
            names[row]
            for row in sorted({item.row() for item in self.table.selectedItems()})
            if row < len(names)
        ]

    def _merge_selected(self) -> None:
        # A class that has been given a name keeps it.
        self.merge(*sorted(self._selected(), key=lambda name: name.startswith("cluster ")))
        self.table.clearSelection()

    def _enable(self) -> None:
        self.merge_button.enabled = len(self._selected()) > 1
        self.undo_button.enabled = bool(self.workspace.history or self.workspace.earlier)

    def _typed(self) -> None:
        """Apply whichever name or tick differs from the model."""
        for row, entry in enumerate(self._model.classes if self._model else ()):
            name = self.table.item(row, _NAME).text().strip()
            ignored = self.table.item(row, _IGNORE).checkState() == Qt.CheckState.Checked
            if name != entry.name.strip():
                attempt(self.workspace, lambda: self.rename(entry.name, name))  # noqa: B023 (called at once)
            elif ignored != entry.ignored:
                attempt(self.workspace, lambda: self.ignore(entry.name, ignored))  # noqa: B023
            else:
                continue
            self.refresh()
            return

    def _pick_color(self, row: int, column: int) -> None:
        classes = self.workspace.current_model().classes
        if column == _COLOR and row < len(classes):
            color = QColorDialog.getColor(QColor(classes[row].color), self.table)
            if color.isValid():
                attempt(self.workspace, lambda: self.recolor(classes[row].name, color.name()))

    def _shares(self, model: Model) -> dict[int, str]:
        """Return the measured shares or, until they are known, estimates that are marked as such."""
        if rows := self.workspace.class_rows():
            return {
                row["label"]: "–" if math.isnan(row["fraction"]) else f"{row['fraction']:.2%}"
                for row in rows
            }
        counted = {one.label: model.share_of(one) for one in model.classes if not one.ignored}
        if self.workspace.current().origin.elsewhere:
            return {}
        return {
            label: f"≈{share / (sum(counted.values()) or 1):.0%} preview"
            for label, share in counted.items()
        }

    def refresh(self) -> None:
        model = self._model
        shares = self._shares(model) if model else {}
        classes = model.classes if model else ()
        typing = self.table.state() == self.table.State.EditingState
        self.table.blockSignals(True)
        rows = []
        for entry in classes:
            assert model
            name, ignored = QTableWidgetItem(entry.name), Cell("")
            name.setToolTip(
                f"Clusters {', '.join(map(str, entry.clusters))}. Double-click to rename."
            )
            ignored.setCheckState(
                Qt.CheckState.Checked if entry.ignored else Qt.CheckState.Unchecked
            )
            ignored.setToolTip("Leave this class, such as glass, out of the shares.")
            cells = [
                _swatch(entry.color, str(entry.label), "Double-click to change the colour."),
                _swatch(model.swatch(entry.name), "", "The mean colour of its pixels."),
                name,
                Cell(shares.get(entry.label, "–")),
                ignored,
            ]
            rows.append(cells)
        for label in sorted(set(shares) - {entry.label for entry in classes}):
            title = "painted" if label else UNCLASSIFIED.name
            rows.append([Cell(content) for content in (str(label), "", title, shares[label], "")])
            if not label:
                rows[-1][_SHARE].setToolTip(_APART)
        set_cells(self.table, rows, (self.table.currentRow(), _NAME) if typing else None)
        self.table.blockSignals(False)
        self._enable()
