"""The cameras side by side. A click enlarges one, and another brings the rest back."""

import math

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QGridLayout, QLabel, QWidget

from realtime.gui.tile import Tile


class Grid(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self.tiles: list[Tile] = []
        self._enlarged: Tile | None = None
        self._hint = QLabel("Open a file, a camera or a URL.")
        self._hint.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._layout = QGridLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setSpacing(2)
        self._layout.addWidget(self._hint, 0, 0)

    @property
    def showing(self) -> list[Tile]:
        return [self._enlarged] if self._enlarged else self.tiles

    def add(self, tile: Tile) -> None:
        self.tiles.append(tile)
        tile.clicked.connect(lambda: self.enlarge(None if self._enlarged else tile))
        self.enlarge(None)

    def remove(self, tile: Tile) -> None:
        self.tiles.remove(tile)
        self._layout.removeWidget(tile)
        tile.hide()
        tile.deleteLater()
        self.enlarge(None)

    def enlarge(self, chosen: Tile | None) -> None:
        self._enlarged = chosen
        columns = math.ceil(math.sqrt(len(self.showing)))
        for tile in self.tiles:
            self._layout.removeWidget(tile)
            tile.hide()
        for index, tile in enumerate(self.showing):
            self._layout.addWidget(tile, *divmod(index, columns))
            tile.show()
        self._hint.setVisible(not self.tiles)
