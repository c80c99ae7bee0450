"""One video of every analysed frame with its boxes."""

from pathlib import Path

import numpy as np
import supervision as sv

from realtime.capture.frame import Frame
from realtime.outputs.annotation import annotate
from realtime.outputs.video import VideoFile

STILL_S = 0.5


class AnnotatedVideoWriter:
    """The first frame sets the size, and others are fitted into it. Inputs follow one another in time."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: VideoFile | None = None
        self._start_s = self._last_s = self._interval_s = 0.0

    def write(self, frame: Frame, detections: sv.Detections) -> None:
        width, height = frame.image.size
        if self._file is None:
            self._file = VideoFile(self._path, (width + width % 2, height + height % 2))
        if frame.index == 0:
            self._start_s, self._interval_s = self._last_s + self._interval_s, STILL_S
        else:
            self._interval_s = self._start_s + frame.time - self._last_s
        self._last_s = self._start_s + frame.time

        full_width, full_height = self._file.size
        scale = min(full_width / width, full_height / height)
        width, height = max(1, round(width * scale)), max(1, round(height * scale))
        rgb = annotate(frame.image, detections, (width, height))
        if (width, height) != self._file.size:
            left, top = (full_width - width) // 2, (full_height - height) // 2
            rgb = np.pad(rgb, ((top, full_height - height - top), (left, full_width - width - left), (0, 0)))
        self._file.write(rgb, self._last_s)

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
