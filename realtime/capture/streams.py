"""What an opened stream is: its format, and how its packets are timed."""

from typing import cast

import av
from av.bitstream import BitStreamFilterContext
from av.container import InputContainer

from realtime.capture.container import open_video
from realtime.capture.decoding import is_untimed
from realtime.capture.packets import TICKS_PER_S, StreamFormat
from realtime.capture.source import Source

ANNEX_B_CODECS = ("h264", "hevc")


class Stamper:
    """A `stored` stream would arrive as fast as it can be read, so its reader has to pace it."""

    def __init__(self, source: Source, stream: av.VideoStream) -> None:
        container, duration = stream.container.format.name, cast(InputContainer, stream.container).duration
        self.stored = source.kind == "file" or container == "hls" or (container != "rtsp" and (duration or 0) > 0)
        self._untimed = is_untimed(stream)
        # FFmpeg makes up 25 fps for an MJPEG camera, so its frames are timed by their arrival.
        self._by_arrival = not self.stored and (self._untimed or container == "mpjpeg")
        self._ticks_per_stamp = (stream.time_base or 0) * TICKS_PER_S

    def stamps(self, packet: "av.Packet[av.VideoStream]", arrived_s: float) -> tuple[int | None, int | None]:
        """When to show it and when to decode it, in ticks."""
        if self._by_arrival:
            return (round(arrived_s * TICKS_PER_S),) * 2
        return self._ticks(packet.pts), self._ticks(packet.dts)

    def _ticks(self, stamp: int | None) -> int | None:
        return None if stamp is None or self._untimed else round(stamp * self._ticks_per_stamp)


def annex_b_filter(format: StreamFormat, stream: av.VideoStream) -> BitStreamFilterContext:
    return BitStreamFilterContext(f"{format.codec}_mp4toannexb" if format.codec in ANNEX_B_CODECS else "null", stream)


def stream_format(source: Source, stream: av.VideoStream) -> StreamFormat:
    context, rotation = stream.codec_context, 0
    if source.kind == "file":
        # Only a decoded frame tells the rotation.
        with open_video(source) as (container, again):
            rotation = next((frame.rotation for frame in container.decode(again)), 0)
    annex_b = context.codec.name in ANNEX_B_CODECS
    extradata = context.extradata or b""
    order_unknown = context.has_b_frames and (is_untimed(stream) or stream.container.format.name == "avi")
    return StreamFormat(
        context.codec.name,
        copyable=annex_b and not rotation and not order_unknown,
        # The conversion to Annex B moves an MP4's parameter sets into the packets.
        extradata=b"" if annex_b and not extradata.startswith(b"\0\0") else extradata,
        size=(context.width, context.height),
        pixel_format=context.pix_fmt,
        bits_per_sample=context.bits_per_coded_sample,
        rotation=rotation,
    )
