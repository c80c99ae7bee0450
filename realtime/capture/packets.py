"""A camera's own packets, detached from their connection so that any thread may keep them."""

import time
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import av

TICKS_PER_S = 90_000
TIME_BASE = Fraction(1, TICKS_PER_S)


@dataclass(frozen=True, slots=True)
class StreamFormat:
    """What a decoder needs to know. H.264 and H.265 are in Annex B form, with start codes.

    A stream is `copyable` if its packets can go into an MP4 file as they are and play upright and in order.
    """

    codec: str
    copyable: bool
    extradata: bytes = b""
    size: tuple[int, int] = (0, 0)
    pixel_format: str | None = None
    bits_per_sample: int = 0
    rotation: int = 0


@dataclass(frozen=True, slots=True)
class Packet:
    """`pts` and `dts` are ticks on the camera's `Timeline`."""

    format: StreamFormat
    data: bytes
    pts: int
    dts: int
    is_keyframe: bool
    received_unix_s: float = field(default_factory=time.time)

    def to_av(self, first_tick: int = 0) -> "av.Packet[Any]":
        # Allocated by FFmpeg, whose decoders read a little past the end.
        packet = av.Packet(len(self.data))
        packet.update(self.data)
        packet.pts, packet.dts, packet.time_base = self.pts - first_tick, self.dts - first_tick, TIME_BASE
        packet.is_keyframe = self.is_keyframe
        return packet
