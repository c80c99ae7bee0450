"""Evenly spaced frames from videos and cameras, for `frames`."""

import hashlib
import itertools
import logging
import math
import queue
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from engines.errors import SettingsError
from engines.images import Image, media_in
from realtime.capture.camera import Camera
from realtime.capture.container import SourceError
from realtime.capture.files import VIDEO_SUFFIXES, read_frames
from realtime.capture.frame import Frame
from realtime.capture.source import Source, file_source, folder_name, parse_source

log = logging.getLogger(__name__)

# Containers round their timestamps, to a millisecond at worst.
STAMP_ERROR_S = 0.001
WAITING_FRAMES = 8


def sources_in(texts: Sequence[str]) -> list[Source]:
    sources = []
    for text in texts:
        if not Path(text).is_dir():
            sources.append(parse_source(text))
        elif videos := media_in(Path(text), VIDEO_SUFFIXES):
            sources += map(file_source, videos)
        else:
            raise SettingsError(f"{text} holds no videos; give a folder that does.")
    if len(sources) > 1 and any(source.kind != "file" for source in sources):
        raise SettingsError("A camera never ends, so it must be the only SOURCE; run `frames` once for each.")
    return sources


def series_name(source: Source) -> str:
    """Starts each picture's name. It tells apart two videos with one name, and is the same in a second run."""
    if source.kind != "file":
        return f"{folder_name(source)}-{datetime.now():%Y%m%d-%H%M%S}"
    path = Path(source.name)
    with path.open("rb") as file:
        digest = hashlib.sha256(f"{path.stat().st_size}".encode() + file.read(1_000_000))
    return f"{folder_name(source)}-{digest.hexdigest()[:6]}"


def frames_of(source: Source, duration_s: float, should_stop: Callable[[], bool]) -> Generator[Frame, None, None]:
    if source.kind == "file":
        frames = read_frames(Path(source.name))
        yield from itertools.takewhile(lambda frame: frame.time < duration_s and not should_stop(), frames)
    else:
        deadline = time.monotonic() + duration_s
        yield from _live_frames(source, lambda: should_stop() or time.monotonic() >= deadline)


def spaced(frames: Iterable[Frame], every_s: float, every_frames: int | None) -> Iterator[tuple[float, Image]]:
    """The first frame of each interval, with its seconds from the very first."""
    start_s, last = None, -1
    for frame in frames:
        start_s = frame.time if start_s is None else start_s
        time_s = frame.time - start_s
        interval = frame.index // every_frames if every_frames else math.floor((time_s + STAMP_ERROR_S) / every_s)
        if interval != last:
            last = interval
            yield time_s, frame.image


def _live_frames(source: Source, should_stop: Callable[[], bool]) -> Iterator[Frame]:
    """A camera that never answers is an error. One that drops out later is waited for."""
    waiting: queue.Queue[Frame] = queue.Queue(WAITING_FRAMES)

    def offer(_: Camera, frame: Frame) -> None:
        with suppress(queue.Full):
            waiting.put_nowait(frame)

    camera, state = Camera(source, offer), "connecting"
    camera.start()
    try:
        while not should_stop():
            with suppress(queue.Empty):
                yield waiting.get(timeout=0.2)
            status = camera.status
            if status.state == "offline" and not camera.has_been_live:
                break
            if status.state != state:
                state = status.state
                log.info("%s is %s: %s.", source.name, state, status.reason or "Ctrl-C stops")
        if not camera.has_been_live:
            raise SourceError(source, camera.status.reason or "it gave no picture; check the camera and the network")
    finally:
        camera.stop()
        camera.join(time.monotonic() + 1)
