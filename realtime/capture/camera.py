"""One camera: its readers, a decoding thread that never holds them up, and its state."""

import itertools
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from realtime.capture.backlog import Backlog
from realtime.capture.container import OPEN_TIMEOUT_S, READ_TIMEOUT_S, UNDECODABLE
from realtime.capture.frame import Frame
from realtime.capture.packet_decoder import PacketDecoder
from realtime.capture.reader import Reader
from realtime.capture.source import Source
from realtime.capture.timeline import MAX_CLOCK_DRIFT_S
from realtime.stopwatch import Stopwatch

MAX_BACKLOG_BYTES = 32_000_000
# How long a packet may wait for the decoder before that skips to a keyframe.
MAX_BACKLOG_S = 0.7
# A camera can keep its connection up and send nothing that decodes.
MAX_SILENCE_S = READ_TIMEOUT_S + 1
FIRST_PICTURE_S = OPEN_TIMEOUT_S + 10


@dataclass(frozen=True, slots=True)
class Status:
    state: Literal["connecting", "live", "offline"]
    reason: str = ""


class Camera:
    """`main` is the stream to record. `on_frame` is called on the decoding thread."""

    def __init__(self, source: Source, on_frame: Callable[["Camera", Frame], None]) -> None:
        self.source = source
        self.main = Reader(source)
        self.has_been_live = False
        self.decoding, self.undecoded = Stopwatch(), 0
        self._watched = Reader(source.for_detection) if source.for_detection else self.main
        self._readers = list(dict.fromkeys([self.main, self._watched]))
        self._backlog: Backlog[None] = Backlog(MAX_BACKLOG_BYTES)
        self._watched.subscribe(self._backlog.put)
        self._on_frame = on_frame
        self._alive_at, self._decoding = time.monotonic(), False
        self._decoder = threading.Thread(target=self._decode, name="decode", daemon=True)

    @property
    def status(self) -> Status:
        if self.main.fault:
            return Status("offline", self.main.fault)
        if self._watched.fault:
            return Status("offline", f"on its detection stream, {self._watched.fault}")
        silent_s = time.monotonic() - self._alive_at
        if self._decoding and (silent_s <= MAX_SILENCE_S or self.source.kind == "file"):
            return Status("live")
        if self.has_been_live:
            return Status("offline", "it sends no pictures; check the camera")
        return Status("connecting") if silent_s <= FIRST_PICTURE_S else Status("offline", UNDECODABLE)

    @property
    def ended(self) -> bool:
        """Only a file that doesn't loop ever ends."""
        return self.main.thread.ident is not None and not self.main.thread.is_alive()

    @property
    def has_crashed(self) -> bool:
        return self._decoder.ident is not None and not self._decoder.is_alive()

    @property
    def reconnects(self) -> int:
        return sum(reader.reconnects for reader in self._readers)

    def footage_tick(self, frame: Frame) -> int:
        """Where a frame lies in the main stream: exactly if it is from there, else by the clock."""
        return frame.tick if self._watched is self.main else self.main.clock.tick(frame.time)

    def start(self) -> None:
        self._decoder.start()
        for reader in self._readers:
            reader.thread.start()

    def stop(self) -> None:
        for reader in self._readers:
            reader.stop()
        self._backlog.close()

    def join(self, deadline: float) -> None:
        for thread in (self._decoder, *(reader.thread for reader in self._readers)):
            thread.join(max(0, deadline - time.monotonic()))

    def _decode(self) -> None:
        decoder, indices = PacketDecoder(self.source.hardware_decoding), itertools.count()
        skipping, last_s = False, -math.inf
        for waited_s, packet in self._backlog:
            if packet is not None:
                skipping = waited_s > MAX_BACKLOG_S or (skipping and not packet.is_keyframe)
                if skipping:
                    # The camera is well; it is this machine that is behind.
                    self._alive_at, self.undecoded = time.monotonic(), self.undecoded + 1
                    continue
            with self.decoding.timing():
                images = decoder.decode(packet)
            for tick, image in images:
                time_s = self._watched.clock.seconds(tick)
                # The clock's estimate settles during a connection's first second; that must not turn time back.
                last_s = last_s + 0.001 if 0 <= last_s - time_s < MAX_CLOCK_DRIFT_S else time_s
                frame = Frame(self.source.name, next(indices), last_s, image, tick)
                if packet is not None:
                    self._alive_at, self._decoding, self.has_been_live = frame.decoded_at, True, True
                self._on_frame(self, frame)
            if packet is None and self._watched.fault:
                self._decoding = False
