"""Where `detect` spends processor time, with all its stages running side by side as they do."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any
from unittest.mock import patch

import cv2

import engines.detector
from engines.letterbox import Placement
from engines.model_folder import open_model
from engines.selection import open_backend
from realtime.analytics.tracker import Tracker
from realtime.capture.files import read_frames
from realtime.outputs.jsonl import JsonLinesWriter
from realtime.pipeline.files import tracked_frames

STAGES = {
    "scale": (Placement, "paint"),
    "NMS": (engines.detector, "select_boxes"),
    "track": (Tracker, "update"),
    "write": (JsonLinesWriter, "write"),
}


def stages_ms(clip: Path, model: str, precision: str) -> dict[str, float]:
    """For each frame. Decoding and the network have threads of their own: one is timed alone, the other is the rest."""
    spent_s: dict[str, float] = dict.fromkeys(STAGES, 0.0)

    def timed(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            started = time.thread_time()
            result = function(*arguments)
            spent_s[name] += time.thread_time() - started
            return result

        return call

    cv2.setNumThreads(1)
    started = time.process_time()
    frames = sum(1 for _ in read_frames(clip))
    spent_s["decode"] = time.process_time() - started
    folder = open_model(model)
    with ExitStack() as stack:
        backend = stack.enter_context(closing(open_backend(folder, "auto", precision)))
        writer = stack.enter_context(closing(JsonLinesWriter(clip.with_suffix(".jsonl"))))
        for name, (owner, attribute) in STAGES.items():
            stack.enter_context(patch.object(owner, attribute, timed(name, getattr(owner, attribute))))
        started = time.process_time()
        for result in tracked_frames(engines.detector.Detector(folder.spec, backend), read_frames(clip)):
            writer.write(*result)
        spent_s["network and the rest"] = time.process_time() - started - sum(spent_s.values())
    return {name: 1000 * seconds / frames for name, seconds in spent_s.items()}
