"""How boxes look wherever they are drawn: their colours, and which of them get a label."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import supervision as sv
from numpy.typing import NDArray

# Light enough to carry dark text, and to stand out from cardboard, steel and concrete.
PALETTE = (
    (61, 220, 132),
    (86, 190, 255),
    (255, 105, 180),
    (255, 205, 50),
    (185, 150, 255),
    (255, 140, 70),
    (80, 235, 225),
    (235, 235, 235),
)
TEXT_COLOUR = (16, 18, 22)
MAX_LABELS = 24
# A class with no more boxes than this has each labelled, however small. A larger one gets this many labels at most.
FEW = 8


def class_colour(class_id: int) -> tuple[int, int, int]:
    return PALETTE[class_id % len(PALETTE)]


@dataclass(frozen=True, slots=True)
class Label:
    text: str
    class_id: int
    xyxy: tuple[int, int, int, int]


def label_text(detections: sv.Detections, index: int) -> str:
    assert detections.confidence is not None
    return f"{detections.data['class_name'][index]} {detections.confidence[index]:.0%}"


def commonest_first(detections: sv.Detections) -> list[int]:
    """The classes in drawing order, so that one worker's box lies on top of a hundred pallets'."""
    classes, counts = np.unique(np.asarray(detections.class_id, int), return_counts=True)
    return [int(each) for each in classes[np.argsort(-counts, kind="stable")]]


def place_labels(
    detections: sv.Detections,
    xyxy: NDArray[np.float32],
    area: tuple[int, int],
    measure: Callable[[str], tuple[int, int]],
) -> list[Label]:
    """Labels for boxes drawn at `xyxy` in an area of (width, height). None covers another or leaves the area.

    Rare classes and large boxes come first. In a crowded class a label must fit inside its own box with room
    to spare, so that it hides no neighbour; colour tells the rest apart.
    """
    labels: list[Label] = []
    sides = xyxy[:, 2:] - xyxy[:, :2]
    for class_id in reversed(commonest_first(detections)):
        own = np.flatnonzero(detections.class_id == class_id)
        for index in own[np.argsort(-sides[own].prod(axis=1), kind="stable")][:FEW]:
            text = label_text(detections, index)
            width, height = measure(text)
            x1, y1, _, y2 = (round(value) for value in xyxy[index].tolist())
            if len(own) <= FEW:
                tops = [y1 - height, y1, y2]
            else:
                tops = [y1] if sides[index, 0] >= width and sides[index, 1] >= 2 * height else []
            left = max(0, min(x1, area[0] - width))
            for top in tops:
                place = (left, top, left + width, top + height)
                if 0 <= top <= area[1] - height and not any(_overlap(place, label.xyxy) for label in labels):
                    labels.append(Label(text, class_id, place))
                    break
            if len(labels) == MAX_LABELS:
                return labels
    return labels


def _overlap(a: Sequence[int], b: Sequence[int]) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]
