"""Which boxes the operator has chosen to see."""

from dataclasses import dataclass, field
from typing import cast

import numpy as np
import supervision as sv
from numpy.typing import NDArray

# The detector keeps boxes down to here, so that the slider also works on a paused picture.
LOWEST_CONFIDENCE = 0.1


@dataclass(slots=True)
class Selection:
    """`min_confidence` replaces the model's per-class `thresholds` unless it is None."""

    thresholds: NDArray[np.float32]
    min_confidence: float | None = None
    hidden: set[int] = field(default_factory=set)

    @property
    def typical(self) -> float:
        return float(self.thresholds.sum()) / max(1, len(self.thresholds))

    def confident(self, detections: sv.Detections) -> sv.Detections:
        least = self.thresholds[detections.class_id] if self.min_confidence is None else self.min_confidence
        return cast(sv.Detections, detections[np.asarray(detections.confidence) >= least])

    def shown(self, detections: sv.Detections) -> sv.Detections:
        confident = self.confident(detections)
        if not self.hidden:
            return confident
        return cast(sv.Detections, confident[~np.isin(np.asarray(confident.class_id), list(self.hidden))])
