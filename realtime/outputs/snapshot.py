"""Save one frame with its boxes, at its full size."""

import itertools
import re
from datetime import datetime
from pathlib import Path

import supervision as sv

from realtime.capture.frame import Frame
from realtime.outputs.annotation import annotate, jpeg


def save_snapshot(folder: Path, frame: Frame, detections: sv.Detections | None) -> Path:
    """The file is named after the camera and the time, and never replaces another."""
    picture = jpeg(annotate(frame.image, detections, frame.image.size), quality=95)
    camera = re.sub(r"\W+", "-", frame.source)[-50:].strip("-")
    folder.mkdir(parents=True, exist_ok=True)
    stem = f"{camera}_{datetime.now():%Y-%m-%d_%H-%M-%S}"
    path = next(each for n in itertools.count(1) if not (each := folder / f"{stem}_{n}.jpg").exists())
    with path.open("xb") as file:
        file.write(picture)
    return path
