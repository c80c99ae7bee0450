"""One stream's connection, on its own thread: it hands on every packet, and reconnects for ever."""

import threading
import time
from collections.abc import Callable, Iterator

import av
from av.container import InputContainer

from engines.errors import one_line
from realtime.capture.container import LOGIN_REFUSED, READ_TIMEOUT_S, TIMED_OUT, UNDECODABLE, SourceError, open_video
from realtime.capture.decoding import frame_interval_s
from realtime.capture.packets import TICKS_PER_S, Packet
from realtime.capture.source import Source
from realtime.capture.streams import Stamper, annex_b_filter, stream_format
from realtime.capture.timeline import Timeline, WallClock

FIRST_RETRY_S, LONGEST_RETRY_S = 0.5, 3.0
# Cameras lock an address out after a few refused logins. The last delay repeats.
LOGIN_RETRY_DELAYS_S = (30, 120, 600, 1800)
MAX_KEPT_BYTES = 16_000_000

# Called with each packet, and with None where the stream breaks off. It must not block.
Sink = Callable[[Packet | None], None]


class Reader:
    """`fault` says why the stream is down, until packets come again. A file plays at its own pace."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.clock = WallClock()
        self.fault, self.reconnects = "", 0
        self._timeline = Timeline()
        self._sinks: list[Sink] = []
        self._since_keyframe: list[Packet] = []
        self._kept_bytes = 0
        self._handing_on = threading.Lock()
        self._stopping = threading.Event()
        self.thread = threading.Thread(target=self._run, name="read", daemon=True)

    def subscribe(self, sink: Sink) -> None:
        """The sink first gets all since the last keyframe, so that it needn't wait for the next."""
        with self._handing_on:
            for packet in self._since_keyframe:
                sink(packet)
            self._sinks.append(sink)

    def unsubscribe(self, sink: Sink) -> None:
        with self._handing_on:
            self._sinks.remove(sink)

    def stop(self) -> None:
        self._stopping.set()

    def _run(self) -> None:
        retry_s = FIRST_RETRY_S
        refusal_count = 0
        while not self._stopping.is_set():
            received = False
            try:
                with open_video(self.source) as (container, stream):
                    for packet in self._packets(container, stream):
                        received, retry_s, self.fault = True, FIRST_RETRY_S, ""
                        self._hand_on(packet)
                if received and self.source.kind == "file":
                    if self.source.loops:
                        continue
                    self._stopping.set()
                fault = "the stream ended; check the camera and the network" if received else UNDECODABLE
            except SourceError as error:
                fault = error.reason
            except Exception as error:  # whatever it was, this thread must live to try again
                fault = one_line(error).replace(self.source.address, self.source.name)
            self._hand_on(None)
            if not self._stopping.is_set():
                self.fault, self.reconnects = fault, self.reconnects + 1
            if received:
                refusal_count = 0
            if fault == LOGIN_REFUSED:
                self._stopping.wait(LOGIN_RETRY_DELAYS_S[min(refusal_count, len(LOGIN_RETRY_DELAYS_S) - 1)])
                refusal_count += 1
            else:
                self._stopping.wait(retry_s)
            retry_s = min(2 * retry_s, LONGEST_RETRY_S)

    def _hand_on(self, packet: Packet | None) -> None:
        with self._handing_on:
            if packet is None or packet.is_keyframe or self._kept_bytes > MAX_KEPT_BYTES:
                self._since_keyframe, self._kept_bytes = [], 0
            if packet is not None and (packet.is_keyframe or self._since_keyframe):
                self._since_keyframe.append(packet)
                self._kept_bytes += len(packet.data)
            for sink in self._sinks:
                sink(packet)

    def _packets(self, container: InputContainer, stream: av.VideoStream) -> Iterator[Packet]:
        format, interval_s = stream_format(self.source, stream), frame_interval_s(stream)
        stamper, to_annex_b = Stamper(self.source, stream), annex_b_filter(format, stream)
        live, stored = self.source.kind != "file", stamper.stored
        self._timeline.restart(round(interval_s * TICKS_PER_S), bool(stream.codec_context.has_b_frames))
        self.clock.restart()

        previous_at, zero_at = time.monotonic(), None
        for raw in container.demux(stream):
            now = time.monotonic()
            stamps, waited = stamper.stamps(raw, now), None if stored else round((now - previous_at) * TICKS_PER_S)
            for each in to_annex_b.filter(raw) if raw.size else ():
                pts, dts = self._timeline.place(*stamps, waited)
                zero_at = now - dts / TICKS_PER_S if zero_at is None else zero_at
                if self._stopping.wait(zero_at + dts / TICKS_PER_S - now if stored else 0):
                    return
                if live:
                    self.clock.observe(dts, time.time())
                yield Packet(format, bytes(each), pts, dts, each.is_keyframe)
            # At a timeout FFmpeg first gives up the packet that it was holding, and would then wait all over again.
            if not stored and now - previous_at >= READ_TIMEOUT_S:
                self.fault = TIMED_OUT
                raise SourceError(self.source, TIMED_OUT)
            previous_at = now
        if stored:
            self._stopping.wait(min(interval_s, 1.0))
