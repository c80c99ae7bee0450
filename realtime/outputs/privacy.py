"""Blur people in pictures."""

import threading
from collections import deque
from collections.abc import Collection

import cv2
import numpy as np

from engines.images import Rgb
from realtime.analytics.geometry import Floats
from realtime.capture.packets import TICKS_PER_S
from realtime.pipeline.feed import Result

MARGIN, BLOCKS = 0.2, 5
# A frame takes the boxes of the analysed frames this near it, which covers a missed box and a step between them.
NEAR = TICKS_PER_S // 2
KEPT = 300 * TICKS_PER_S
WHOLE_PICTURE, WHOLE_PICTURE_BLOCKS = np.array([[0.0, 0, 1, 1]]), 24


def people_in(result: Result, people: Collection[str]) -> Floats | None:
    """(n, 4) from 0 to 1, faint boxes and people who have just been missed included. None if it wasn't analysed."""
    if result.candidates is None or result.analysis is None:
        return None
    scene, found = result.analysis.scene, result.candidates
    boxes = [found.xyxy[np.isin(found.data["class_name"], list(people))], scene.xyxy[scene.person & scene.present]]
    return np.asarray(np.concatenate([*boxes, result.analysis.masked_people]) / (scene.size * 2), float)


def blur(rgb: Rgb, boxes: Floats | None) -> None:
    """In place. Where it isn't known where the people are, all is blurred."""
    height, width = rgb.shape[:2]
    blocks, boxes = (WHOLE_PICTURE_BLOCKS, WHOLE_PICTURE) if boxes is None else (BLOCKS, boxes)
    margins = MARGIN * np.tile(boxes[:, 2:] - boxes[:, :2], 2) * [-1, -0.5, 1, 0.5]
    for x1, y1, x2, y2 in ((boxes + margins).clip(0, 1) * [width, height, width, height]).round().astype(int).tolist():
        if x2 > x1 and y2 > y1:
            coarse = cv2.resize(rgb[y1:y2, x1:x2], (blocks, blocks), interpolation=cv2.INTER_AREA)
            rgb[y1:y2, x1:x2] = cv2.resize(coarse, (x2 - x1, y2 - y1))


class Whereabouts:
    """Where one camera's people were, by tick."""

    def __init__(self) -> None:
        self._seen: deque[tuple[int, Floats]] = deque()
        self._lock = threading.Lock()

    def add(self, tick: int, boxes: Floats) -> None:
        with self._lock:
            self._seen.append((tick, boxes))
            while self._seen[0][0] < tick - KEPT:
                self._seen.popleft()

    def blur(self, rgb: Rgb, tick: int) -> None:
        with self._lock:
            near = [boxes for seen, boxes in self._seen if abs(seen - tick) <= NEAR]
        blur(rgb, np.concatenate(near) if near else None)
