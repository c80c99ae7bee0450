"""From a frame's candidates to its boxes."""

import cv2
import numpy as np
from numpy.typing import NDArray

from engines.letterbox import Placement

MAX_BOXES = 1000
MIN_SIDE_PX = 0.5


def select_boxes(
    candidates: NDArray[np.float32], thresholds: NDArray[np.float32], nms_iou: float, placement: Placement
) -> NDArray[np.float32]:
    """Threshold (n, 6) candidates, clip them to the frame, and suppress duplicates within each class.

    Rows come back most confident first, in the frame's pixels.
    """
    rows: NDArray[np.float32] = candidates.compress(candidates[:, 4] >= thresholds.min(), axis=0)
    rows = rows.compress(np.isfinite(rows).all(axis=1), axis=0)
    rows = rows.compress(rows[:, 4] >= thresholds[rows[:, 5].astype(int)], axis=0)
    clipped = placement.to_source(rows[:, :4])
    visible = np.minimum(clipped[:, 2] - clipped[:, 0], clipped[:, 3] - clipped[:, 1]) >= MIN_SIDE_PX
    x1, y1, x2, y2 = (rows[:, :4] if placement.foreign else clipped).T
    xywh, kept = np.column_stack([x1, y1, x2 - x1, y2 - y1]), [np.empty(0, np.intp)]
    for class_id in np.unique(rows[:, 5]):
        own = np.flatnonzero(visible & (rows[:, 5] == class_id))
        # OpenCV reads lists in a third of the time that it takes over arrays.
        best = cv2.dnn.NMSBoxes(xywh.take(own, axis=0).tolist(), rows[own, 4].tolist(), 0.0, nms_iou)
        kept.append(own[np.asarray(best, np.intp)])
    chosen = np.concatenate(kept)
    chosen = chosen[np.argsort(-rows[chosen, 4], kind="stable")[:MAX_BOXES]]
    return np.column_stack([clipped[chosen], rows[chosen, 4:]])
