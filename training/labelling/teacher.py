"""What the labeller needs from a model."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from engines.detector import Detector, class_thresholds
from engines.images import ArrayImage, Rgb


class Teacher(Protocol):
    """`sure` is, for each class, the confidence from which its boxes can be trusted."""

    name: str
    classes: tuple[str, ...]
    sure: tuple[float, ...]

    def find(self, rgb: Rgb, min_confidence: float) -> NDArray[np.float32]:
        """Return (n, 6) rows of x1, y1, x2, y2, confidence and class index."""


class DetectorTeacher:
    def __init__(self, name: str, detector: Detector) -> None:
        self.name, self._detector = name, detector
        self.classes = detector.spec.classes
        self.sure = tuple(round(value, 4) for value in class_thresholds(detector.spec).tolist())

    def find(self, rgb: Rgb, min_confidence: float) -> NDArray[np.float32]:
        self._detector.thresholds = class_thresholds(self._detector.spec, min_confidence)
        (found,) = self._detector.detect([ArrayImage(rgb)])
        return np.column_stack([found.xyxy, np.asarray(found.confidence), np.asarray(found.class_id)]).astype(
            np.float32
        )
