"""Detections as JSON Lines: one line for each analysed frame."""

import json
import sys
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import supervision as sv
from numpy.typing import NDArray

from realtime.analytics.tracker import NO_TRACK
from realtime.capture.frame import Frame

STANDARD_OUTPUT = Path("-")


def json_ids(track_ids: NDArray[np.integer[Any]]) -> list[int | None]:
    return [None if each == NO_TRACK else each for each in track_ids.tolist()]


def frame_record(frame: Frame, detections: sv.Detections) -> dict[str, Any]:
    track_ids = [None] * len(detections) if detections.tracker_id is None else json_ids(detections.tracker_id)
    columns = (
        np.asarray(detections.data["class_name"]).tolist(),
        np.asarray(detections.confidence, float).round(4).tolist(),
        detections.xyxy.astype(float).round(1).tolist(),
        track_ids,
    )
    width, height = frame.image.size
    return {
        "source": frame.source,
        "frame": frame.index,
        "time": round(frame.time, 6),
        "width": width,
        "height": height,
        "detections": [
            dict(zip(("class", "confidence", "xyxy", "track_id"), row, strict=True))
            for row in zip(*columns, strict=True)
        ],
    }


def json_line(record: dict[str, Any]) -> str:
    return json.dumps(record) + "\n"


class JsonLinesWriter:
    """Opens its file with the first frame, so that a run which reads nothing destroys nothing."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: TextIO | None = None

    def write(self, frame: Frame, detections: sv.Detections) -> None:
        if self._file is None:
            self._file = sys.stdout if self._path == STANDARD_OUTPUT else self._path.open("w", encoding="utf-8")
        self._file.write(json_line(frame_record(frame, detections)))

    def close(self) -> None:
        if self._file is not None and self._file is not sys.stdout:
            self._file.close()
