"""How fast each engine is on this machine, and how many cameras that carries."""

import itertools
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from engines.backends.protocol import Backend
from engines.detector import Detector
from engines.spec import ModelSpec
from realtime.capture.files import read_frames
from realtime.capture.frame import Frame
from realtime.pipeline.files import tracked_frames

KEPT_FRAMES = 30
# The rest is for recording, the web page and busy moments.
USABLE_SHARE = 0.8

Item = TypeVar("Item")


@dataclass(frozen=True, slots=True)
class Footage:
    """`decoding_s` is the processor time that a second of it takes to decode."""

    frames: list[Frame]
    fps: float
    decoding_s: float


@dataclass(frozen=True, slots=True)
class Speed:
    engine: str
    precision: str
    fps: float
    latency_ms: float
    latency_p95_ms: float
    cameras: int


def sample(video: Path, seconds: float = 5) -> Footage:
    frames, count, last_s, started = [], 0, 0.0, time.process_time()
    with closing(read_frames(video)) as decoded:
        for count, frame in enumerate(itertools.takewhile(lambda each: each.time <= seconds, decoded)):
            frames += [frame] * (count < KEPT_FRAMES)
            last_s = frame.time
    return Footage(frames, count / (last_s or 1), (time.process_time() - started) / (last_s or 1))


def measure(spec: ModelSpec, backend: Backend, footage: Footage, seconds: float, camera_fps: float) -> Speed:
    """Latency is one frame alone, from decoded to boxes. The rate is with the engine kept busy, tracking included."""
    detector = Detector(spec, backend)

    def latency_ms(frame: Frame) -> float:
        started = time.perf_counter()
        detector.detect([frame.image])
        return 1000 * (time.perf_counter() - started)

    def played(for_s: float) -> Iterator[Frame]:
        for index, frame in enumerate(_for(for_s, itertools.cycle(footage.frames))):
            yield Frame(frame.source, index, index / 30, frame.image)

    def count(frames: Callable[[], Iterable[object]]) -> tuple[int, float, float]:
        wall, processor = time.perf_counter(), time.process_time()
        return sum(1 for _ in frames()), time.perf_counter() - wall, time.process_time() - processor

    count(lambda: tracked_frames(detector, played(seconds / 10)))
    latencies = [latency_ms(frame) for frame in played(seconds / 3)]
    frames, wall_s, processor_s = count(lambda: tracked_frames(detector, played(seconds * 2 / 3)))
    # Every frame of a camera is decoded, whether or not it is analysed.
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    by_processor = cores / (footage.decoding_s + camera_fps * processor_s / frames)
    cameras = int(USABLE_SHARE * min(by_processor, frames / wall_s / camera_fps))
    median, p95 = np.percentile(latencies, [50, 95]).round(1).tolist()
    return Speed(backend.name, backend.precision, round(frames / wall_s, 1), median, p95, cameras)


def _for(seconds: float, items: Iterator[Item]) -> Iterator[Item]:
    """At least three."""
    deadline = time.perf_counter() + seconds
    yield from itertools.islice(items, 3)
    yield from itertools.takewhile(lambda _: time.perf_counter() < deadline, items)
