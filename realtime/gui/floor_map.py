"""One camera's floor from above, with what stands on it."""

import numpy as np
from PyQt6.QtCore import QSize, Qt
from PyQt6.QtGui import QColor, QPainter, QPaintEvent
from PyQt6.QtWidgets import QWidget

from realtime.analytics.analyser import Analysis
from realtime.analytics.floor import FloorMap
from realtime.analytics.geometry import Floats
from realtime.gui import theme
from realtime.gui.shapes import paint_shape_labels, paint_shapes
from realtime.outputs.markings import Shape, all_shapes
from realtime.outputs.overlay import class_colour

GRID_COLOUR = (40, 46, 56)
# The map shows this many times the extent of the calibration points.
MARGIN = 1.35


class FloorView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.analysis: Analysis | None = None
        self.grid_m = 1.0

    def sizeHint(self) -> QSize:
        return QSize(240, 200)

    def display(self, analysis: Analysis | None) -> None:
        if analysis is not self.analysis:
            self.analysis = analysis
            self.update()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        area = (self.width(), self.height())
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.BACKGROUND))
            painter.setPen(QColor(theme.DIM_TEXT))
            if not self.analysis or not (floor := self.analysis.scene.floor):
                hint = "To see metres, choose Draw rules and mark four or more floor points." if self.analysis else ""
                painter.drawText(
                    self.rect().adjusted(16, 0, -16, 0), Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, hint
                )
                return
            shapes = self._shapes(self.analysis, floor, area)
            paint_shapes(painter, shapes, area)
            painter.drawText(6, self.height() - 6, f"{self.grid_m:g} m squares")
            paint_shape_labels(painter, shapes, area)

    def _shapes(self, analysis: Analysis, floor: FloorMap, area: tuple[int, int]) -> list[Shape]:
        known = np.array([point.metres for point in analysis.rules.floor])
        centre = (known.min(axis=0) + known.max(axis=0)) / 2
        extent = MARGIN * (np.ptp(known, axis=0) / area).max() * np.array(area)
        # The user's axes may turn either way; the map must not be the picture's mirror image.
        scale = np.array([1, np.sign(np.linalg.det(floor.homography))]) / extent

        def placed(metres: Floats) -> Floats:
            return np.asarray(0.5 + (metres - centre) * scale)

        self.grid_m = float(10 ** np.ceil(np.log10(extent.max() / 40)))
        shapes = []
        for step in range(-20, 21):
            x, y = placed((np.round(centre / self.grid_m) + step) * self.grid_m)
            shapes += [Shape(np.array(ends), GRID_COLOUR) for ends in ([[x, 0], [x, 1]], [[0, y], [1, y]])]
        for shape in all_shapes(analysis, on_floor=True):
            if np.isfinite(points := placed(floor.to_metres(shape.points))).all():
                shapes.append(Shape(points, shape.colour, 1, shape.area))
        scene = analysis.scene
        for row in np.flatnonzero(scene.present & np.isfinite(scene.metres[:, 0])):
            where = scene.base_m[row] if scene.vehicle[row] else scene.metres[row, None]
            shapes.append(Shape(placed(where), class_colour(int(scene.class_id[row])), 5 if scene.load[row] else 9))
        return shapes
