"""Decode a camera's packets, on a graphics card where one will have them."""

import logging
from typing import cast

import av
from av.codec.hwaccel import HWAccel, hwdevices_available

from realtime.capture.container import MAX_CODED_PIXELS
from realtime.capture.frame import VideoImage
from realtime.capture.packets import Packet, StreamFormat

log = logging.getLogger(__name__)

HARDWARE = ("cuda", "vaapi", "d3d11va", "videotoolbox")
# Threads across frames hold a few frames back, so only streams that need them get them.
ONE_THREAD_PIXELS = 2560 * 1440


class PacketDecoder:
    """Gives (tick, image) pairs with rising ticks. A damaged packet is passed over."""

    def __init__(self, try_hardware: bool = False) -> None:
        self._devices = [each for each in HARDWARE if try_hardware and each in hwdevices_available()]
        self._format: StreamFormat | None = None
        self._context: av.VideoCodecContext | None = None
        self._last_tick = -1

    def decode(self, packet: Packet | None) -> list[tuple[int, VideoImage]]:
        """None ends the stream, and gives the frames that were held back."""
        images = []
        if self._context is not None and (packet is None or packet.format != self._format):
            images += self._decode(self._context, None)
            self._context = None
        if packet is not None and (self._context is not None or packet.is_keyframe):
            self._format = packet.format
            self._context = self._context or self._open(packet.format)
            images += self._decode(self._context, packet)
        return images

    def _open(self, format: StreamFormat) -> av.VideoCodecContext:
        context = None
        while context is None and self._devices:
            try:
                context = av.CodecContext.create(
                    format.codec, "r", HWAccel(self._devices[0], allow_software_fallback=False)
                )
            except (av.FFmpegError, RuntimeError):
                del self._devices[0]
        video = cast(av.VideoCodecContext, context or av.CodecContext.create(format.codec, "r"))
        video.extradata, (video.width, video.height) = format.extradata or None, format.size
        video.bits_per_coded_sample = format.bits_per_sample
        if format.pixel_format:
            video.pix_fmt = format.pixel_format
        video.options = {"max_pixels": str(MAX_CODED_PIXELS)}
        video.thread_type = "AUTO"
        video.thread_count = int(bool(context) or format.size[0] * format.size[1] <= ONE_THREAD_PIXELS)
        return video

    def _decode(self, context: av.VideoCodecContext, packet: Packet | None) -> list[tuple[int, VideoImage]]:
        try:
            frames = context.decode(packet.to_av() if packet else None)
        except (av.FFmpegError, ValueError):
            if self._devices and packet is not None and packet.is_keyframe:
                log.info("Decoding on %s failed; decoding on the CPU instead.", self._devices[0])
                self._devices, self._context = [], None
                return self.decode(packet)
            return []
        images = []
        for frame in frames:
            self._last_tick = max(self._last_tick + 1, frame.pts or 0)
            images.append((self._last_tick, VideoImage(frame, self._format.rotation if self._format else 0)))
        return images
