"""Faster R-CNN's losses: for the anchors that propose regions, and for the head that names and refines them."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from engines.networks.boxes import around, deltas_to, iou
from engines.networks.two_stage.faster_rcnn import FasterRcnn
from engines.networks.two_stage.regions import DELTA_GAIN
from training.batches import CELL_PX, Batch
from training.loss import class_weights
from training.recipe import LossWeights


class Sampling(NamedTuple):
    """Boxes are objects from `positive_iou` up, and background below `negative_iou`."""

    positive_iou: float
    negative_iou: float
    drawn: int
    positive_share: float


class Sample(NamedTuple):
    """(batch, drawn) of the boxes, with the (batch, drawn, 5) object that each overlaps most."""

    chosen: Tensor
    positive: Tensor
    negative: Tensor
    truth: Tensor


ANCHORS, REGIONS = Sampling(0.7, 0.3, 256, 0.5), Sampling(0.5, 0.5, 512, 0.25)


def region_loss(network: FasterRcnn, maps: list[Tensor], batch: Batch, weights: LossWeights) -> dict[str, Tensor]:
    """The weighted parts of the loss, by name. Under autocast, only the network's own layers lose precision."""
    slots, priors = network.slots(maps), network.priors(maps)
    frames = torch.arange(len(slots), device=slots.device)[:, None]
    objects = [batch.objects[batch.objects[:, 5] == frame, :5] for frame in range(len(slots))]

    anchors = around(priors[:, :2], priors[:, 2:4])
    first = _sample([anchors] * len(slots), objects, ANCHORS)
    anchors, proposed = anchors[first.chosen], slots[frames, first.chosen]
    # One objectness value speaks for all classes, but a needless proposal is cheap: the best labelled class decides.
    counts = first.positive + first.negative * _background_at(batch, anchors).amax(dim=2)
    objectness = functional.binary_cross_entropy_with_logits(proposed[..., 4], first.positive.float(), counts)

    with torch.no_grad(), torch.autocast(slots.device.type, enabled=False):
        # The true boxes are regions too, so that the head has something to learn from at once.
        pools = [
            torch.cat([own, true[:, :4]]) for own, true in zip(network.propose(maps, priors), objects, strict=True)
        ]
    second = _sample(pools, objects, REGIONS._replace(drawn=min(REGIONS.drawn, network.spec.candidates)))
    regions = torch.stack([pool[chosen] for pool, chosen in zip(pools, second.chosen, strict=True)])
    logits, deltas = network.second_look(maps, regions)

    class_id = second.truth[..., 4].long()
    log_chance = logits.log_softmax(dim=2)
    named = (
        -log_chance.gather(2, 1 + class_id[..., None])[..., 0] * class_weights(network.spec, weights, slots)[class_id]
    )
    # An unboxed region may be background, or any class as far as the set leaves that class unlabelled.
    allowed = functional.pad(1 - _background_at(batch, regions), (1, 0), value=1)
    unnamed = -(log_chance + allowed.log()).logsumexp(dim=2)
    box = _box_loss(proposed[..., :4], anchors, first, 1) + _box_loss(deltas, regions, second, DELTA_GAIN)
    return {
        "box": weights.box * box,
        "objectness": weights.objectness * objectness,
        "classes": weights.classes * (named * second.positive + unnamed * second.negative).mean(),
    }


def _box_loss(deltas: Tensor, boxes: Tensor, sample: Sample, gain: float) -> Tensor:
    wanted = deltas_to(boxes[sample.positive], sample.truth[sample.positive][:, :4])
    total = functional.smooth_l1_loss(gain * deltas[sample.positive], gain * wanted, beta=1 / 9, reduction="sum")
    return total / sample.positive.numel() / 2


def _background_at(batch: Batch, boxes: Tensor) -> Tensor:
    """(batch, n, classes): the weight of a negative at the centre of each of (batch, n, 4) boxes."""
    cell = ((boxes[..., :2] + boxes[..., 2:]) / (2 * CELL_PX)).long()
    frames = torch.arange(len(boxes), device=boxes.device)[:, None]
    return batch.background[frames, :, cell[..., 1], cell[..., 0]]


def _sample(boxes: list[Tensor], objects: list[Tensor], rule: Sampling) -> Sample:
    frames = [_sample_frame(own, true, rule) for own, true in zip(boxes, objects, strict=True)]
    return Sample(*(torch.stack(column) for column in zip(*frames, strict=True)))


def _sample_frame(boxes: Tensor, objects: Tensor, rule: Sampling) -> Sample:
    # A box of no size overlaps nothing, and stands in where a frame has no objects.
    objects = functional.pad(objects, (0, 0, 0, 1))
    overlaps = iou(boxes[:, None], objects[:, :4])
    overlap, nearest = overlaps.max(dim=1)
    # However badly the boxes fit an object, the best of them answer for it.
    positive = (overlap >= rule.positive_iou) | ((overlaps == overlaps.amax(dim=0)) & (overlaps > 0)).any(dim=1)
    negative = (overlap < rule.negative_iou) & ~positive
    luck = torch.rand_like(overlap)
    favoured = (luck * positive).topk(min(len(boxes), round(rule.drawn * rule.positive_share))).indices
    priority = luck + negative
    priority[favoured] += 2 * positive[favoured]
    chosen = priority.topk(min(len(boxes), rule.drawn)).indices
    return Sample(chosen, positive[chosen], negative[chosen], objects[nearest[chosen]])
