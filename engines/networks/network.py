"""What every architecture offers the backends, the exporter and the trainer."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from engines.spec import ModelSpec


class Network(nn.Module, ABC):
    """(batch, height, width, 3) uint8 RGB frames in; candidates out."""

    backbone: nn.Module

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.spec = spec

    @abstractmethod
    def compute(self, rgb: Tensor) -> list[Tensor]:
        """The maps for (batch, 3, height, width) pixels from 0 to 1."""

    @abstractmethod
    def best_candidates(self, maps: list[Tensor], priors: Tensor) -> Tensor:
        """(batch, candidates, 6): x1, y1, x2, y2, confidence and class."""

    @abstractmethod
    def predictors(self) -> list[nn.Module]:
        """The layers with an output for each class, finest level first."""

    def stages(self) -> list[nn.Module]:
        """Every part, backbone first. For a network that Darknet has, in the order of its weights file."""
        return list(self.children())

    def pixels(self, frames: Tensor) -> Tensor:
        """The frames as `compute` takes them. TensorRT can't transpose uint8, so the cast comes first."""
        return frames.to(next(self.parameters()).dtype).permute(0, 3, 1, 2) / 255

    def maps(self, frames: Tensor) -> list[Tensor]:
        """All that the convolutions give. It starts with one (batch, rows, columns, values) map per level."""
        return self.compute(self.pixels(frames))

    def priors(self, maps: list[Tensor]) -> Tensor:
        return priors_of(self.spec, maps)

    def forward(self, frames: Tensor) -> Tensor:
        maps = self.maps(frames)
        return self.best_candidates(maps, self.priors(maps))


def priors_of(spec: ModelSpec, maps: list[Tensor]) -> Tensor:
    """(slots, 5): the cell's centre x and y, the anchor's width and height, and the reach, in pixels.

    A slot is one anchor in one cell. Slots run by level (finest first), row, column and anchor.
    """
    levels, anchors = [], iter(spec.anchors)
    for level, x in zip(spec.levels, maps, strict=False):
        rows, columns = (torch.arange(n, device=x.device).float().add(0.5) * level.stride for n in x.shape[1:3])
        own = [[0, 0, *next(anchors), level.reach * level.stride] for _ in range(level.anchors)]
        x_axis, y_axis = torch.eye(5, device=x.device)[:2]
        grid = rows[:, None, None, None] * y_axis + columns[None, :, None, None] * x_axis
        levels.append((grid + torch.tensor(own, device=x.device)).reshape(-1, 5))
    return torch.cat(levels)


def slots_of(maps: list[Tensor], values: int) -> Tensor:
    """The maps as (batch, slots, values), in FP32 whatever the network computed in."""
    return torch.cat([x.reshape(x.shape[0], -1, values) for x in maps], dim=1).float()


def take(rows: Tensor, index: Tensor, values: int) -> Tensor:
    """The (batch, k) chosen of (batch, n, values) rows."""
    return rows.gather(1, index[..., None].expand(-1, -1, values))
