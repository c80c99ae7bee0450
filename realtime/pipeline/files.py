"""Every frame of files through the detector and the tracker."""

from collections.abc import Generator, Iterable
from contextlib import closing
from pathlib import Path
from typing import cast

import numpy as np
import supervision as sv

from engines.detector import Detector
from realtime.analytics.tracker import Tracker
from realtime.capture.files import is_image
from realtime.capture.frame import Frame
from realtime.pipeline.tracking import WEAK_SHARE


def tracked_frames(detector: Detector, frames: Iterable[Frame]) -> Generator[tuple[Frame, sv.Detections], None, None]:
    """Track ids start from 1 in each video. A photo has none."""
    thresholds, lenient = detector.thresholds, Detector(detector.spec, detector.backend)
    lenient.thresholds = WEAK_SHARE * thresholds
    with closing(lenient.detect_all(frames, lambda frame: frame.image)) as results:
        for frame, found in results:
            if frame.index == 0:
                tracker = None if is_image(Path(frame.source)) else Tracker()
            class_id = np.asarray(found.class_id)
            strong = found.confidence >= thresholds[class_id]
            if tracker:
                found.tracker_id = tracker.update(
                    frame.time, frame.image.size, found.xyxy.astype(float), class_id, strong
                )
            yield frame, cast(sv.Detections, found[strong])
