"""H.264 packets from pictures, for what can't be recorded as it comes."""

from fractions import Fraction

import av
from av.video.reformatter import VideoReformatter

from engines.images import Rgb
from realtime.capture.packets import TICKS_PER_S, TIME_BASE, Packet, StreamFormat
from realtime.outputs.video import BT601

FORMAT = StreamFormat("h264", copyable=True)
KEYFRAME_EVERY = 2 * TICKS_PER_S


class Encoder:
    """Holds no frame back, so a kill loses none here. Ticks must rise. A new size starts a new stream."""

    def __init__(self) -> None:
        self._context: av.VideoCodecContext | None = None
        self._converter = VideoReformatter()
        self._keyframe_tick = 0

    def restart(self) -> None:
        self._context = None

    def encode(self, rgb: Rgb, tick: int) -> list[Packet]:
        height, width = (max(2, side - side % 2) for side in rgb.shape[:2])
        context = self._context
        if context is None or (context.width, context.height) != (width, height):
            context = self._context = av.CodecContext.create("libx264", "w")
            context.width, context.height, context.pix_fmt, context.colorspace = width, height, "yuv420p", BT601
            context.time_base, context.framerate, context.thread_count = TIME_BASE, Fraction(25), 1
            context.options = {"preset": "superfast", "tune": "zerolatency", "crf": "24", "forced-idr": "1"}
        frame = self._converter.reformat(av.VideoFrame.from_ndarray(rgb, "rgb24"), width, height, "yuv420p", threads=1)
        frame.pts = tick
        if tick - self._keyframe_tick >= KEYFRAME_EVERY:
            frame.pict_type, self._keyframe_tick = av.video.frame.PictureType.I, tick
        return [Packet(FORMAT, bytes(packet), tick, tick, packet.is_keyframe) for packet in context.encode(frame)]
