"""Read a recorded segment back, with the boxes that were stored beside it."""

import bisect
import json
from collections.abc import Generator
from pathlib import Path
from typing import Any

import numpy as np
import supervision as sv

from realtime.capture.container import open_video
from realtime.capture.frame import Frame, VideoImage
from realtime.capture.source import file_source
from realtime.pipeline.feed import Result
from realtime.storage.layout import SEGMENT_NAME, recorded_classes, segments_in

# Not every frame is analysed. The others show the last boxes for this long, instead of flickering.
HOLD_S = 0.5
ROUNDING_S = 1e-4


def recording_at(path: Path) -> list[Path]:
    """The segments of a camera's folder, or of the one that this segment is in. Empty if it is no recording."""
    if path.is_dir():
        return segments_in(path)
    is_segment = path.suffix == ".mp4" and SEGMENT_NAME.fullmatch(path.name) and path.is_file()
    return segments_in(path.parent) if is_segment else []


def classes_of(segment: Path) -> list[str]:
    """A segment that was copied out of its folder has only its own lines to go by."""
    found = (box["class"] for line in _stored_lines(segment) for box in line["detections"])
    return recorded_classes(segment.parent) or sorted(set(found))


def duration_s(segment: Path) -> float:
    with open_video(file_source(segment)) as (container, _):
        return (container.duration or 0) / 1e6


def play(segment: Path, classes: list[str], start_s: float = 0) -> Generator[Result, None, None]:
    """From the first frame at or after `start_s`, or the last one. A frame's `time` is its `pts` in the segment."""
    lines = _stored_lines(segment)
    times = [line["pts"] for line in lines]

    def result(index: int, time_s: float, image: VideoImage) -> Result:
        frame = Frame(segment.parent.name, index, time_s, image)
        latest = bisect.bisect_right(times, time_s + ROUNDING_S) - 1
        found = (
            _detections(lines[latest], image.size, classes)
            if latest >= 0 and time_s - times[latest] <= HOLD_S
            else None
        )
        return Result(frame, found, found)

    with open_video(file_source(segment)) as (container, stream):
        if start_s > 0 and stream.time_base:
            container.seek(int(start_s / stream.time_base), stream=stream)
        passed = None
        for index, decoded in enumerate(container.decode(stream)):
            time_s = decoded.time or 0.0
            passed = (index, time_s, VideoImage(decoded))
            if time_s >= start_s - ROUNDING_S:
                yield result(*passed)
                passed = None
        if passed:
            yield result(*passed)


def _stored_lines(segment: Path) -> list[dict[str, Any]]:
    jsonl, lines = segment.with_suffix(".jsonl"), []
    for text in jsonl.read_bytes().splitlines() if jsonl.exists() else ():
        try:
            lines.append(json.loads(text))
        except ValueError:
            continue  # a power cut can leave half a line
    return sorted(lines, key=lambda line: line["pts"])


def _detections(line: dict[str, Any], size: tuple[int, int], classes: list[str]) -> sv.Detections:
    """Boxes that were found in a smaller stream are scaled to the recorded one."""
    boxes = [box for box in line["detections"] if box["class"] in classes]
    scale = np.array(size * 2) / np.array([line["width"], line["height"]] * 2)
    return sv.Detections(
        (np.array([box["xyxy"] for box in boxes]).reshape(-1, 4) * scale).astype(np.float32),
        confidence=np.array([box["confidence"] for box in boxes], np.float32),
        class_id=np.array([classes.index(box["class"]) for box in boxes], int),
        data={"class_name": np.array([box["class"] for box in boxes], str)},
    )
