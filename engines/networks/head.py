"""YOLO's anchor heads, and what their outputs mean.

Each slot holds four box values, then Darknet's objectness if the head has that form, then a logit per class.
"""

import math

import torch
from torch import Tensor, nn

from engines.networks.boxes import around
from engines.networks.neck import NeckShape
from engines.networks.network import Network, priors_of, slots_of, take
from engines.spec import ANCHORS_PER_CELL, ModelSpec

INITIAL_SCORE = 0.01
# How far a box can outgrow its anchor: in Darknet's form, as a logarithm, and in the other.
MAX_LOG_SIZE, MAX_GROWTH = 10.0, 4


class Decoder(nn.Module):
    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.spec = spec
        self.values = 4 + (spec.head == "darknet") + len(spec.classes)

    def initialise(self, predictor: nn.Conv2d) -> None:
        """Start from anchors as they are, and from finding next to nothing."""
        bias = torch.full((predictor.out_channels,), math.log(INITIAL_SCORE / (1 - INITIAL_SCORE)))
        bias.view(-1, self.values)[:, :4] = 0
        predictor.bias = nn.Parameter(bias)
        nn.init.normal_(predictor.weight, std=0.01)

    def slots(self, maps: list[Tensor]) -> Tensor:
        return slots_of(maps, self.values)

    def priors(self, maps: list[Tensor]) -> Tensor:
        return priors_of(self.spec, maps)

    def boxes(self, slots: Tensor, priors: Tensor) -> Tensor:
        """Decode (..., values) slots with their (..., 5) priors to xyxy in input pixels."""
        centre = priors[..., :2] + (slots[..., :2].sigmoid() - 0.5) * priors[..., 4:]
        if self.spec.head == "darknet" and not self.spec.new_coords:
            factor = slots[..., 2:4].clamp(max=MAX_LOG_SIZE).exp()
        else:
            factor = MAX_GROWTH * slots[..., 2:4].sigmoid().square()
        return around(centre, factor * priors[..., 2:4])

    def scores(self, slots: Tensor) -> Tensor:
        """(..., classes) confidences."""
        if self.spec.head == "darknet":
            return slots[..., 4:5].sigmoid() * slots[..., 5:].sigmoid()
        return slots[..., 4:].sigmoid()


class Head(Decoder):
    """YOLOv4's three heads, in the neck's shape."""

    def __init__(self, spec: ModelSpec, shape: NeckShape) -> None:
        super().__init__(spec)
        self.levels = nn.ModuleList(self._level(width, shape) for width in shape.widths)

    def _level(self, width: int, shape: NeckShape) -> nn.Module:
        hidden = width * shape.expansion
        predict = nn.Conv2d(hidden, ANCHORS_PER_CELL * self.values, 1)
        self.initialise(predict)
        return nn.Sequential(shape.spatial(width, hidden), predict)

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        """One (batch, rows, columns, anchors x values) map per level."""
        return [level(x).permute(0, 2, 3, 1) for level, x in zip(self.levels, features, strict=True)]


class OneStage(Network):
    """A network whose most confident slots are its candidates."""

    head: Decoder

    def best_candidates(self, maps: list[Tensor], priors: Tensor) -> Tensor:
        slots = self.head.slots(maps)
        confidence, best = self.head.scores(slots).amax(dim=2).topk(self.spec.candidates, dim=1)
        chosen = take(slots, best, self.head.values)
        class_id = self.head.scores(chosen).argmax(dim=2, keepdim=True).float()
        return torch.cat([self.head.boxes(chosen, priors[best]), confidence[..., None], class_id], dim=2)
