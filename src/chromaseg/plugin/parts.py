"""Small pieces of interface that the tabs share."""

import html
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from magicgui.widgets import ComboBox, Container, PushButton, Widget
from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QImage, QPixmap
from qtpy.QtWidgets import (
    QFileDialog,
    QHBoxLayout,
    QLabel,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)
from superqt import QCollapsible

from chromaseg.jit import Bytes
from chromaseg.plugin.runner import message_for
from chromaseg.plugin.workspace import Workspace

_LABEL_WIDTH = 114

type Part = Widget | QWidget


def _native(part: Part) -> QWidget:
    return part if isinstance(part, QWidget) else part.native


def attempt(workspace: Workspace, action: Callable[[], Any]) -> None:
    """Do what the user asked, or say in the dock why it cannot be done."""
    workspace.asked.emit()
    try:
        action()
    except Exception as error:
        workspace.said.emit(message_for(error), True)


def button(workspace: Workspace, text: str, tooltip: str, action: Callable[[], Any]) -> PushButton:
    made = PushButton(text=text, tooltip=tooltip)
    made.changed.connect(lambda: attempt(workspace, action))
    return made


def choice(label: str, tooltip: str, choices: Sequence[Any] = ()) -> ComboBox:
    """Return a combo box that stays narrow however long its entries, such as layer names, are."""
    box = ComboBox(label=label, tooltip=tooltip, choices=choices)
    box.native.setSizeAdjustPolicy(
        box.native.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
    )
    box.native.setMinimumContentsLength(6)

    def say_if_none(index: int) -> None:  # magicgui is silent about that choice.
        if index >= 0 and box.value is None:
            box.changed.emit(None)

    box.native.currentIndexChanged.connect(say_if_none)
    return box


def offer(
    box: ComboBox, choices: Sequence[tuple[str, Any]], tips: Mapping[Any, str] | None = None
) -> None:
    """Replace the choices of a combo box silently, keeping its value if that is still among them."""
    before = box.value if box.choices else None
    with box.changed.blocked():
        box.choices = []
        box.choices = list(choices)
        for index, (_, value) in enumerate(choices):
            if value is before or (isinstance(value, str | int) and value == before):
                box.native.setCurrentIndex(index)
            if tips and value in tips:
                box.native.setItemData(index, tips[value], Qt.ItemDataRole.ToolTipRole)


def form(*fields: Widget) -> Container[Widget]:
    made: Container[Widget] = Container(widgets=list(fields))
    made.margins = (0, 0, 0, 0)
    made.native.layout().setSpacing(3)
    for label in made.native.findChildren(QLabel):
        if label.text() in {field.label for field in fields}:
            label.setMinimumWidth(_LABEL_WIDTH)
    return made


def _box(kind: type, parts: Sequence[Part]) -> QWidget:
    holder = QWidget()
    layout = kind(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for part in parts:
        layout.addWidget(_native(part))
    return holder


def row(*parts: Part) -> QWidget:
    return _box(QHBoxLayout, parts)


def column(*parts: Part) -> QWidget:
    return _box(QVBoxLayout, parts)


class Fold(QCollapsible):
    """Fields that are folded away, under a title that says which of them are in use."""

    def __init__(self, title: str, content: Part) -> None:
        super().__init__(title)
        self._title, self._used = title, ""
        toggle = self.toggleButton()
        toggle.setStyleSheet(
            "text-align: left; background: transparent; border: none; padding: 1px 0"
        )
        toggle.setIconSize(QSize(0, 0))
        toggle.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setDuration(0)
        for holder, below in (self, 0), (self.content(), 2):
            layout: Any = holder.layout()
            layout.setContentsMargins(0, 0, 0, below)
        self.addWidget(_native(content))
        self.toggled.connect(self._retitle)
        self._retitle(False)

    def note(self, values: Mapping[str, Any]) -> None:
        """Name the fields whose values are set."""
        self._used = ", ".join(name for name, value in values.items() if value)
        self._retitle(self.isExpanded())

    def _retitle(self, shown: bool) -> None:
        used = f": {self._used}" if self._used and not shown else ""
        self.toggleButton().setText(f"{'▾' if shown else '▸'} {self._title}{used}")


def page(*parts: Part, stretch: bool = True) -> QScrollArea:
    """Return a tab's page, which scrolls rather than grow beyond a small screen."""
    content, area = column(*parts), QScrollArea()
    layout: Any = content.layout()
    layout.setContentsMargins(2, 4, 2, 0)
    if stretch:
        layout.addStretch()
    area.setWidget(content)
    area.setWidgetResizable(True)
    area.setFrameShape(QScrollArea.Shape.NoFrame)
    return area


def text(content: str = "") -> QLabel:
    """Return a wrapping label in which nothing is taken for markup."""
    label = QLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setText(content)
    label.setWordWrap(True)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return label


def plain_tip(content: str) -> str:
    """Return a tooltip that shows text as it is. Qt would otherwise guess whether it is HTML."""
    return f"<qt>{html.escape(content)}</qt>"


def pixmap(picture: Bytes) -> QPixmap:
    """Convert an RGB or RGBA picture."""
    picture = np.ascontiguousarray(picture)
    height, width, channels = picture.shape
    kind = QImage.Format.Format_RGB888 if channels == 3 else QImage.Format.Format_RGBA8888
    return QPixmap.fromImage(
        QImage(picture.tobytes(), width, height, width * channels, kind).copy()
    )


def ask_to_save(parent: QWidget, title: str, name: str, kinds: str) -> Path | None:
    """Ask for a file name. The dialog adds the suffix itself, so that it asks before replacing."""
    dialog = QFileDialog(parent, title, name, kinds)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(Path(name).suffix[1:])
    dialog.filterSelected.connect(
        lambda kind: dialog.setDefaultSuffix(kind[:-1].rpartition(".")[2])
    )
    return Path(dialog.selectedFiles()[0]) if dialog.exec() else None
