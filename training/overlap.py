"""How well sizes match, wherever the boxes are."""

import torch
from torch import Tensor

from engines.networks.boxes import EPSILON, area


def shape_iou(sizes: Tensor, anchors: Tensor) -> Tensor:
    """(n, m) IoU of (n, 2) and (m, 2) widths and heights, as if they shared a centre."""
    shared = area(torch.minimum(sizes[:, None], anchors[None]))
    return shared / (area(sizes)[:, None] + area(anchors)[None] - shared + EPSILON)
