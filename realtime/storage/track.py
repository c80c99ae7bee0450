"""One folder's run of segments. A failure costs the footage up to the next keyframe after it is mended."""

import contextlib
from collections import deque
from collections.abc import Callable

import av

from engines.errors import PalletwatchError, one_line
from realtime.capture.packets import TICKS_PER_S, Packet
from realtime.storage.layout import SegmentNames
from realtime.storage.segment import Segment, parameters_of, self_contained

FAILURES = (OSError, av.FFmpegError, PalletwatchError)
# Detections come a little after their packets, by when a new segment may have begun.
SEGMENTS_TAKING_LINES = 3


class Track:
    """For one thread only. `fault` says why nothing is being written, until something is again."""

    def __init__(self, names: SegmentNames, segment_s: float) -> None:
        self.fault = ""
        self._names, self._segment_ticks = names, segment_s * TICKS_PER_S
        self._open: Segment | None = None
        self._recent: deque[Segment] = deque(maxlen=SEGMENTS_TAKING_LINES)

    def write(self, packet: Packet | None) -> None:
        """None ends the segment."""
        try:
            if self._open and (packet is None or self._must_end(self._open, packet)):
                ended, self._open = self._open, None
                ended.close()
            if packet and not self._open and packet.is_keyframe:
                packet = self_contained(packet)
                self._open = Segment(self._names.next(packet.received_unix_s), packet)
                self._recent.append(self._open)
            if packet and self._open:
                self._open.write(packet)
                if self._open.on_disk:
                    self.fault = ""
        except FAILURES as error:
            self._fail(error)

    def add_line(self, tick: int, make_line: Callable[[str, float], str]) -> None:
        """`make_line` is given the segment's name and the seconds into it. Without footage there is no line."""
        for segment in reversed(self._recent):
            if segment.first_pts <= tick and (segment is self._open or tick < segment.end_tick):
                try:
                    segment.add_line(tick, make_line(segment.path.name, (tick - segment.first_tick) / TICKS_PER_S))
                except FAILURES as error:
                    self._fail(error)
                return

    def _must_end(self, segment: Segment, packet: Packet) -> bool:
        if packet.format != segment.format:
            return True
        is_due = packet.dts - segment.first_tick >= self._segment_ticks
        return packet.is_keyframe and (is_due or parameters_of(packet) not in (None, segment.parameters))

    def _fail(self, error: Exception) -> None:
        if isinstance(error, PalletwatchError):
            self.fault = str(error).rstrip(".")
        else:
            self.fault = f"{getattr(error, 'strerror', None) or one_line(error)}; check the folder and its free space"
        if self._open:
            # Whatever came after a lost fragment wouldn't play.
            with contextlib.suppress(*FAILURES):
                self._open.abandon()
        self._open = None
        self._recent.clear()
