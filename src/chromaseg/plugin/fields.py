"""How the dock's fields take the wheel and the keyboard."""

from typing import Any

from qtpy.QtCore import QEvent, QLocale, QObject, Qt
from qtpy.QtWidgets import QAbstractSpinBox, QComboBox, QDoubleSpinBox, QWidget


class _Guard(QObject):
    def eventFilter(self, field: Any, event: Any) -> bool:
        if event.type() == QEvent.Type.Wheel and not field.hasFocus():
            event.ignore()
            return True
        if event.type() != QEvent.Type.KeyPress or not isinstance(field, QDoubleSpinBox):
            return False
        point = event.text() in (".", ",")
        if (point or event.text().isdecimal()) and field.text() == field.specialValueText():
            field.selectAll()
        if point:  # Qt would drop the other sign as a separator of thousands, and make 25 of 0,25.
            line: Any = field.lineEdit()
            line.insert(field.locale().decimalPoint())
        return point


def guard_fields(dock: QWidget) -> None:
    """Let the wheel scroll past fields, a digit replace a word such as "off", and a comma be a point."""
    guard = _Guard(dock)
    for field in (*dock.findChildren(QComboBox), *dock.findChildren(QAbstractSpinBox)):
        field.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        field.installEventFilter(guard)
        locale = field.locale()
        locale.setNumberOptions(locale.numberOptions() | QLocale.NumberOption.RejectGroupSeparator)
        field.setLocale(locale)
