"""Keep a camera's last seconds in memory, so that a clip can start before its event."""

import threading
import time
from collections import deque
from dataclasses import dataclass, field

from realtime.analytics.event import Event
from realtime.capture.packets import Packet
from realtime.config.site import EventSettings

MAX_BYTES = 64_000_000
# An event is announced at most this long after its start, unless its rule has a longer delay.
ANNOUNCED_WITHIN_S = 4.0
# Events that come within the first time share a clip, which runs for at most the second beyond their lead-in.
SHARED_S, LONGEST_S = 10.0, 20.0


@dataclass(slots=True)
class Clip:
    """`opened_s` and `until_s` are Unix times."""

    packets: list[Packet]
    opened_s: float
    until_s: float = 0.0
    event_ids: list[str] = field(default_factory=list)
    open_ids: set[str] = field(default_factory=set)
    size: int = 0
    cut_short: bool = False


class ClipBuffer:
    def __init__(self, settings: EventSettings) -> None:
        self._settings = settings
        self._groups: deque[list[Packet]] = deque()
        self._size, self._broken = 0, False
        self._clips: list[Clip] = []
        self._lock = threading.Lock()

    def put(self, packet: Packet | None) -> None:
        """A reader's sink. What came before a break is kept until the stream is back, for `camera_offline`."""
        with self._lock:
            if packet is None:
                self._broken = True
                for clip in self._clips:
                    clip.cut_short = True
                return
            if self._broken:
                self._groups.clear()
                self._size, self._broken = 0, False
            if packet.is_keyframe:
                self._groups.append([])
            if self._groups:
                self._groups[-1].append(packet)
                self._size += len(packet.data)
            oldest_s = packet.received_unix_s - self._settings.before_s - ANNOUNCED_WITHIN_S
            while self._size > MAX_BYTES or (len(self._groups) > 1 and self._groups[1][0].received_unix_s < oldest_s):
                self._size -= sum(len(each.data) for each in self._groups.popleft())
            for clip in self._clips:
                if not clip.cut_short:
                    clip.packets.append(packet)
                    clip.size += len(packet.data)
                    clip.cut_short = clip.size > MAX_BYTES

    def follow(self, event: Event) -> None:
        """Call it when an event opens, and when it closes."""
        now = time.time()
        with self._lock:
            if event.end is not None:
                for clip in self._clips:
                    if event.id in clip.open_ids:
                        clip.open_ids.remove(event.id)
                        clip.until_s = max(clip.until_s, event.end + self._settings.after_s)
                return
            if not self._groups:
                return
            last = self._clips[-1] if self._clips else None
            if last is None or last.cut_short or now - last.opened_s > SHARED_S:
                last = Clip(self._since(event.start - self._settings.before_s), now, cut_short=self._broken)
                self._clips.append(last)
            last.event_ids.append(event.id)
            last.open_ids.add(event.id)

    def take_finished(self, everything: bool = False) -> list[Clip]:
        now = time.time()

        def is_finished(clip: Clip) -> bool:
            overlong = now - clip.opened_s > max(LONGEST_S, SHARED_S + self._settings.after_s)
            return everything or clip.cut_short or overlong or (not clip.open_ids and now >= clip.until_s)

        with self._lock:
            finished = [clip for clip in self._clips if is_finished(clip)]
            self._clips = [clip for clip in self._clips if not is_finished(clip)]
        return finished

    def _since(self, unix_s: float) -> list[Packet]:
        groups = list(self._groups)
        first = max((index for index, group in enumerate(groups) if group[0].received_unix_s <= unix_s), default=0)
        return [packet for group in groups[first:] for packet in group]
