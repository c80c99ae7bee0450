"""Which slots of the head answer for which object."""

from typing import NamedTuple

import torch
from torch import Tensor

from engines.networks.boxes import iou
from engines.networks.head import MAX_GROWTH, Decoder
from engines.spec import Level
from training.overlap import shape_iou

DARKNET_EXTRA_ANCHOR_IOU = 0.213
BEST_ANCHOR_ONLY = ("yolov3", "yolov4-tiny")
SLOTS_PER_OBJECT = 9
# Mostly by overlap; the score only tips the choice, so that confident slots are the accurate ones.
SCORE_EXPONENT = 0.1


class Matches(NamedTuple):
    """Three index vectors of one length. No slot of a frame appears twice."""

    frame: Tensor
    slot: Tensor
    object: Tensor


@torch.no_grad()
def assign(head: Decoder, slots: Tensor, priors: Tensor, objects: Tensor, size: tuple[int, int]) -> Matches:
    """Match (n, 6) objects to (batch, slots, values) predictions for frames of (width, height)."""
    frame = objects[:, 5:].long()
    if head.spec.head == "darknet":
        # The centre's cell: the best anchor, and since YOLOv4 any other of a near enough shape.
        candidates, _ = _slots_around(objects, size, head.spec.levels, radius=0)
        fitness = shape_iou(objects[:, 2:4] - objects[:, :2], objects.new_tensor(head.spec.anchors))
        chosen = fitness == fitness.amax(dim=1, keepdim=True)
        if head.spec.architecture not in BEST_ANCHOR_ONLY:
            chosen |= fitness > DARKNET_EXTRA_ANCHOR_IOU
    else:
        # Of all anchors in the nine cells round the centre, those that now predict the object best.
        candidates, inside = _slots_around(objects, size, head.spec.levels, radius=1)
        predicted = slots[frame, candidates]
        score = slots[frame, candidates, 4 + objects[:, 4:5].long()].sigmoid()
        overlap = iou(head.boxes(predicted, priors[candidates]), objects[:, None, :4])
        too_small = (objects[:, None, 2:4] - objects[:, None, :2] >= MAX_GROWTH * priors[candidates, 2:4]).any(dim=2)
        usable = inside & (~too_small | too_small.all(dim=1, keepdim=True))
        fitness = overlap * score**SCORE_EXPONENT * usable
        chosen = (fitness >= fitness.topk(SLOTS_PER_OBJECT, dim=1).values[:, -1:]) & (fitness > 0)

    owner, column = chosen.nonzero(as_tuple=True)
    slot, frame = candidates[owner, column], frame[owner, 0]
    # A slot that several objects want goes to the one that it fits best.
    key = frame * slots.shape[1] + slot
    order = fitness[owner, column].argsort(descending=True, stable=True)
    order = order[key[order].argsort(stable=True)]
    won = order[key[order].diff(prepend=key.new_full((1,), -1)) != 0]
    return Matches(frame[won], slot[won], owner[won])


def _slots_around(
    objects: Tensor, size: tuple[int, int], levels: tuple[Level, ...], radius: int
) -> tuple[Tensor, Tensor]:
    """(n, k) slots within `radius` cells of each object's centre on every level, and which are in the frame."""
    centre = (objects[:, :2] + objects[:, 2:4]) / 2
    steps = torch.arange(-radius, radius + 1, device=objects.device)
    slots, inside, first = [], [], 0
    for stride, anchors, _ in levels:
        anchor = torch.arange(anchors, device=objects.device)
        columns, rows = size[0] // stride, size[1] // stride
        wanted = (centre // stride).long()[:, None] + torch.cartesian_prod(steps, steps)
        cell = torch.minimum(wanted.clamp(min=0), wanted.new_tensor([columns - 1, rows - 1]))
        slots.append((first + (cell[..., 1:] * columns + cell[..., :1]) * anchors + anchor).flatten(1))
        inside.append((cell == wanted).all(dim=2).repeat_interleave(anchors, dim=1))
        first += columns * rows * anchors
    return torch.cat(slots, dim=1), torch.cat(inside, dim=1)
