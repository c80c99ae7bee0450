"""Play a recording's segments one after another, on a thread of its own."""

import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from engines.errors import PalletwatchError
from realtime.pipeline.feed import Result
from realtime.storage.playback import duration_s, play


@dataclass(frozen=True, slots=True)
class Shown:
    """`result` is None where the segment can't be read, and `fault` then says why."""

    segment: int
    duration_s: float
    result: Result | None
    fault: str = ""


class Player:
    """`on_change` is called on the player's thread whenever `shown` or `paused` changes there."""

    def __init__(self, segments: list[Path], classes: list[str], first: int, on_change: Callable[[], None]) -> None:
        self.shown = Shown(first, 0, None)
        self.paused = False
        self._segments, self._classes, self._on_change = segments, classes, on_change
        self._wanted: tuple[int, float] | None = (first, 0)
        self._closing = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="play", daemon=True)
        self._thread.start()

    def seek(self, segment: int, time_s: float) -> None:
        """A negative time counts from the segment's end."""
        with self._changed:
            self._wanted = (segment, time_s)
            self._changed.notify()

    def pause(self, paused: bool) -> None:
        with self._changed:
            self.paused = paused
            self._changed.notify()

    def close(self) -> None:
        self._closing = True
        self.seek(0, 0)
        self._thread.join()

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._wanted)
                if self._closing or self._wanted is None:
                    return
                (index, start_s), self._wanted = self._wanted, None
            try:
                self._play(index, start_s)
            except (PalletwatchError, OSError) as error:
                self._show(Shown(index, 0, None, str(error)))
            with self._changed:
                if not self._wanted and index + 1 == len(self._segments):
                    self.paused = True
                    self._on_change()
                self._changed.wait_for(lambda: self._wanted or not self.paused)
                self._wanted = self._wanted or ((index + 1) % len(self._segments), 0)

    def _play(self, index: int, start_s: float) -> None:
        length_s, zero_at = duration_s(self._segments[index]), None
        start_s = max(0, length_s + start_s) if start_s < 0 else start_s
        with closing(play(self._segments[index], self._classes, start_s)) as results:
            for result in results:
                with self._changed:
                    # The frame that was sought is shown even while paused.
                    if zero_at is not None:
                        self._changed.wait_for(
                            lambda: self._wanted or self.paused, zero_at + result.frame.time - time.monotonic()
                        )
                        if self.paused:
                            self._changed.wait_for(lambda: self._wanted or not self.paused)
                            zero_at = None
                        if self._wanted:
                            return
                zero_at = time.monotonic() - result.frame.time if zero_at is None else zero_at
                self._show(Shown(index, length_s, result))

    def _show(self, shown: Shown) -> None:
        self.shown = shown
        self._on_change()
