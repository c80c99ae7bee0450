"""One camera's recording, on threads of its own, so that a slow disk holds up nothing else."""

import contextlib
import queue
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from realtime.capture.backlog import Backlog
from realtime.capture.camera import Camera
from realtime.capture.packet_decoder import PacketDecoder
from realtime.capture.packets import Packet
from realtime.config.site import StorageSettings
from realtime.outputs.annotation import annotate, fitted_size
from realtime.outputs.jsonl import frame_record, json_line
from realtime.pipeline.feed import Result
from realtime.storage.encoder import Encoder
from realtime.storage.layout import ANNOTATED, SegmentNames, Store
from realtime.storage.track import Track

MAX_BACKLOG_BYTES = 64_000_000
BEHIND_SHOWN_S = 10
ANNOTATED_SIDE_PX = 1280
# The annotated copy ends its segment when no frame has come for this long.
ANNOTATED_PAUSE_S = 2.0


@dataclass(frozen=True, slots=True)
class Line:
    tick: int
    record: dict[str, Any]

    def placed(self, segment: str, pts: float) -> str:
        return json_line({**self.record, "segment": segment, "pts": round(pts, 6)})


class Recorder:
    """Records from when it is made until it is closed."""

    def __init__(
        self, camera: Camera, folder: str, store: Store, settings: StorageSettings, classes: Sequence[str]
    ) -> None:
        self._camera = camera
        self._backlog: Backlog[Line] = Backlog(MAX_BACKLOG_BYTES)
        self._track = Track(SegmentNames(store, folder, classes), settings.segment_s)
        self._annotated = Track(SegmentNames(store, f"{folder}/{ANNOTATED}", classes), settings.segment_s)
        self._to_annotate: queue.Queue[Result | None] = queue.Queue(2)
        self._closing = False
        self._dropped, self._behind_until = 0, 0.0
        self._threads = [threading.Thread(target=self._record, name="record", daemon=True)]
        if settings.annotated:
            self._threads.append(threading.Thread(target=self._annotate, name="annotate", daemon=True))
        for thread in self._threads:
            thread.start()
        camera.main.subscribe(self._backlog.put)

    @property
    def fault(self) -> str:
        if self._backlog.dropped != self._dropped:
            self._dropped, self._behind_until = self._backlog.dropped, time.monotonic() + BEHIND_SHOWN_S
        if time.monotonic() < self._behind_until:
            return "the disk or the encoder can't keep up, and footage is being lost; use a faster disk or H.264"
        if not self._closing and not all(thread.is_alive() for thread in self._threads):
            return "the recorder has crashed; start it again"
        return self._track.fault or self._annotated.fault

    def add(self, result: Result) -> None:
        if result.detections is not None:
            self._backlog.put(
                Line(self._camera.footage_tick(result.frame), frame_record(result.frame, result.detections))
            )
            if len(self._threads) > 1:
                self._offer_for_annotation(result)

    def stop(self) -> None:
        """All that has been received is still written."""
        self._closing = True
        self._camera.main.unsubscribe(self._backlog.put)
        self._backlog.close()
        self._offer_for_annotation(None)

    def join(self) -> None:
        for thread in self._threads:
            thread.join()

    def _offer_for_annotation(self, result: Result | None) -> None:
        with contextlib.suppress(queue.Full):
            self._to_annotate.put_nowait(result)

    def _record(self) -> None:
        decoder, encoder = PacketDecoder(), Encoder()

        def write(packet: Packet | None) -> None:
            copied = packet is not None and packet.format.copyable
            for tick, image in decoder.decode(None if copied else packet):
                for encoded in encoder.encode(image.rgb(image.size), tick):
                    self._track.write(encoded)
            if copied or packet is None:
                self._track.write(packet)
                encoder.restart()

        for _, item in self._backlog:
            if isinstance(item, Line):
                self._track.add_line(item.tick, item.placed)
            else:
                write(item)
        write(None)

    def _annotate(self) -> None:
        encoder = Encoder()
        while not (self._closing and self._to_annotate.empty()):
            result = None
            with contextlib.suppress(queue.Empty):
                result = self._to_annotate.get(timeout=ANNOTATED_PAUSE_S)
            if result is None or result.detections is None:
                self._annotated.write(None)
                encoder.restart()
                continue
            image = result.frame.image
            rgb = annotate(image, result.detections, fitted_size(image.size, ANNOTATED_SIDE_PX))
            for packet in encoder.encode(rgb, result.frame.tick):
                self._annotated.write(packet)
        self._annotated.write(None)
