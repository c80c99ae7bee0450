"""Write packets as an H.264 clip that any browser plays."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import av

from engines.images import Rgb
from realtime.capture.packet_decoder import PacketDecoder
from realtime.capture.packets import TICKS_PER_S, Packet
from realtime.outputs.annotation import fitted_size
from realtime.storage.encoder import Encoder
from realtime.storage.segment import add_copy_stream, mux, self_contained

# Encoding competes with detection, so what can't be copied is made small.
ENCODED_SIDE_PX, ENCODED_FPS = 960, 15

# Given a picture that it may write to, and the picture's tick.
Retouch = Callable[[Rgb, int], None]


def write_clip(path: Path, packets: Sequence[Packet], retouch: Retouch | None = None) -> None:
    """`packets` start at a keyframe. The camera's own H.264 is copied, unless it has to be retouched."""
    copyable = all(each.format.copyable and each.format.codec == "h264" for each in packets) and not retouch
    stream = iter(packets if copyable else _encoded(packets, retouch))
    if (first := next(stream, None)) is None:
        raise ValueError("its footage can't be decoded")
    first, partial = self_contained(first), path.with_suffix(".partial")
    try:
        with av.open(f"file:{partial.absolute()}", "w", "mp4", options={"movflags": "faststart"}) as container:
            video, last_dts = add_copy_stream(container, first), first.dts
            for packet in chain([first], stream):
                mux(container, video, packet, first.pts, last_dts)
                last_dts = packet.dts
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _encoded(packets: Iterable[Packet], retouch: Retouch | None) -> Iterator[Packet]:
    decoder, encoder, size, due = PacketDecoder(), Encoder(), None, 0.0
    for packet in chain(packets, [None]):
        for tick, image in decoder.decode(packet):
            if tick >= due:
                due, size = tick + 0.9 * TICKS_PER_S / ENCODED_FPS, size or fitted_size(image.size, ENCODED_SIDE_PX)
                rgb = image.rgb(size).copy()
                if retouch:
                    retouch(rgb, tick)
                yield from encoder.encode(rgb, tick)
