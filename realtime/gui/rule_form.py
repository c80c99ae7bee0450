"""The small form that names a shape and gives its settings."""

from collections.abc import Callable, Sequence
from typing import Any

from PyQt6.QtWidgets import (
    QCheckBox,
    QDialog,
    QDialogButtonBox,
    QDoubleSpinBox,
    QFormLayout,
    QLineEdit,
    QVBoxLayout,
    QWidget,
)

from realtime.config.saving import Plain
from realtime.gui.panel import plain_label

# The key that lists classes in each kind of shape, and its caption.
CLASS_KEYS = {
    "zones": ("forbid", "Forbidden to"),
    "lines": ("count", "Count (none: all)"),
    "masks": ("classes", "Ignore (none: all)"),
}


class RuleForm(QDialog):
    """`apply` is given the fields' values by key, and returns what is wrong with them, if anything."""

    def __init__(self, parent: QWidget | None, title: str, apply: Callable[[Plain], str | None]) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self._apply = apply
        self._readers: dict[str, Callable[[], Any]] = {}
        self._rows, self._fault = QFormLayout(), plain_label("", "fault")
        self._fault.setWordWrap(True)
        self.buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
        self.buttons.accepted.connect(self.accept)
        self.buttons.rejected.connect(self.reject)
        column = QVBoxLayout(self)
        column.addLayout(self._rows)
        column.addWidget(self._fault)
        column.addWidget(self.buttons)

    def accept(self) -> None:
        if fault := self._apply({key: read() for key, read in self._readers.items()}):
            self._fault.setText(fault)
        else:
            super().accept()

    def add_name(self, name: str) -> None:
        field = QLineEdit(name)
        field.setMaxLength(60)
        field.selectAll()
        self._add("name", "Name", field, lambda: field.text().strip())
        field.setFocus()

    def add_classes(self, kind: str, classes: Sequence[str], shape: Plain) -> None:
        key, caption = CLASS_KEYS[kind]
        group = QWidget()
        column = QVBoxLayout(group)
        column.setContentsMargins(0, 0, 0, 0)
        boxes = {name: QCheckBox(name.replace("&", "&&")) for name in classes}
        for name, box in boxes.items():
            box.setChecked(name in shape.get(key, ()))
            column.addWidget(box)
        self._add(key, caption, group, lambda: [name for name, box in boxes.items() if box.isChecked()])

    def add_number(self, key: str, caption: str, unit: str, value: float, can_be_off: bool = True) -> None:
        field = QDoubleSpinBox()
        field.setRange(0 if can_be_off else -1e7, 1e7)
        field.setSpecialValueText("off" if can_be_off else "")
        field.setSuffix(f" {unit}")
        field.setValue(value)
        self._add(key, caption, field, field.value)

    def _add(self, key: str, caption: str, field: QWidget, read: Callable[[], Any]) -> None:
        field.setObjectName(key)
        self._rows.addRow(caption, field)
        self._readers[key] = read
