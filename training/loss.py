"""CIoU for boxes, with Darknet's objectness and class losses or with per-class scores."""

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import complete_box_iou_loss

from engines.networks.boxes import iou
from engines.networks.head import Decoder
from engines.spec import ModelSpec
from training.assignment import Matches, assign
from training.batches import Batch
from training.recipe import LossWeights


def detection_loss(
    head: Decoder, maps: list[Tensor], batch: Batch, weights: LossWeights, taught: list[Tensor] | None = None
) -> dict[str, Tensor]:
    """The weighted parts of the loss, by name. Their sum is minimised.

    A teacher's `taught` maps choose the slots for each object, so that the labels and the teacher ask for the same.
    """
    slots, priors = head.slots(maps), head.priors(maps)
    size = (batch.frames.shape[2], batch.frames.shape[1])
    matches = assign(head, head.slots(taught) if taught else slots, priors, batch.objects, size)
    truth, class_id = batch.objects[matches.object, :4], batch.objects[matches.object, 4].long()
    matched = slots[matches.frame, matches.slot]
    boxes = head.boxes(matched, priors[matches.slot])
    class_weight = class_weights(head.spec, weights, slots)
    emphasis = class_weight[class_id]
    background = _per_slot(batch.background, head.spec, maps)

    parts = {"box": weights.box * (complete_box_iou_loss(boxes, truth) * emphasis).sum()}
    if head.spec.head == "darknet":
        nearly_right = _best_overlap(head, slots, priors, batch.objects) > weights.ignore_iou
        # One objectness value speaks for all classes, so the least completely labelled one decides.
        negatives = background.amin(dim=2) * ~nearly_right
        parts["objectness"] = weights.objectness * _objectness_loss(slots[..., 4], matches, negatives)
        one_hot = functional.one_hot(class_id, len(class_weight)).float()
        parts["classes"] = weights.classes * _cross_entropy(matched[:, 5:], one_hot, emphasis[:, None])
    else:
        target = torch.zeros_like(background)
        target[matches.frame, matches.slot, class_id] = iou(boxes.detach(), truth)
        # A box known to be one class is not another, however the set labels that other.
        background[matches.frame, matches.slot] = 1
        parts["classes"] = weights.classes * quality_focal_loss(slots[..., 4:], target, background * class_weight)
    positives = emphasis.sum().clamp(min=len(slots))
    return {name: part / positives for name, part in parts.items()}


def quality_focal_loss(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """Slots that already score what they should count for little."""
    each = functional.binary_cross_entropy_with_logits(logits, target, reduction="none")
    return (each * (logits.sigmoid() - target).square() * weight).sum()


def class_weights(spec: ModelSpec, weights: LossWeights, like: Tensor) -> Tensor:
    return like.new_tensor([weights.per_class.get(name, 1.0) for name in spec.classes])


def _per_slot(background: Tensor, spec: ModelSpec, maps: list[Tensor]) -> Tensor:
    """Spread (batch, classes, rows, columns) weights to (batch, slots, classes)."""
    cells = [functional.adaptive_avg_pool2d(background, (x.shape[1], x.shape[2])).flatten(2).mT for x in maps]
    return torch.cat([x.repeat_interleave(each.anchors, dim=1) for x, each in zip(cells, spec.levels, strict=True)], 1)


@torch.no_grad()
def _best_overlap(head: Decoder, slots: Tensor, priors: Tensor, objects: Tensor) -> Tensor:
    """(batch, slots): each predicted box's highest IoU with an object of its frame."""
    best = slots.new_zeros(slots.shape[:2])
    for frame, boxes in enumerate(head.boxes(slots, priors)):
        if len(truth := objects[objects[:, 5] == frame, :4]):
            best[frame] = iou(boxes[:, None], truth[None]).amax(dim=1)
    return best


def _objectness_loss(logits: Tensor, matches: Matches, negatives: Tensor) -> Tensor:
    target = torch.zeros_like(logits)
    target[matches.frame, matches.slot] = 1
    return _cross_entropy(logits, target, torch.maximum(negatives, target))


def _cross_entropy(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, target, weight, reduction="sum")
