"""The window on live cameras."""

import time
from pathlib import Path

import platformdirs
from PyQt6.QtCore import Qt, QTimer, pyqtSignal
from PyQt6.QtGui import QAction, QCloseEvent
from PyQt6.QtWidgets import QFileDialog, QInputDialog

from engines.detector import class_thresholds
from engines.errors import PalletwatchError
from realtime import demo
from realtime.analytics.event import Event
from realtime.capture.files import VIDEO_SUFFIXES
from realtime.capture.source import parse_source
from realtime.config.site import StorageSettings
from realtime.gui.event_panel import EventPanel
from realtime.gui.feed_tile import FeedTile
from realtime.gui.panel import plain_label
from realtime.gui.rule_bar import RuleBar
from realtime.gui.selection import Selection
from realtime.gui.viewer import Viewer
from realtime.pipeline.feed import Feed, Result
from realtime.pipeline.live import Pipeline
from realtime.storage.journal import Journal
from realtime.storage.recording import Recording

# Figures that change with every frame can't be read.
FIGURES_EVERY_MS = 250


class LiveWindow(Viewer):
    """Without `storage`, recordings go to the user's videos folder. Drawn rules are saved to `site_file`."""

    _result_ready = pyqtSignal()

    def __init__(
        self,
        pipeline: Pipeline,
        journal: Journal,
        storage: StorageSettings | None = None,
        site_file: Path | None = None,
    ) -> None:
        engine = pipeline.engine
        super().__init__(engine.spec.classes, Selection(class_thresholds(engine.spec), engine.min_confidence))
        self.tiles: list[FeedTile] = []
        self._pipeline, self._journal, self._events_changed = pipeline, journal, False
        self._storage = storage or StorageSettings(path=platformdirs.user_videos_path() / "Palletwatch")
        self._recording: Recording | None = None

        self.add_button("Open file", ["Ctrl+O"], self._ask_for_file)
        self.add_button("Open camera", ["Ctrl+K"], lambda: self._ask("Open camera", "USB index or device:", "0"))
        self.add_button(
            "Open URL", ["Ctrl+U"], lambda: self._ask("Open URL", "rtsp://user:password@host:554/path, or http://", "")
        )
        self.toolbar.addSeparator()
        self._record = self.add_button("Record", ["Ctrl+R"], self._switch_recording, checkable=True)
        self._pause = self.add_button("Pause", ["P", "Space"], self._switch_pause, checkable=True)
        self.add_picture_buttons()
        self.toolbar.addSeparator()
        self.rule_bar, self.events = RuleBar(pipeline, site_file, self.tell), EventPanel(journal.folder)
        self._draw = self.add_button("Draw rules", ["D"], self._switch_rules, checkable=True)
        self._list = self.add_button(
            "Events", ["E"], lambda: self.events.setVisible(self._list.isChecked()), checkable=True
        )
        self.addToolBarBreak()
        self.addToolBar(self.rule_bar)
        self.banner = plain_label("", "banner")
        self.banner.setWordWrap(True)
        self.banner.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.body.addWidget(self.banner, 0, 0, Qt.AlignmentFlag.AlignBottom)
        self.gpu_error = plain_label("", "banner")
        self.gpu_error.setWordWrap(True)
        self.body.addWidget(self.gpu_error, 1, 0, 1, 2)
        self.body.addWidget(self.events, 0, 1)
        self._list.setChecked(any(feed.analyser.rules.raises_events for feed in pipeline.feeds))
        self.events.setVisible(self._list.isChecked())
        self.rate, self.age = self.panel.add_figures("SPEED", "Detected fps", "Frame age, ms")
        self.age.setToolTip("From decoding a frame to drawing it")
        self.engine, self.model_name = self.panel.add_notes("ENGINE AND MODEL", "", engine.model.name)
        for feed in pipeline.feeds:
            self._add_tile(feed)

        self.panel.changed.connect(self._show_figures)
        self._result_ready.connect(self._show_results)
        self._result_pending = False
        pipeline.listeners.append(self._announce_result)
        journal.listeners.append(self._note_event)
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._show_figures)
        self._timer.start(FIGURES_EVERY_MS)
        self._show_figures()

    def open(self, text: str) -> None:
        """Add a source to the grid, in place of the demo if that is what is playing."""
        try:
            source = parse_source(text)
        except PalletwatchError as error:
            self.tell(str(error))
            return
        for tile in [tile for tile in self.tiles if tile.feed.name == demo.NAME]:
            self._close_tile(tile)
        self._add_tile(self._pipeline.add(source))
        self._pause.setChecked(False)
        self._switch_pause()

    def closeEvent(self, event: QCloseEvent | None) -> None:
        if self.rule_bar.may_close():
            self.shut_down()
        elif event:
            event.ignore()

    def shut_down(self) -> None:
        if self._timer.isActive():
            self._timer.stop()
            self.events.close_clip()
            self._journal.listeners.remove(self._note_event)
            self._pipeline.listeners.remove(self._announce_result)
            self._record.setChecked(False)
            self._switch_recording()

    def _ask_for_file(self) -> None:
        videos = " ".join(f"*{suffix}" for suffix in sorted(VIDEO_SUFFIXES))
        path, _ = QFileDialog.getOpenFileName(self, "Open file", "", f"Videos ({videos});;All files (*)")
        if path:
            self.open(path)

    def _ask(self, title: str, prompt: str, suggestion: str) -> None:
        text, accepted = QInputDialog.getText(self, title, prompt, text=suggestion)
        if accepted and text.strip():
            self.open(text.strip())

    def _add_tile(self, feed: Feed) -> None:
        tile = FeedTile(feed, self.selection)
        close = QAction("Close this source", tile)
        close.triggered.connect(lambda: self._close_tile(tile))
        tile.addAction(close)
        tile.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self.panel.changed.connect(tile.update)
        self.tiles.append(tile)
        self.grid.add(tile)
        self.rule_bar.add(tile)
        if self._recording:
            self._recording.follow_feeds()

    def _close_tile(self, tile: FeedTile) -> None:
        self._pipeline.remove(tile.feed)
        self.tiles.remove(tile)
        self.rule_bar.remove(tile)
        self.grid.remove(tile)
        if self._recording:
            self._recording.follow_feeds()

    def _switch_recording(self) -> None:
        if self._recording:
            self._recording.close()
            self._recording = None
            self.tell(f"The recording is in {self._storage.path}.")
        elif self._record.isChecked():
            try:
                self._recording = Recording(self._pipeline, self._storage)
                self.tell(f"Recording to {self._storage.path}.")
            except PalletwatchError as error:
                self._record.setChecked(False)
                self.tell(str(error))

    def _switch_pause(self) -> None:
        for tile in self.tiles:
            tile.paused = self._pause.isChecked()
        self._show_figures()

    def _switch_rules(self) -> None:
        self.rule_bar.switch(self._draw.isChecked())
        if self._draw.isChecked() and not self._list.isChecked():
            self._list.trigger()

    def _note_event(self, event: Event) -> None:
        self._events_changed = True

    def _show_events(self) -> None:
        if self._events_changed:
            self._events_changed = False
            self.events.reload()
        if self._journal.fault:
            self.tell(f"EVENTS ARE NOT BEING STORED in {self._journal.path}: {self._journal.fault}.")
        # From the pipeline, not the journal: a full disk must not silence an alert.
        results = [feed.latest for feed in self._pipeline.feeds if feed.camera.status.state == "live"]
        alerts = [event for each in results if each and each.analysis for event in each.analysis.open]
        alerts.sort(key=lambda event: (event.type != "near_miss", -event.start))
        more = f"   (and {len(alerts) - 1} more)" if len(alerts) > 1 else ""
        self.banner.setText(f"{alerts[0].camera}: {alerts[0].summary}{more}" if alerts else "")
        self.banner.setVisible(bool(alerts))
        showing = [tile.result.analysis for tile in self.grid.showing if tile.result and not tile.notice]
        analysis = max(filter(None, showing), key=lambda each: (bool(each.scene.floor), bool(each.open)), default=None)
        self.events.floor.display(analysis)
        self.events.floor_note.setText(analysis.scene.floor.describe() if analysis and analysis.scene.floor else "")

    def _announce_result(self, feed: Feed, result: Result) -> None:
        """Called on a detection thread. At most one signal waits, so a busy window builds up no queue."""
        if not self._result_pending:
            self._result_pending = True
            self._result_ready.emit()

    def _show_results(self) -> None:
        self._result_pending = False
        for tile in self.tiles:
            if not tile.paused and tile.result is not tile.feed.latest:
                tile.refresh()

    def _show_engine(self) -> None:
        engine = self._pipeline.engine
        self.engine.setText(self._pipeline.engine_status)
        # The model changes if the GPU fails to start.
        self.model_name.setText(engine.model.name)
        self.selection.thresholds = class_thresholds(engine.spec)
        self.gpu_error.setText(f"THE GPU IS NOT IN USE: {engine.gpu_error}.")
        self.gpu_error.setVisible(bool(engine.gpu_error))

    def _show_figures(self) -> None:
        for tile in self.tiles:
            tile.refresh()
            if tile.feed.recorder and (fault := tile.feed.recorder.fault):
                self.tell(f"{tile.feed.name} is NOT RECORDING to {self._storage.path}: {fault}.")
        if fault := self._pipeline.fault:
            self.tell(f"NOT DETECTING: {fault}.")
        self.show_counts()
        self._show_events()
        now = time.monotonic()
        ages = [tile.age_s for tile in self.tiles if tile.isVisible() and tile.boxes is not None and not tile.paused]
        self.rate.setText(f"{sum(tile.feed.rate.per_second(now) for tile in self.tiles):.1f}")
        self.age.setText(f"{max(ages) * 1000:.0f}" if ages else "-")
        self._show_engine()
