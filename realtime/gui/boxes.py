"""Paint boxes and their labels with Qt."""

from functools import lru_cache

import numpy as np
import supervision as sv
from numpy.typing import NDArray
from PyQt6.QtCore import QRect, QRectF, Qt
from PyQt6.QtGui import QColor, QFont, QFontMetrics, QPainter, QPen

from realtime.outputs.overlay import FEW, TEXT_COLOUR, Label, class_colour, commonest_first, label_text, place_labels

LABEL_PX = 12
THICK_FROM_PX = 16


def paint_boxes(
    painter: QPainter,
    detections: sv.Detections,
    xyxy: NDArray[np.float32],
    area: tuple[int, int],
    pointed_at: int | None,
) -> None:
    """The box at index `pointed_at` is tinted and labelled, however crowded its class is."""
    xywh = np.column_stack([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]]).round().astype(int)
    for class_id in commonest_first(detections):
        own = xywh[detections.class_id == class_id]
        # Thick lines would turn a crowd, or a stack of thin pallets, into a blot.
        thick = (own[:, 2:].min(axis=1) >= THICK_FROM_PX) & (len(own) <= 5 * FEW)
        for width, chosen in ((1, own[~thick]), (2, own[thick])):
            pen = QPen(QColor(*class_colour(class_id)), width)
            pen.setJoinStyle(Qt.PenJoinStyle.MiterJoin)
            painter.setPen(pen)
            for box in chosen.tolist():
                painter.drawRect(*box)

    labels = place_labels(detections, xyxy, area, measure)
    if pointed_at is not None:
        class_id, (x, y, _, _) = int(np.asarray(detections.class_id)[pointed_at]), xywh[pointed_at].tolist()
        painter.fillRect(QRect(*xywh[pointed_at].tolist()), QColor(*class_colour(class_id), 70))
        text = label_text(detections, pointed_at)
        width, height = measure(text)
        x, y = min(x, area[0] - width), max(0, y - height)
        labels.append(Label(text, class_id, (x, y, x + width, y + height)))

    for label in labels:
        paint_label(painter, label.text, label.xyxy, class_colour(label.class_id))


def paint_label(painter: QPainter, text: str, xyxy: tuple[int, int, int, int], colour: tuple[int, int, int]) -> None:
    x1, y1, x2, y2 = xyxy
    place = QRectF(x1, y1, x2 - x1, y2 - y1)
    painter.fillRect(place, QColor(*colour))
    painter.setFont(_font())
    painter.setPen(QColor(*TEXT_COLOUR))
    painter.drawText(place, Qt.AlignmentFlag.AlignCenter, text)


def _font() -> QFont:
    font = QFont()
    font.setPixelSize(LABEL_PX)
    return font


@lru_cache(maxsize=4096)
def measure(text: str) -> tuple[int, int]:
    metrics = QFontMetrics(_font())
    return metrics.horizontalAdvance(text) + 8, metrics.height() + 2
