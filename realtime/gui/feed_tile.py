"""A tile that follows a live camera, and words its state."""

import time

from PyQt6.QtCore import QTimer

from realtime.gui import theme
from realtime.gui.selection import Selection
from realtime.gui.tile import Caption, Notice, Tile
from realtime.outputs.markings import Shape, live_shapes, rule_shapes
from realtime.pipeline.feed import Feed, Result

STALE_S = 4.0
# Networks deliver frames in bunches. Each is held this long so that it is seen, unless it has grown too old for that.
HOLD_MS, CATCH_UP_S = 14, 0.07
STATE_COLOURS = {"live": theme.LIVE, "connecting": theme.WAITING, "offline": theme.ALARM}


class FeedTile(Tile):
    def __init__(self, feed: Feed, selection: Selection) -> None:
        super().__init__(selection)
        self.feed = feed
        self.paused = False
        self.sketch: list[Shape] = []
        self._holding = QTimer(self)
        self._holding.setSingleShot(True)
        self._holding.timeout.connect(self.refresh)

    def shapes(self, result: Result) -> list[Shape]:
        """The rules are as they are now, so that a new one shows on a paused picture too."""
        rules = rule_shapes(self.feed.analyser.rules, result.frame.image.size, result.analysis)
        return [*rules, *(live_shapes(result.analysis) if result.analysis else ()), *self.sketch]

    def refresh(self) -> None:
        """Repaints only if something has changed."""
        feed, now = self.feed, time.monotonic()
        result, status = self.result if self.paused else self._due(now), feed.camera.status
        notice = None
        if self.paused:
            pass
        elif status.state == "offline":
            notice = Notice("OFFLINE", theme.ALARM, f"{status.reason[:1].upper()}{status.reason[1:]}. Retrying.")
        elif result is None:
            notice = Notice("Connecting", theme.DIM_TEXT)
        elif (age_s := now - result.frame.decoded_at) > STALE_S and feed.camera.source.kind != "file":
            notice = Notice("DELAYED", theme.WAITING, f"This picture is {age_s:.0f} s old. The computer can't keep up.")

        marks = []
        if feed.recorder:
            marks.append(("NOT RECORDING", theme.ALARM) if feed.recorder.fault else ("REC", theme.ALARM))
        if self.paused:
            marks.append(("PAUSED" if status.state == "live" else f"PAUSED, {status.state.upper()}", theme.WAITING))
        elif result and not notice:
            detecting = result.detections is not None
            if detecting and feed.degraded:
                marks.append(("RULES DEGRADED", theme.WAITING))
            marks.append(
                (f"{feed.rate.per_second(now):.1f} fps", theme.TEXT) if detecting else ("NO DETECTION", theme.WAITING)
            )
        if feed.recorder and status.state != "live" and not feed.recorder.fault:
            del marks[0]
        self.display(result, Caption(feed.name, STATE_COLOURS[status.state], tuple(marks)), notice)

    def _due(self, now: float) -> Result | None:
        shown, previous, latest = self.result, self.feed.previous, self.feed.latest
        if shown is latest or self._holding.isActive():
            return shown
        self._holding.start(HOLD_MS)
        unseen = shown and previous and previous.frame.index > shown.frame.index
        return previous if unseen and previous and now - previous.frame.decoded_at < CATCH_UP_S else latest
