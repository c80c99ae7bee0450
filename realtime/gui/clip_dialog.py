"""Show an event's snapshot, and play its clip once that is written."""

from contextlib import suppress
from pathlib import Path

import numpy as np
from PyQt6.QtCore import QTimer, pyqtSignal
from PyQt6.QtWidgets import QDialog, QVBoxLayout, QWidget

from engines.errors import PalletwatchError
from engines.images import ArrayImage, read_image
from realtime.capture.frame import Frame
from realtime.gui import theme
from realtime.gui.player import Player
from realtime.gui.selection import Selection
from realtime.gui.tile import Caption, Notice, Tile
from realtime.pipeline.feed import Result
from realtime.storage.database import DATABASE_NAME, reading
from realtime.storage.events import find_one

POLL_MS, LEAD_IN_S = 500, 3.0


class ClipDialog(QDialog):
    """A click on the picture pauses it, or plays it again."""

    _changed = pyqtSignal()

    def __init__(self, parent: QWidget, folder: Path, event_id: str) -> None:
        super().__init__(parent)
        self._folder, self._id, self._title, self._offset_s = folder, event_id, "", 0.0
        self.player: Player | None = None
        self.tile = Tile(Selection(np.empty(0, np.float32)))
        self.tile.clicked.connect(lambda: self.player.pause(not self.player.paused) if self.player else None)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.tile)
        self.setWindowTitle("Event")
        self.resize(880, 524)
        self._changed.connect(self._show_frame)
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._look_for_clip)
        self._timer.start(POLL_MS)
        self._look_for_clip()

    def done(self, result: int) -> None:
        self._timer.stop()
        if self.player:
            self.player.close()
        super().done(result)

    def _look_for_clip(self) -> None:
        with suppress(PalletwatchError, OSError), reading(self._folder / DATABASE_NAME) as database:
            if (stored := find_one(database, self._id)) is None:
                return
            self._title = f"{stored.event.camera}: {stored.event.summary}"
            if stored.clip and stored.clip_start and (self._folder / stored.clip).is_file():
                self._timer.stop()
                self._offset_s = stored.event.start - stored.clip_start
                self.player = Player([self._folder / stored.clip], [], 0, self._changed.emit)
                self.player.seek(0, max(0, self._offset_s - LEAD_IN_S))
            elif self.tile.result is None:
                caption = Caption(
                    self._title, theme.ALARM, (("CLIP DELETED" if stored.clip else "NO CLIP YET", theme.WAITING),)
                )
                self.tile.display(None, caption, Notice("No snapshot", theme.DIM_TEXT))
                if stored.snapshot:
                    frame = Frame("", 0, 0, ArrayImage(read_image(self._folder / stored.snapshot)))
                    self.tile.display(Result(frame, None, None), caption, None)

    def _show_frame(self) -> None:
        if self.player and ((shown := self.player.shown).result or shown.fault):
            time_s = shown.result.frame.time - self._offset_s if shown.result else 0
            marks = (
                ("CLICK TO PLAY" if self.player.paused else "CLIP", theme.ACCENT),
                (f"{time_s:+.1f} s", theme.TEXT),
            )
            notice = Notice("UNREADABLE", theme.ALARM, shown.fault) if shown.fault else None
            self.tile.display(shown.result, Caption(self._title, theme.ALARM, marks), notice)
