"""A file's packets to timed pictures."""

import av

from realtime.capture.frame import VideoImage

FALLBACK_FPS = 25


def is_untimed(stream: av.VideoStream) -> bool:
    """Whether it is a raw stream, whose timestamps FFmpeg makes up."""
    return av.format.Flags.no_timestamps in av.format.Flags(stream.container.format.flags)


def frame_interval_s(stream: av.VideoStream) -> float:
    rate = (is_untimed(stream) and stream.codec_context.framerate) or stream.guessed_rate or stream.average_rate
    return 1 / float(rate or FALLBACK_FPS)


class Decoder:
    """Times start at 0 and always rise. A damaged packet is counted and passed over."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._stream = stream
        self._time_base = stream.time_base
        self._declared = is_untimed(stream)
        self._interval_s = frame_interval_s(stream)
        self._origin_s: float | None = None
        self._last_s = -self._interval_s
        self.damaged = 0

    def decode(self, packet: "av.Packet[av.VideoStream]") -> list[tuple[float, VideoImage]]:
        # A file's cut-off last packet fails while the decoder drains, and takes the good frames held there with it.
        # MPEG-TS also calls sound packets corrupt, wherever two recordings were joined.
        if packet.is_corrupt and self._stream.container.format.name != "mpegts":
            self.damaged += 1
            return []
        try:
            frames = self._stream.codec_context.decode(packet)
        except (av.FFmpegError, ValueError):
            self.damaged += 1
            return []
        return [(self._time_of(frame), VideoImage(frame)) for frame in frames]

    def _time_of(self, frame: av.VideoFrame) -> float:
        if frame.pts is None or not self._time_base or self._declared:
            self._last_s += self._interval_s
            return self._last_s
        stamp_s = float(frame.pts * self._time_base)
        # At the start, and where the stamps jump back (joined files, a camera's restart), carry on from here.
        if self._origin_s is None or stamp_s - self._origin_s <= self._last_s:
            self._origin_s = stamp_s - (self._last_s + self._interval_s)
        self._last_s = stamp_s - self._origin_s
        return self._last_s
