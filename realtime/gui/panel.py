"""The side panel: counts that are also class toggles, the confidence slider and the figures."""

from collections.abc import Sequence
from functools import partial

from PyQt6.QtCore import QSignalBlocker, Qt, pyqtSignal
from PyQt6.QtWidgets import QCheckBox, QHBoxLayout, QLabel, QPushButton, QScrollArea, QSlider, QVBoxLayout, QWidget

from realtime.gui.selection import LOWEST_CONFIDENCE, Selection
from realtime.outputs.overlay import class_colour

WIDTH_PX = 224


class Panel(QScrollArea):
    """Edits `selection` in place, then says `changed`."""

    changed = pyqtSignal()

    def __init__(self, classes: Sequence[str], selection: Selection) -> None:
        super().__init__()
        self._selection = selection
        content = QWidget()
        column = self._column = QVBoxLayout(content)
        column.setContentsMargins(16, 8, 16, 12)

        column.addWidget(plain_label("IN VIEW", "caption"))
        self.toggles = [self._toggle(class_id, name) for class_id, name in enumerate(classes)]
        self.counts = [plain_label("0", "figure") for _ in classes]
        for toggle, count in zip(self.toggles, self.counts, strict=True):
            column.addLayout(_row(toggle, count))

        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setRange(round(LOWEST_CONFIDENCE * 100), 95)
        self.slider.setAccessibleName("Minimum confidence")
        self.slider.valueChanged.connect(lambda percent: self._set_confidence(percent / 100))
        self.reset = QPushButton("Reset")
        self.reset.setToolTip("Go back to the model's own threshold for each class")
        self.reset.clicked.connect(lambda: self._set_confidence(None))
        self.confidence = plain_label()
        column.addSpacing(18)
        column.addWidget(plain_label("MINIMUM CONFIDENCE", "caption"))
        column.addWidget(self.slider)
        column.addLayout(_row(self.confidence, self.reset))

        self.setWidget(content)
        self.setWidgetResizable(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFixedWidth(max(WIDTH_PX, min(content.sizeHint().width(), 2 * WIDTH_PX)))
        self._set_confidence(selection.min_confidence)

    def add_figures(self, heading: str, *names: str) -> list[QLabel]:
        figures = [plain_label(style="figure") for _ in names]
        self._column.addSpacing(18)
        self._column.addWidget(plain_label(heading, "caption"))
        for name, figure in zip(names, figures, strict=True):
            self._column.addLayout(_row(plain_label(name), figure))
        return figures

    def add_notes(self, heading: str, *texts: str) -> list[QLabel]:
        """Small print at the bottom, which comes last."""
        notes = [plain_label(text) for text in texts]
        self._column.addStretch()
        for label in (plain_label(heading, "caption"), *notes):
            self._column.addWidget(label)
        return notes

    def _toggle(self, class_id: int, name: str) -> QCheckBox:
        toggle = QCheckBox(name.replace("&", "&&"))
        colour = f"rgb{class_colour(class_id)}"
        toggle.setStyleSheet(
            f"QCheckBox::indicator {{ width: 12px; height: 12px; border: 2px solid {colour}; border-radius: 4px; }}"
            f"QCheckBox::indicator:checked {{ background: {colour}; }}"
        )
        toggle.setToolTip("Show or hide this class")
        toggle.setChecked(True)
        toggle.toggled.connect(partial(self._set_shown, class_id))
        return toggle

    def _set_shown(self, class_id: int, shown: bool) -> None:
        (self._selection.hidden.discard if shown else self._selection.hidden.add)(class_id)
        self.changed.emit()

    def _set_confidence(self, value: float | None) -> None:
        self._selection.min_confidence = value
        self.confidence.setText("Per class" if value is None else f"{value:.0%}")
        self.reset.setEnabled(value is not None)
        with QSignalBlocker(self.slider):
            self.slider.setValue(round(100 * (self._selection.typical if value is None else value)))
        self.changed.emit()


def plain_label(text: str = "", style: str = "") -> QLabel:
    label = QLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setText(text)
    label.setObjectName(style)
    return label


def _row(left: QWidget, right: QWidget) -> QHBoxLayout:
    row = QHBoxLayout()
    row.addWidget(left, stretch=1)
    row.addWidget(right)
    return row
