"""Average precision by COCO's rules, for one class."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

IOU_STEPS = np.linspace(0.5, 0.95, 10)
RECALL_STEPS = np.linspace(0, 1, 101)
HIT, MISS, IGNORED = 1, 0, -1


@dataclass(frozen=True, slots=True)
class Figures:
    """Precision and recall are at IoU 0.5 and at `threshold`."""

    objects: int
    ap50: float
    ap75: float
    ap50_95: float
    precision: float
    recall: float
    threshold: float


@dataclass(slots=True)
class Tally:
    """One class's detections over a set."""

    objects: int = 0
    _confidence: list[NDArray[np.float32]] = field(default_factory=list)
    _outcome: list[NDArray[np.int8]] = field(default_factory=list)

    def add(
        self,
        found: NDArray[np.float32],
        confidence: NDArray[np.float32],
        truth: NDArray[np.float32],
        ignored: NDArray[np.float32],
    ) -> None:
        """One picture's (n, 4) detections, most confident first, with its true boxes and ignored regions."""
        self.objects += len(truth)
        excused = share_inside(found, ignored).max(axis=1, initial=0)
        outcome = np.where(excused[:, None] >= IOU_STEPS, IGNORED, MISS).astype(np.int8)
        overlap = overlaps(found, truth)
        free = np.ones((len(IOU_STEPS), len(truth)), bool)
        for index in np.flatnonzero(overlap.max(axis=1, initial=0) >= IOU_STEPS[0]):
            available = overlap[index] * free
            hit = available.max(axis=1) >= IOU_STEPS
            free[hit, available.argmax(axis=1)[hit]] = False
            outcome[index, hit] = HIT
        self._confidence.append(confidence)
        self._outcome.append(outcome)

    def figures(self, threshold: float) -> Figures:
        _, outcome = self._ranked()
        ap = [float(_precision_curve(column, self.objects).mean()) for column in outcome.T]
        (precision,), (recall,) = self.precision_and_recall(np.array([threshold])).tolist()
        return Figures(self.objects, ap[0], ap[5], float(np.mean(ap)), precision, recall, threshold)

    def precision_curve(self) -> NDArray[np.float64]:
        """The precision at each of `RECALL_STEPS`, at IoU 0.5. Its mean is AP50."""
        return _precision_curve(self._ranked()[1][:, 0], self.objects)

    def precision_and_recall(self, thresholds: NDArray[np.float64]) -> NDArray[np.float64]:
        """(2, thresholds), at IoU 0.5."""
        confidence, outcome = self._ranked()
        shown = np.searchsorted(-confidence, -thresholds.astype(np.float32), side="right")
        hits, misses = (np.append(0, np.cumsum(outcome[:, 0] == kind))[shown] for kind in (HIT, MISS))
        return np.stack([hits / np.maximum(hits + misses, 1), hits / self.objects])

    def _ranked(self) -> tuple[NDArray[np.float32], NDArray[np.int8]]:
        confidence = np.concatenate(self._confidence)
        order = np.argsort(-confidence, kind="stable")
        return confidence[order], np.concatenate(self._outcome)[order]


def overlaps(a: NDArray[np.float32], b: NDArray[np.float32]) -> NDArray[np.float64]:
    """(n, m) IoU."""
    shared = _shared(a, b)
    return shared / (_area(a)[:, None] + _area(b) - shared)


def share_inside(boxes: NDArray[np.float32], regions: NDArray[np.float32]) -> NDArray[np.float64]:
    """(n, m): how much of each box lies in each region."""
    return _shared(boxes, regions) / _area(boxes)[:, None]


def _precision_curve(outcome: NDArray[np.int8], objects: int) -> NDArray[np.float64]:
    hits = np.cumsum(outcome[outcome != IGNORED], dtype=float)
    precision = hits / np.arange(1, len(hits) + 1)
    envelope = np.append(np.maximum.accumulate(precision[::-1])[::-1], 0)
    return envelope[np.searchsorted(hits / objects, RECALL_STEPS)]


def _area(xyxy: NDArray[np.float32]) -> NDArray[np.float64]:
    return np.asarray((xyxy[:, 2:] - xyxy[:, :2]).prod(axis=1), np.float64)


def _shared(a: NDArray[np.float32], b: NDArray[np.float32]) -> NDArray[np.float64]:
    sides = np.minimum(a[:, None, 2:], b[:, 2:]) - np.maximum(a[:, None, :2], b[:, :2])
    return np.asarray(sides.clip(min=0).prod(axis=2), np.float64)
