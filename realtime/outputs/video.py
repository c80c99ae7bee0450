"""Write pictures to an H.264 file, each at its own time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.video.reformatter import VideoReformatter

from engines.errors import PalletwatchError
from engines.images import Rgb
from realtime.capture.packets import TICKS_PER_S, TIME_BASE

SUFFIXES = (".mp4", ".mkv", ".mov")
BT601 = 6


class VideoFile:
    """`size` must be even both ways. Times must not fall; the last picture lasts as long as the one before."""

    def __init__(self, path: Path, size: tuple[int, int], preset: str = "veryfast", quality: int = 23) -> None:
        self._path, self.size = path, size
        self._converter = VideoReformatter()
        self._last_tick, self._interval = -1, TICKS_PER_S // 25
        with self._reporting():
            self._container = av.open(f"file:{path.absolute()}", "w")
            self._stream = self._container.add_stream("libx264", options={"preset": preset, "crf": str(quality)})
            encoder = self._stream.codec_context
            encoder.width, encoder.height = size
            self._stream.time_base = encoder.time_base = TIME_BASE
            encoder.colorspace = BT601
            # Without reordering, decode times equal frame times, and uneven ones keep the file's length right.
            encoder.max_b_frames = 0

    def write(self, rgb: Rgb, time_s: float) -> None:
        frame = self._converter.reformat(av.VideoFrame.from_ndarray(rgb, "rgb24"), format="yuv420p", threads=1)
        tick = max(round(time_s * TICKS_PER_S), self._last_tick + TICKS_PER_S // 1000 if self._last_tick >= 0 else 0)
        if self._last_tick >= 0:
            self._interval = tick - self._last_tick
        frame.pts = self._last_tick = tick
        self._encode(frame)

    def close(self) -> None:
        with self._reporting(), self._container:
            self._encode(None)

    def _encode(self, frame: av.VideoFrame | None) -> None:
        with self._reporting():
            for packet in self._stream.encode(frame):
                packet.duration = self._interval
                self._container.mux(packet)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except av.FFmpegError as error:
            raise PalletwatchError(
                f"Cannot write {self._path}: {error.strerror}; check the folder and its free space."
            ) from error
