"""Faster R-CNN: anchors propose regions, and a second head looks at each."""

import torch
from torch import Tensor, nn
from torchvision.models.detection.rpn import RPNHead

from engines.networks.boxes import around, iou, moved
from engines.networks.network import Network, slots_of, take
from engines.networks.two_stage.backbones import ResNet, Swin
from engines.networks.two_stage.pyramids import WIDTH, BiFpn, Fpn
from engines.networks.two_stage.regions import RegionHead
from engines.spec import ANCHORS_PER_CELL, STRIDES, ModelSpec

ANCHORS_PER_REGION = 3
PROPOSAL_IOU = 0.7
SUPPRESSION_ROUNDS = 3


class FasterRcnn(Network):
    """Its maps are the proposals of each level (four deltas and an objectness logit a slot), then the pyramid."""

    def __init__(self, spec: ModelSpec, pretrained_backbone: bool = False) -> None:
        super().__init__(spec)
        self.backbone: Swin | ResNet = (Swin if spec.architecture == "swin" else ResNet)(pretrained_backbone)
        self.neck = (BiFpn if "bifpn" in spec.parts else Fpn)(self.backbone.channels)
        self.proposer = RPNHead(WIDTH, ANCHORS_PER_CELL)
        self.head = RegionHead(len(spec.classes), "roi_align" in spec.parts, "outer_product" in spec.parts)

    def compute(self, rgb: Tensor) -> list[Tensor]:
        pyramid = self.neck(self.backbone(rgb))
        # The finest level serves only to pool small regions: proposing there too would triple the proposer's work.
        proposals = [
            torch.stack([*deltas.chunk(4, dim=1), logits], dim=1).permute(0, 3, 4, 2, 1).flatten(3)
            for logits, deltas in zip(*self.proposer(pyramid[1:]), strict=True)
        ]
        return proposals + list(pyramid)

    def predictors(self) -> list[nn.Module]:
        return [self.head.classify]

    def slots(self, maps: list[Tensor]) -> Tensor:
        return slots_of(maps[: len(STRIDES)], 5)

    def second_look(self, maps: list[Tensor], regions: Tensor) -> tuple[Tensor, Tensor]:
        logits, deltas = self.head(maps[len(STRIDES) :], regions)
        return logits, deltas

    def propose(self, maps: list[Tensor], priors: Tensor) -> Tensor:
        """(batch, candidates, 4) regions inside the frame, best first, with duplicates last."""
        slots, count = self.slots(maps), ANCHORS_PER_REGION * self.spec.candidates
        logits, best = slots[..., 4].topk(count, dim=1)
        chosen = priors[best]
        boxes = moved(around(chosen[..., :2], chosen[..., 2:4]), take(slots, best, 5)[..., :4])
        far_corner = priors[-1, :2] + STRIDES[-1] / 2
        low = torch.minimum(boxes[..., :2].clamp(min=0), far_corner - 1)
        boxes = torch.cat([low, torch.maximum(torch.minimum(boxes[..., 2:], far_corner), low + 1)], dim=2)
        merit = logits.sigmoid() + _survivors(boxes)
        return take(boxes, merit.topk(self.spec.candidates, dim=1).indices, 4)

    def best_candidates(self, maps: list[Tensor], priors: Tensor) -> Tensor:
        regions = self.propose(maps, priors)
        logits, deltas = self.second_look(maps, regions)
        confidence, class_id = logits.softmax(dim=2)[..., 1:].max(dim=2, keepdim=True)
        return torch.cat([moved(regions, deltas), confidence, class_id.float()], dim=2)


def _survivors(boxes: Tensor) -> Tensor:
    """1 for each of (batch, n, 4) ranked boxes that NMS keeps. Rounds of matrix products approach the greedy answer."""
    rank = torch.arange(boxes.shape[1], device=boxes.device)
    covers = ((iou(boxes[:, :, None], boxes[:, None]) > PROPOSAL_IOU) & (rank[:, None] < rank)).float()
    kept = torch.ones_like(boxes[:, None, :, 0])
    for _ in range(SUPPRESSION_ROUNDS):
        kept = (kept @ covers < 0.5).float()
    return kept[:, 0]
