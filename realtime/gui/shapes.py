"""Paint zones, lines, trails and distances with Qt."""

from collections.abc import Sequence

import numpy as np
from PyQt6.QtCore import QPointF, Qt
from PyQt6.QtGui import QColor, QPainter, QPen, QPolygonF

from realtime.gui.boxes import measure, paint_label
from realtime.outputs.markings import TINT, Shape


def paint_shapes(painter: QPainter, shapes: Sequence[Shape], area: tuple[int, int]) -> None:
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    for shape in shapes:
        points = QPolygonF([QPointF(x, y) for x, y in (shape.points * area).tolist()])
        painter.setPen(QPen(QColor(*shape.colour), shape.width, cap=Qt.PenCapStyle.RoundCap))
        if shape.area:
            painter.setBrush(QColor(*shape.colour, round(255 * TINT)))
            painter.drawPolygon(points)
        elif len(points) == 1:
            painter.drawPoints(points)
        else:
            painter.drawPolyline(points)
    painter.restore()


def paint_shape_labels(painter: QPainter, shapes: Sequence[Shape], area: tuple[int, int]) -> None:
    for shape in shapes:
        if shape.label:
            paint_label(painter, shape.label, shape.label_xyxy(np.array(measure(shape.label)), area), shape.colour)
