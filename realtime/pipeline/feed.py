"""One camera, and what has come of its frames."""

import time
from dataclasses import dataclass, field
from typing import Protocol

import supervision as sv

from realtime.analytics.analyser import MAX_GAP_S, MIN_FPS, Analyser, Analysis
from realtime.analytics.event import Event
from realtime.capture.camera import Camera
from realtime.capture.frame import Frame
from realtime.pipeline.rate import RateMeter


@dataclass(frozen=True, slots=True)
class Result:
    """A frame with its boxes, or with None if it wasn't analysed, as while an engine is being built.

    `detections` pass the thresholds. `candidates` go down to the engine's floor, for a viewer's slider.
    """

    frame: Frame
    detections: sv.Detections | None
    candidates: sv.Detections | None
    analysis: Analysis | None = None


class Faultable(Protocol):
    @property
    def fault(self) -> str: ...


@dataclass(eq=False, slots=True)
class Feed:
    """`folder` is its name on disk. `rate` and `analysed` count only frames that the network ran on.

    `skipped` counts frames that a newer one replaced.
    """

    camera: Camera
    folder: str
    analyser: Analyser
    latest: Result | None = None
    previous: Result | None = None
    rate: RateMeter = field(default_factory=RateMeter)
    analysed: int = 0
    skipped: int = 0
    recorder: Faultable | None = None
    closed: bool = False
    _analysed_at: float = 0.0
    _file_began_s: float | None = None
    _outage: Event | None = None

    @property
    def name(self) -> str:
        return self.camera.source.name

    @property
    def degraded(self) -> bool:
        """Whether it is live and has rules, but too few of its frames are analysed for them."""
        watched = self.analyser.rules.raises_events and self.camera.status.state == "live"
        # A camera that is set to just the rate needed falls a little short of it now and then.
        return watched and self.analysed != 1 and self.rate.per_second(time.monotonic()) < 0.9 * MIN_FPS

    def unix_time(self, frame: Frame) -> float:
        """A video that plays as a camera is dated as if it were one."""
        if self.camera.source.kind != "file":
            return frame.time
        if self._file_began_s is None:
            self._file_began_s = time.time() - (time.monotonic() - frame.decoded_at) - frame.time
        return self._file_began_s + frame.time

    def count_analysed(self) -> None:
        self.analysed, self._analysed_at = self.analysed + 1, time.monotonic()
        self.rate.tick(self._analysed_at)

    def outage_changes(self) -> list[Event]:
        """Open or close `camera_offline`, and close the events that there are no frames to carry on."""
        status = self.camera.status
        down = status.state == "offline" and not self.closed and not self.camera.ended
        blind = self.closed or down or time.monotonic() - self._analysed_at > MAX_GAP_S
        changes = self.analyser.finish() if blind else []
        if down and self._outage is None:
            self._outage = Event.begin("camera_offline", self.name, time.time(), (), {"reason": status.reason})
            changes.append(self._outage)
        elif self._outage and (self.closed or status.state == "live"):
            changes.append(self._outage.ended(time.time()))
            self._outage = None
        return changes
