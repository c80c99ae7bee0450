"""One fragmented MP4 file and the detections beside it. It plays whenever the process dies."""

import io
import re
import time
from dataclasses import replace
from pathlib import Path

import av
from av.container import OutputContainer

from engines.errors import PalletwatchError
from realtime.capture.packets import TICKS_PER_S, TIME_BASE, Packet
from realtime.storage.appending import append_whole

MUXING = {"movflags": "empty_moov+default_base_moof+skip_trailer", "frag_duration": "500000", "flush_packets": "1"}
# A spinning disk manages about a hundred syncs a second, for all cameras together.
SYNC_EVERY_S = 2.0
# A sequence parameter set, which holds the picture's size.
PARAMETER_SET = {
    "h264": re.compile(rb"\x00\x00\x01([\x27\x47\x67].*?)\x00{2,}\x01", re.DOTALL),
    "hevc": re.compile(rb"\x00\x00\x01(\x42\x01.*?)\x00{2,}\x01", re.DOTALL),
}


def parameters_of(keyframe: Packet) -> bytes | None:
    match = PARAMETER_SET[keyframe.format.codec].search(keyframe.data)
    return match and match[1]


def self_contained(keyframe: Packet) -> Packet:
    """Many cameras tell their parameter sets only when they are connected to."""
    return keyframe if parameters_of(keyframe) else replace(keyframe, data=keyframe.format.extradata + keyframe.data)


def add_copy_stream(container: OutputContainer, keyframe: Packet) -> av.VideoStream:
    """Probing the keyframe gives the size and the parameter sets as they are now, not as they were announced."""
    with av.open(io.BytesIO(keyframe.data), "r", keyframe.format.codec) as probe:
        if not probe.streams.video[0].codec_context.width:
            raise PalletwatchError("its keyframes can't be decoded; check the camera's codec settings")
        stream = container.add_stream_from_template(probe.streams.video[0], opaque=True)
    stream.time_base = TIME_BASE
    if keyframe.format.codec == "hevc":
        # Apple's players and browsers refuse the default tag.
        stream.codec_context.codec_tag = "hvc1"
    return stream


def mux(container: OutputContainer, stream: av.VideoStream, packet: Packet, first_tick: int, last_dts: int) -> int:
    """Returns the ticks that the packet is taken to last: as many as the one before."""
    muxable, duration = packet.to_av(first_tick), (packet.dts - last_dts) or TICKS_PER_S // 25
    muxable.stream, muxable.duration = stream, duration
    container.mux(muxable)
    return duration


class _Muxed:
    """Collects the muxer's output. It can't seek, so the muxer never goes back over what is on the disk."""

    def __init__(self) -> None:
        self.data = bytearray()

    def write(self, data: bytes) -> None:
        self.data += data


class Segment:
    """The file gets its name once it holds a whole fragment, and a line is written once its frame is in the file."""

    def __init__(self, path: Path, keyframe: Packet) -> None:
        self.path, self.format, self.parameters = path, keyframe.format, parameters_of(keyframe)
        self.first_tick, self.first_pts, self.end_tick = keyframe.dts, keyframe.pts, keyframe.pts + 1
        self.on_disk = self._closed = False
        self._synced_at = time.monotonic()
        self._saved_tick = self._last_dts = keyframe.dts
        self._lines: list[tuple[int, str]] = []
        self._muxed = _Muxed()
        self._container = av.open(self._muxed, "w", "mp4", options=MUXING)
        self._stream = add_copy_stream(self._container, keyframe)

    def write(self, packet: Packet) -> None:
        duration = mux(self._container, self._stream, packet, self.first_tick, self._last_dts)
        self._last_dts, self.end_tick = packet.dts, max(self.end_tick, packet.pts + duration)
        self._save(packet.dts)

    def add_line(self, tick: int, line: str) -> None:
        self._lines.append((tick, line))
        if self._closed:
            self._save_lines()

    def close(self) -> None:
        self._closed = True
        self._container.close()
        self._save(self.end_tick)

    def abandon(self) -> None:
        self._container.close()

    def _save(self, up_to_tick: int) -> None:
        if b"mdat" not in self._muxed.data:
            return
        data, self._muxed.data = bytes(self._muxed.data), bytearray()
        if self.on_disk:
            sync = self._closed or time.monotonic() - self._synced_at >= SYNC_EVERY_S
            append_whole(self.path, data, sync=sync)
            self._synced_at = time.monotonic() if sync else self._synced_at
        else:
            append_whole(self.path.with_suffix(".partial"), data, new=True, sync=True)
            self.path.with_suffix(".partial").rename(self.path)
            self.on_disk = True
        self._saved_tick = up_to_tick
        self._save_lines()

    def _save_lines(self) -> None:
        due = "".join(line for tick, line in self._lines if tick < self._saved_tick)
        self._lines = [(tick, line) for tick, line in self._lines if tick >= self._saved_tick]
        if due:
            jsonl = self.path.with_suffix(".jsonl")
            append_whole(jsonl, due.encode(), new=not jsonl.exists())
