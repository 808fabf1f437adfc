"""How the dock's fields take the wheel and the keyboard."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from qtpy.QtCore import QEvent, QObject, QRegularExpression, Qt
from qtpy.QtGui import QKeySequence, QRegularExpressionValidator
from qtpy.QtWidgets import QAbstractSpinBox, QComboBox, QDoubleSpinBox, QWidget


def _commit(field: Any) -> None:
    """Take a comma or a point as the decimal sign. Qt would drop one of them, and make 25 of 0,25."""
    text, group = field.cleanText(), "." if field.locale().decimalPoint() == "," else ","
    if field.decimals() < 3 and re.fullmatch(rf"[1-9]\d{{0,2}}([{group}]\d{{3}})+([.,]\d*)?", text):
        text = text.replace(group, "")
    with suppress(ValueError):  # Qt then puts the old value back.
        field.setValue(float(text.replace(",", ".")))


def _enters_number(key: Any) -> bool:
    return bool(re.fullmatch(r"[\d.,]", key.text()) or key.matches(QKeySequence.StandardKey.Paste))


class _Guard(QObject):
    def eventFilter(self, field: Any, event: Any) -> bool:
        if (kind := event.type()) == QEvent.Type.Wheel and not field.hasFocus():
            event.ignore()
            return True
        if not isinstance(field, QDoubleSpinBox):
            return False
        key = kind == QEvent.Type.KeyPress
        if kind == QEvent.Type.FocusOut or (
            key and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        ):
            line: Any = field.lineEdit()
            if line.isModified():
                _commit(field)
        elif key and field.text() == field.specialValueText() and _enters_number(event):
            field.selectAll()
        return False


class _Fence(QObject):
    """Stops the keys with which napari would delete a layer or shape, or undo a stroke."""

    def __init__(self, dock: QWidget, undo: Callable[[], None]) -> None:
        super().__init__(dock)
        self._undo = undo

    def eventFilter(self, dock: Any, event: Any) -> bool:
        if (kind := event.type()) not in (QEvent.Type.ShortcutOverride, QEvent.Type.KeyPress):
            return False
        undoing = event.matches(QKeySequence.StandardKey.Undo)
        if not undoing and event.key() not in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            return False
        event.accept()
        if undoing and kind == QEvent.Type.KeyPress:
            self._undo()
        return True


def guard_fields(dock: QWidget, undo: Callable[[], None]) -> None:
    """Let the wheel scroll past fields, a digit replace a word such as "off", and a comma be a point."""
    dock.installEventFilter(_Fence(dock, undo))
    guard = _Guard(dock)
    for field in (*dock.findChildren(QComboBox), *dock.findChildren(QAbstractSpinBox)):
        field.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        field.installEventFilter(guard)
    for spin in dock.findChildren(QAbstractSpinBox):  # A number counts only once it is complete.
        spin.setKeyboardTracking(False)
    for box in dock.findChildren(QDoubleSpinBox):
        line: Any = box.lineEdit()
        line.setValidator(QRegularExpressionValidator(QRegularExpression(".*"), box))
