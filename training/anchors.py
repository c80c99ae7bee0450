"""Anchors by k-means with 1 - IoU as the distance."""

import numpy as np
import torch
from numpy.typing import NDArray

from engines.errors import PalletwatchError
from engines.spec import ANCHORS_PER_CELL, STRIDES
from training.batches import Batches
from training.overlap import shape_iou

ANCHOR_COUNT = len(STRIDES) * ANCHORS_PER_CELL
SAMPLED_FRAMES = 400
SAMPLES_PER_CLASS = 1000


def fit_anchors(sizes: NDArray[np.float32], count: int) -> tuple[tuple[float, float], ...]:
    """Cluster (n, 2) widths and heights. The anchors come smallest first."""
    boxes = torch.from_numpy(sizes[np.argsort(sizes.prod(axis=1))])
    anchors = boxes[((torch.arange(count) + 0.5) / count * len(boxes)).long()]
    for _ in range(100):
        nearest = shape_iou(boxes, anchors).argmax(dim=1)
        for index in set(nearest.tolist()):
            anchors[index] = boxes[nearest == index].median(dim=0).values
    return tuple((round(w, 1), round(h, 1)) for w, h in anchors[anchors.prod(dim=1).argsort()].tolist())


def anchors_for(batches: Batches, batch_size: int, count: int = ANCHOR_COUNT) -> tuple[tuple[float, float], ...]:
    """Fit to boxes as training shows them, with rare classes counting as much as common ones."""
    objects = np.concatenate([batches[step].objects for step in range(SAMPLED_FRAMES // batch_size + 1)])
    if not len(objects):
        raise PalletwatchError("The training sets hold no boxes of the recipe's classes; check each `class_map`.")
    rng = np.random.default_rng(0)
    chosen = np.concatenate(
        [rng.choice(objects[objects[:, 4] == each], SAMPLES_PER_CLASS) for each in np.unique(objects[:, 4])]
    )
    return fit_anchors(chosen[:, 2:4] - chosen[:, :2], count)
