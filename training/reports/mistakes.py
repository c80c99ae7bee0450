"""What a detector takes for what at its thresholds, and the pictures where it does worst."""

import heapq
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import supervision as sv
from numpy.typing import NDArray

from engines.detector import Detector
from training.example import Example
from training.metrics import IOU_STEPS, overlaps, share_inside

WORST_PICTURES = 12


@dataclass(frozen=True, slots=True)
class Verdict:
    """A picture's boxes in its pixels: true ones that were `missed`, and detections that were `right` or `wrong`."""

    example: Example
    missed: sv.Detections
    right: sv.Detections
    wrong: sv.Detections

    @property
    def name(self) -> str:
        return self.example.picture.name if isinstance(self.example.picture, Path) else "packed"


class Mistakes:
    """`confusion` has a row for each true class and a column for each found one. The last of each is background."""

    def __init__(self, detector: Detector) -> None:
        self.classes, self._thresholds = detector.spec.classes, detector.thresholds
        self.confusion = np.zeros((len(self.classes) + 1,) * 2, np.int64)
        self.worst: list[Verdict] = []

    def add(self, example: Example, truth: NDArray[np.float32], found: sv.Detections) -> None:
        """An unmatched box is wrong only where the set labels its class completely, and outside ignored regions."""
        xyxy, class_id = found.xyxy, np.asarray(found.class_id)
        shown = np.asarray(found.confidence) >= self._thresholds[class_id]
        xyxy, class_id, confidence = xyxy[shown], class_id[shown], np.asarray(found.confidence)[shown]
        scored = (example.background[example.class_id] == 1) & ~example.ignored
        true_xyxy, true_id = truth[scored], example.class_id[scored]
        inside = share_inside(xyxy, truth[example.ignored]) * (class_id[:, None] == example.class_id[example.ignored])
        excused = inside.max(axis=1, initial=0) >= IOU_STEPS[0]

        partner = _match(overlaps(xyxy, true_xyxy), class_id[:, None] == true_id, excused)
        background = len(self.classes)
        taken_for = np.append(true_id, background)[partner]
        counted = (partner >= 0) | ((example.background[class_id] == 1) & ~excused)
        np.add.at(self.confusion, (taken_for[counted], class_id[counted]), 1)
        np.add.at(self.confusion[:, background], np.delete(true_id, partner[partner >= 0]), 1)

        right = taken_for == class_id
        missed = np.delete(np.arange(len(true_id)), partner[right])
        right_boxes, wrong_boxes = (
            sv.Detections(xyxy[own], confidence=confidence[own], class_id=class_id[own])
            for own in (right, counted & ~right)
        )
        if len(missed) or len(wrong_boxes):
            verdict = Verdict(
                example, sv.Detections(true_xyxy[missed], class_id=true_id[missed]), right_boxes, wrong_boxes
            )
            self.worst = heapq.nlargest(WORST_PICTURES, [*self.worst, verdict], key=_badness)


def _match(overlap: NDArray[np.float64], alike: NDArray[np.bool_], excused: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Each detection's true box, or -1. Boxes of the same class pair off first, so the diagonal is the recall's."""
    partner, free = np.full(len(overlap), -1), np.ones(overlap.shape[1], bool)
    for allowed in (alike, ~alike & ~excused[:, None]):
        candidates = overlap * allowed
        for index in np.flatnonzero((partner < 0) & (candidates.max(axis=1, initial=0) >= IOU_STEPS[0])):
            best = (candidates[index] * free).argmax()
            if free[best] and candidates[index, best] >= IOU_STEPS[0]:
                partner[index], free[best] = best, False
    return partner


def _badness(verdict: Verdict) -> float:
    """Each class adds the root of its mistakes, so that fifty far pallets don't hide every missed worker."""
    class_id = np.concatenate([np.asarray(each.class_id) for each in (verdict.missed, verdict.wrong)])
    return float(np.sqrt(np.bincount(class_id)).sum())
