"""One camera's picture, with its boxes and a caption."""

import time
from dataclasses import dataclass

import numpy as np
import supervision as sv
from numpy.typing import NDArray
from PyQt6.QtCore import QEvent, QPoint, QPointF, QRect, QSize, Qt, pyqtSignal
from PyQt6.QtGui import QColor, QFont, QImage, QMouseEvent, QPainter, QPaintEvent
from PyQt6.QtWidgets import QSizePolicy, QWidget

from realtime.gui import theme
from realtime.gui.boxes import paint_boxes
from realtime.gui.selection import Selection
from realtime.gui.shapes import paint_shape_labels, paint_shapes
from realtime.outputs.markings import Shape
from realtime.pipeline.feed import Result

CAPTION_PX = 28


@dataclass(frozen=True, slots=True)
class Caption:
    """The strip above the picture: a coloured light, the name, and (text, colour) marks on the right."""

    name: str = ""
    light: str = theme.DIM_TEXT
    marks: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True, slots=True)
class Notice:
    """Shown in place of a picture that mustn't be taken for a live one."""

    title: str
    colour: str
    detail: str = ""


class Tile(QWidget):
    """`age_s` is how old the frame on show was when it was first drawn."""

    clicked = pyqtSignal()

    def __init__(self, selection: Selection) -> None:
        super().__init__()
        self.result: Result | None = None
        self.caption = Caption()
        self.notice: Notice | None = None
        self.age_s = 0.0
        self._selection = selection
        self._drawn: Result | None = None
        self._pointer: QPointF | None = None
        self.setMinimumSize(160, 90 + CAPTION_PX)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMouseTracking(True)

    @property
    def boxes(self) -> sv.Detections | None:
        return self.result.candidates if self.result and not self.notice else None

    def display(self, result: Result | None, caption: Caption, notice: Notice | None) -> None:
        if result is not self.result or (caption, notice) != (self.caption, self.notice):
            self.result, self.caption, self.notice = result, caption, notice
            self.update()

    def shapes(self, result: Result) -> list[Shape]:
        return []

    def picture_rect(self) -> QRect:
        """Where the frame is drawn: as large as fits below the caption."""
        room = self.rect().adjusted(0, CAPTION_PX, 0, 0)
        size = QSize(*self.result.frame.image.size) if self.result else QSize(16, 9)
        size = size.scaled(room.size(), Qt.AspectRatioMode.KeepAspectRatio).expandedTo(QSize(1, 1))
        return QRect(
            QPoint((room.width() - size.width()) // 2, CAPTION_PX + (room.height() - size.height()) // 2), size
        )

    def paintEvent(self, event: QPaintEvent | None) -> None:
        place = self.picture_rect()
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.BACKGROUND))
            if self.result:
                self._paint_result(painter, self.result, place)
            self._paint_caption(painter, place)
            if self.notice:
                self._paint_notice(painter, place, self.notice)

    def _paint_result(self, painter: QPainter, result: Result, place: QRect) -> None:
        ratio = self.devicePixelRatioF()
        width, height = round(place.width() * ratio), round(place.height() * ratio)
        rgb = result.frame.image.rgb((width, height)).tobytes()
        painter.drawImage(place, QImage(rgb, width, height, 3 * width, QImage.Format.Format_RGB888))
        shapes, area = [] if self.notice else self.shapes(result), (place.width(), place.height())
        painter.save()
        painter.setClipRect(place)
        painter.translate(place.topLeft())
        paint_shapes(painter, shapes, area)
        if (boxes := self.boxes) is not None:
            detections = self._selection.shown(boxes)
            xyxy = (detections.xyxy * (np.array(area * 2) / np.array(result.frame.image.size * 2))).astype(np.float32)
            paint_boxes(painter, detections, xyxy, area, self._pointed_at(xyxy, place))
        paint_shape_labels(painter, shapes, area)
        painter.restore()
        if result is not self._drawn:
            self._drawn, self.age_s = result, time.monotonic() - result.frame.decoded_at

    def _pointed_at(self, xyxy: NDArray[np.float32], place: QRect) -> int | None:
        """The smallest box under the mouse."""
        if self._pointer is None:
            return None
        point = np.array([self._pointer.x() - place.x(), self._pointer.y() - place.y()])
        under = np.flatnonzero(((xyxy[:, :2] <= point) & (point <= xyxy[:, 2:])).all(axis=1))
        return int(under[(xyxy[under, 2:] - xyxy[under, :2]).prod(axis=1).argmin()]) if len(under) else None

    def _paint_caption(self, painter: QPainter, place: QRect) -> None:
        margin = min(place.left(), max(0, (self.width() - 360) // 2))
        strip = QRect(margin, place.top() - CAPTION_PX, self.width() - 2 * margin, CAPTION_PX)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(self.caption.light))
        painter.drawEllipse(QPoint(strip.left() + 13, strip.center().y() + 1), 4, 4)
        text = strip.adjusted(26, 0, -10, 0)
        painter.setFont(self._font(13, bold=True))
        for mark, colour in reversed(self.caption.marks):
            painter.setPen(QColor(colour))
            painter.drawText(text, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter, mark)
            text.adjust(0, 0, -painter.fontMetrics().horizontalAdvance(mark) - 12, 0)
        painter.setFont(self._font(13))
        painter.setPen(QColor(theme.TEXT))
        name = painter.fontMetrics().elidedText(self.caption.name, Qt.TextElideMode.ElideMiddle, text.width())
        painter.drawText(text, Qt.AlignmentFlag.AlignVCenter, name)

    def _paint_notice(self, painter: QPainter, place: QRect, notice: Notice) -> None:
        painter.fillRect(place, QColor(14, 16, 20, 215))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.setPen(QColor(notice.colour))
        painter.drawRect(place.adjusted(1, 1, -1, -1))
        half = place.height() // 2
        painter.setFont(self._font(min(32, half // 2 + 1), bold=True))
        painter.drawText(
            place.adjusted(0, 0, 0, -half), Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignBottom, notice.title
        )
        painter.setFont(self._font(13))
        painter.setPen(QColor(theme.TEXT))
        painter.drawText(
            place.adjusted(12, half + 6, -12, 0),
            Qt.AlignmentFlag.AlignHCenter | Qt.TextFlag.TextWordWrap,
            notice.detail,
        )

    def _font(self, pixels: int, bold: bool = False) -> QFont:
        font = QFont(self.font())
        font.setPixelSize(pixels)
        font.setBold(bold)
        return font

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        self._pointer = event.position() if event else None
        self.update()

    def leaveEvent(self, event: QEvent | None) -> None:
        self.mouseMoveEvent(None)

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if event and event.button() == Qt.MouseButton.LeftButton:
            self.clicked.emit()
