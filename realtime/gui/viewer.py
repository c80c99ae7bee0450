"""What the live window and the playback window share: toolbar, pictures, side panel, snapshots, full screen."""

from collections.abc import Callable, Sequence

import numpy as np
import platformdirs
from PyQt6.QtCore import Qt
from PyQt6.QtGui import QAction, QCloseEvent, QShortcut
from PyQt6.QtWidgets import QGridLayout, QMainWindow, QStatusBar, QToolBar, QWidget

from realtime.gui.grid import Grid
from realtime.gui.panel import Panel
from realtime.gui.selection import Selection
from realtime.gui.theme import STYLE_SHEET
from realtime.outputs.snapshot import save_snapshot

MESSAGE_MS = 10_000


class Viewer(QMainWindow):
    def __init__(self, classes: Sequence[str], selection: Selection) -> None:
        super().__init__()
        self.snapshot_folder = platformdirs.user_pictures_path() / "Palletwatch"
        self.selection = selection
        self.setWindowTitle("Palletwatch")
        self.setStyleSheet(STYLE_SHEET)
        self.resize(1280, 720)
        self.grid, self.panel = Grid(), Panel(classes, selection)
        centre = QWidget()
        self.body = QGridLayout(centre)
        self.body.setContentsMargins(0, 0, 0, 0)
        self.body.setSpacing(0)
        self.body.addWidget(self.grid, 0, 0)
        self.body.addWidget(self.panel, 0, 2, -1, 1)
        self.body.setRowStretch(0, 1)
        self.setCentralWidget(centre)
        self.status = QStatusBar()
        self.setStatusBar(self.status)
        self.toolbar = QToolBar("Controls")
        self.toolbar.setMovable(False)
        self.toolbar.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        self.addToolBar(self.toolbar)
        QShortcut("Esc", self, self._leave_close_up)

    def shut_down(self) -> None:
        """Stop whatever runs behind the window. It may be called twice."""

    def closeEvent(self, event: QCloseEvent | None) -> None:
        self.shut_down()

    def add_button(self, text: str, keys: list[str], act: Callable[[], object], checkable: bool = False) -> QAction:
        action = QAction(text, self)
        action.setShortcuts(keys)
        action.setToolTip(f"{text} ({keys[0]})")
        action.setCheckable(checkable)
        action.triggered.connect(lambda: act())
        self.toolbar.addAction(action)
        return action

    def add_picture_buttons(self) -> None:
        self.add_button("Snapshot", ["S"], self._snapshot)
        self.add_button(
            "Full screen", ["F11"], lambda: self.setWindowState(self.windowState() ^ Qt.WindowState.WindowFullScreen)
        )

    def tell(self, message: str) -> None:
        self.status.showMessage(message, MESSAGE_MS)

    def show_counts(self) -> None:
        counts = np.zeros(len(self.panel.counts), int)
        for tile in self.grid.showing:
            if (boxes := tile.boxes) is not None:
                counts += np.bincount(np.asarray(self.selection.confident(boxes).class_id), minlength=len(counts))
        for label, count in zip(self.panel.counts, counts, strict=True):
            label.setText(str(count))

    def _leave_close_up(self) -> None:
        self.grid.enlarge(None)
        self.setWindowState(self.windowState() & ~Qt.WindowState.WindowFullScreen)

    def _snapshot(self) -> None:
        try:
            saved = [
                save_snapshot(
                    self.snapshot_folder,
                    tile.result.frame,
                    None if tile.boxes is None else self.selection.shown(tile.boxes),
                )
                for tile in self.grid.showing
                if tile.result
            ]
            self.tell(f"Saved {', '.join(map(str, saved))}" if saved else "There is no picture to save yet.")
        except OSError as error:
            self.tell(f"Cannot save to {self.snapshot_folder}: {error.strerror}.")
