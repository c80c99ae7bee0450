"""Frames a second over the last few seconds."""

import threading
from collections import deque

WINDOW_S = 2.0


class RateMeter:
    def __init__(self) -> None:
        self._ticks: deque[float] = deque()
        self._lock = threading.Lock()

    def tick(self, now: float) -> None:
        with self._lock:
            self._ticks.append(now)
            # One tick from before the window stays, as the start of the first interval.
            while len(self._ticks) > 2 and self._ticks[1] < now - WINDOW_S:
                self._ticks.popleft()

    def per_second(self, now: float) -> float:
        """Falls towards zero when the ticks stop."""
        with self._lock:
            intervals = len(self._ticks) - 1
            if intervals < 1 or (span := self._ticks[-1] - self._ticks[0]) <= 0:
                return 0.0
            overdue = max(0.0, now - self._ticks[-1] - span / intervals)
            return 0.0 if overdue > WINDOW_S else intervals / (span + overdue)
