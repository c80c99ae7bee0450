"""A decoded frame, converted to RGB only at the sizes that are asked for."""

import threading
from dataclasses import dataclass, field
from time import monotonic
from typing import cast

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from engines.images import Image, Rgb
from realtime.capture.planes import shrunk_rgb


class _Scalers(threading.local):
    """Setting a scaler up costs more than using it, so each thread keeps those it last needed."""

    def __init__(self) -> None:
        self._kept: dict[object, VideoReformatter] = {}

    def get(self, key: object) -> VideoReformatter:
        if key not in self._kept and len(self._kept) >= 32:
            self._kept.clear()
        return self._kept.setdefault(key, VideoReformatter())


_scalers = _Scalers()


class VideoImage:
    def __init__(self, frame: av.VideoFrame, rotation: int = 0) -> None:
        self._frame = frame
        self._quarter_turns = round((rotation or frame.rotation) / 90) % 4
        # PyAV rewrites the source frame's colour tags while it converts.
        self._converting = threading.Lock()

    @property
    def size(self) -> tuple[int, int]:
        return self._turned(self._frame.width, self._frame.height)

    def rgb(self, size: tuple[int, int]) -> Rgb:
        frame, unturned = self._frame, self._turned(*size)
        with self._converting:
            if (rgb := shrunk_rgb(frame, unturned)) is None:
                scaler = _scalers.get((frame.width, frame.height, size))
                scaled = scaler.reformat(frame, *unturned, "rgb24", src_color_range=frame.color_range, threads=1)
                rgb = cast(Rgb, scaled.to_ndarray())
        return np.rot90(rgb, self._quarter_turns)

    def _turned(self, width: int, height: int) -> tuple[int, int]:
        return (height, width) if self._quarter_turns % 2 else (width, height)


@dataclass(frozen=True, slots=True)
class Frame:
    """`time` is seconds from a file's start, or Unix time for a live camera.

    `tick` is its place on a camera's `Timeline`, and `decoded_at` is on the monotonic clock.
    """

    source: str
    index: int
    time: float
    image: Image
    tick: int = 0
    decoded_at: float = field(default_factory=monotonic)
