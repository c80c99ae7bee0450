"""The window on a recording, with its stored boxes."""

from datetime import timedelta
from pathlib import Path

import numpy as np
from PyQt6.QtCore import QSignalBlocker, Qt, pyqtSignal
from PyQt6.QtWidgets import QComboBox, QHBoxLayout, QLabel, QSlider

from realtime.gui import theme
from realtime.gui.player import Player
from realtime.gui.selection import Selection
from realtime.gui.tile import Caption, Notice, Tile
from realtime.gui.viewer import Viewer
from realtime.storage.layout import started_at
from realtime.storage.playback import classes_of, recording_at

JUMP_S = 5


class PlaybackWindow(Viewer):
    """`path` is a camera's folder, or the segment to start at."""

    _changed = pyqtSignal()

    def __init__(self, path: Path) -> None:
        self._segments = recording_at(path)
        first = 0 if path.is_dir() else [each.name for each in self._segments].index(path.name)
        classes = classes_of(self._segments[first])
        # All that was stored had passed its threshold.
        super().__init__(classes, Selection(np.zeros(len(classes), np.float32)))
        self._camera = self._segments[0].resolve().parent.name
        self.tile = Tile(self.selection)
        self.grid.add(self.tile)

        self._pause = self.add_button(
            "Pause", ["P", "Space"], lambda: self.player.pause(self._pause.isChecked()), checkable=True
        )
        self.add_button(f"Back {JUMP_S} s", ["Left"], lambda: self._jump(-JUMP_S))
        self.add_button(f"Forward {JUMP_S} s", ["Right"], lambda: self._jump(JUMP_S))
        self.toolbar.addSeparator()
        self.add_picture_buttons()
        self.panel.add_notes("RECORDING", f"Segments: {len(self._segments)}")

        self.chooser, self.slider, self._position = QComboBox(), QSlider(Qt.Orientation.Horizontal), QLabel()
        self.chooser.addItems([self._clock(index, 0) for index in range(len(self._segments))])
        self.chooser.setAccessibleName("Segment")
        self.chooser.currentIndexChanged.connect(lambda index: self.player.seek(index, 0))
        self.slider.setAccessibleName("Position")
        self.slider.setPageStep(JUMP_S * 1000)
        self.slider.valueChanged.connect(lambda ms: self.player.seek(self.chooser.currentIndex(), ms / 1000))
        bar = QHBoxLayout()
        bar.setContentsMargins(10, 8, 10, 0)
        bar.setSpacing(12)
        for widget in (self.chooser, self.slider, self._position):
            bar.addWidget(widget)
        self.body.addLayout(bar, 1, 0)

        self.panel.changed.connect(self._show)
        self._changed.connect(self._show)
        self.player = Player(self._segments, classes, first, self._changed.emit)

    def shut_down(self) -> None:
        self.player.close()

    def _clock(self, segment: int, time_s: float) -> str:
        start = started_at(self._segments[segment])
        return f"{(start + timedelta(seconds=time_s)).astimezone():%Y-%m-%d %H:%M:%S}" if start else ""

    def _jump(self, seconds: float) -> None:
        shown = self.player.shown
        time_s = (shown.result.frame.time if shown.result else 0) + seconds
        if time_s > shown.duration_s and shown.segment + 1 < len(self._segments):
            self.player.seek(shown.segment + 1, 0)
        elif time_s < 1 - JUMP_S and shown.segment > 0:
            self.player.seek(shown.segment - 1, time_s)
        else:
            self.player.seek(shown.segment, max(0, time_s))

    def _show(self) -> None:
        shown = self.player.shown
        time_s = shown.result.frame.time if shown.result else 0
        marks = (("PLAYBACK", theme.ACCENT), (self._clock(shown.segment, time_s), theme.TEXT))
        notice = Notice("UNREADABLE", theme.ALARM, shown.fault) if shown.fault else None
        self.tile.display(shown.result, Caption(self._camera, theme.ACCENT, marks), notice)
        self.tile.update()
        self.show_counts()
        self._pause.setChecked(self.player.paused)
        self._position.setText(
            " / ".join(f"{each // 60:.0f}:{int(each % 60):02}" for each in (time_s, shown.duration_s))
        )
        with QSignalBlocker(self.chooser), QSignalBlocker(self.slider):
            if self.chooser.currentIndex() != shown.segment:
                self.chooser.setCurrentIndex(shown.segment)
            self.slider.setMaximum(round(shown.duration_s * 1000))
            if not self.slider.isSliderDown():
                self.slider.setValue(round(time_s * 1000))
