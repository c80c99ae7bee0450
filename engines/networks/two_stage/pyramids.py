"""Necks that give every level the same width: the plain feature pyramid, and BiFPN. Levels run finest first."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import FeaturePyramidNetwork

from engines.networks.layers import batch_norm, conv, separable

WIDTH = 256
BIFPN_PASSES = 2


class Fpn(nn.Module):
    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        self.pyramid = FeaturePyramidNetwork(list(channels), WIDTH, norm_layer=batch_norm)

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        return list(self.pyramid({str(level): x for level, x in enumerate(features)}).values())


class Fusion(nn.Module):
    """EfficientDet's fast normalised fusion: a mean with learnt weights, then a separable convolution."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.ones(inputs))
        self.mix = separable(WIDTH, WIDTH, 3, 1, activation=nn.Identity)

    def forward(self, *inputs: Tensor) -> Tensor:
        weights = self.weights.relu()
        shares = weights / (weights.sum() + 1e-4)
        total = inputs[0] * shares[0]
        for index, x in enumerate(inputs[1:], 1):
            total = total + x * shares[index]
        mixed: Tensor = self.mix(functional.silu(total))
        return mixed


class BiFpnPass(nn.Module):
    """Top down, then bottom up, where the middle levels also see their own input again."""

    def __init__(self, levels: int) -> None:
        super().__init__()
        self.down = nn.ModuleList(Fusion(2) for _ in range(levels - 1))
        self.up = nn.ModuleList(Fusion(3 if level < levels - 1 else 2) for level in range(1, levels))

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        fused = list(features)
        for level in reversed(range(len(self.down))):
            fused[level] = self.down[level](features[level], functional.interpolate(fused[level + 1], scale_factor=2.0))
        for level, fusion in enumerate(self.up, 1):
            own = [features[level], fused[level]] if level < len(self.up) else [features[level]]
            fused[level] = fusion(*own, functional.max_pool2d(fused[level - 1], 2))
        return fused


class BiFpn(nn.Module):
    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        self.lateral = nn.ModuleList(conv(count, WIDTH, activation=nn.Identity) for count in channels)
        self.passes = nn.Sequential(*(BiFpnPass(len(channels)) for _ in range(BIFPN_PASSES)))

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        fused: list[Tensor] = self.passes([lateral(x) for lateral, x in zip(self.lateral, features, strict=True)])
        return fused
