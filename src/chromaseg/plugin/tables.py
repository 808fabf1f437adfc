"""The dock's tables."""

from collections.abc import Sequence
from typing import Any

from qtpy.QtCore import QSignalBlocker, Qt
from qtpy.QtGui import QKeySequence
from qtpy.QtWidgets import (
    QAbstractItemView,
    QApplication,
    QHeaderView,
    QSizePolicy,
    QTableWidget,
    QTableWidgetItem,
)

from chromaseg.files.tables import tab_separated
from chromaseg.plugin.parts import plain_tip
from chromaseg.search.comparing import SCORE_COLUMNS
from chromaseg.study.pages import shown

ROW_HEIGHT = 21


class Cell(QTableWidgetItem):
    """A read-only cell that sorts by its value rather than by its rounded text."""

    def __init__(self, value: Any) -> None:
        self.value = value
        super().__init__(shown(value))
        if isinstance(value, str):
            self.setToolTip(plain_tip(value))
        else:
            self.setTextAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.setFlags(self.flags() & ~Qt.ItemFlag.ItemIsEditable)

    def __lt__(self, other: Any) -> bool:
        return bool(self.value < other.value)


def _content(item: Any) -> Any:
    if item.data(Qt.ItemDataRole.CheckStateRole) is not None:
        return item.checkState() == Qt.CheckState.Checked
    return item.value if isinstance(item, Cell) else item.text()


class _Table(QTableWidget):
    def keyPressEvent(self, event: Any) -> None:
        """Copy the selected rows unrounded, with their headings. Qt would copy one cell."""
        if not event.matches(QKeySequence.StandardKey.Copy):
            super().keyPressEvent(event)
            return
        rows = sorted({index.row() for index in self.selectedIndexes()}) or range(self.rowCount())
        columns = range(self.columnCount())
        items = [
            map(self.horizontalHeaderItem, columns),
            *([self.item(row, column) for column in columns] for row in rows),
        ]
        clipboard: Any = QApplication.clipboard()
        clipboard.setText(tab_separated(map(_content, row) for row in items))


def heading(name: str) -> QTableWidgetItem:
    """Return a column's heading, which for a score shows which way is better."""
    if name not in SCORE_COLUMNS:
        return QTableWidgetItem(name)
    item = QTableWidgetItem(
        f"{name.upper() if len(name) < 4 else name} {'↑' if SCORE_COLUMNS[name] else '↓'}"
    )
    item.setToolTip(f"{'Higher' if SCORE_COLUMNS[name] else 'Lower'} is better")
    return item


def set_columns(table: QTableWidget, names: Sequence[str]) -> None:
    table.setColumnCount(len(names))
    for index, name in enumerate(names):
        table.setHorizontalHeaderItem(index, heading(name))


def table(names: Sequence[str] = (), rows: int = 3, stretch: int | None = None) -> Any:
    """Return a compact table that shows at least so many rows. One column may take the spare width."""
    made: Any = _Table()
    set_columns(made, names)
    made.verticalHeader().hide()
    made.verticalHeader().setMinimumSectionSize(ROW_HEIGHT)
    made.verticalHeader().setDefaultSectionSize(ROW_HEIGHT)
    made.horizontalHeader().setMinimumSectionSize(22)
    made.horizontalHeader().setResizeContentsPrecision(30)
    made.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
    if stretch is not None:
        made.horizontalHeader().setSectionResizeMode(stretch, QHeaderView.ResizeMode.Stretch)
    made.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
    made.setWordWrap(False)
    made.setStyleSheet(
        "QHeaderView::section { padding: 1px 3px; } QTableView::item { padding: 0 1px; }"
        " QTableView::indicator:unchecked { border: 1px solid grey; border-radius: 2px; }"
    )
    made.setMinimumHeight(ROW_HEIGHT * (rows + 1) + 6)
    made.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
    return made


def set_cells(
    filled: Any, rows: Sequence[Sequence[QTableWidgetItem]], kept: tuple[int, int] | None = None
) -> None:
    """Replace the rows of a table, but for one cell that is ``kept``."""
    filled.setRowCount(len(rows))
    with QSignalBlocker(filled.model()):  # Or it measures its columns again for every cell.
        for index, cells in enumerate(rows):
            for column, cell in enumerate(cells):
                if (index, column) != kept:
                    filled.setItem(index, column, cell)
    filled.model().headerDataChanged.emit(Qt.Orientation.Horizontal, 0, filled.columnCount() - 1)
    filled.viewport().update()
