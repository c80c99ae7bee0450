"""From a detector's candidates to a frame's result, by way of the tracker and rules."""

from typing import cast

import numpy as np
import supervision as sv
from numpy.typing import NDArray

from realtime.analytics.analyser import Analyser
from realtime.capture.frame import Frame
from realtime.pipeline.feed import Result

# Boxes down to this share of their threshold are not reported, but can keep a track going.
WEAK_SHARE = 0.65


def analyse(
    analyser: Analyser, frame: Frame, time_s: float, candidates: sv.Detections, thresholds: NDArray[np.float32]
) -> Result:
    class_id = np.asarray(candidates.class_id)
    confidence, least = np.asarray(candidates.confidence), thresholds[class_id]
    strong, usable = confidence >= least, confidence >= WEAK_SHARE * least
    analysis = analyser.update(time_s, frame.image.size, candidates.xyxy.astype(float), class_id, strong, usable)
    candidates.tracker_id = analysis.track_ids
    if analysis.masked.any():
        candidates, strong = cast(sv.Detections, candidates[~analysis.masked]), strong[~analysis.masked]
    return Result(frame, candidates if strong.all() else cast(sv.Detections, candidates[strong]), candidates, analysis)
