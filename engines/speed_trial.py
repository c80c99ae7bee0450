"""Whether a model's INT8 graph is worth taking on this processor. Without the right instructions, it is slower."""

import hashlib
import platform
import time
from collections.abc import Callable
from contextlib import suppress

import cv2

from engines.agreement import agree, probe_frames
from engines.backends.protocol import Backend
from engines.cache import cache_folder
from engines.model_folder import ModelFolder, graph_name

ROUNDS, BUDGET_S = 12, 2.0
LEAST_GAIN = 1.1


def better_backend(model: ModelFolder, engine: str, start: Callable[[str], Backend]) -> Backend:
    """Started in `int8` or `fp32`, by a trial whose verdict is kept for this graph, engine and processor."""
    key = repr((model.sha256[graph_name(engine, "int8")], engine, platform.machine(), cv2.getCPUFeaturesLine()))
    verdict, known = cache_folder() / "int8" / hashlib.sha256(key.encode()).hexdigest()[:24], ""
    with suppress(OSError):
        known = verdict.read_text(errors="replace")
    if known in ("int8", "fp32"):
        return start(known)
    small, full = start("int8"), start("fp32")
    frame = probe_frames(model.spec.canvases[0])[:1]
    agreed = agree(small.infer(frame), full.infer(frame), "int8")
    faster = agreed and speed_ratio(lambda: small.infer(frame), lambda: full.infer(frame)) >= LEAST_GAIN
    chosen, other = (small, full) if faster else (full, small)
    other.close()
    with suppress(OSError):  # without a cache, the trial is run at each start
        verdict.parent.mkdir(parents=True, exist_ok=True)
        verdict.write_text(chosen.precision)
    return chosen


def speed_ratio(first: Callable[[], object], second: Callable[[], object]) -> float:
    """How many times as fast the first is. They take turns, and best times count, to discount other load."""
    times_s: tuple[list[float], list[float]] = ([], [])
    while len(times_s[0]) < ROUNDS and sum(map(sum, times_s)) < BUDGET_S:
        for own, call in zip(times_s, (first, second), strict=True):
            started = time.perf_counter()
            call()
            own.append(time.perf_counter() - started)
    return min(times_s[1]) / min(times_s[0])
