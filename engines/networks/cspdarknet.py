"""CSPDarknet53 with Mish. Modules are declared in the order of Darknet's weights file."""

from functools import partial

import torch
from torch import Tensor, nn

from engines.networks.layers import conv

mish_conv = partial(conv, activation=nn.Mish)


class Residual(nn.Module):
    def __init__(self, channels: int, hidden: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(mish_conv(channels, hidden), mish_conv(hidden, channels, 3))

    def forward(self, x: Tensor) -> Tensor:
        return x.add(self.branch(x))


class CrossStage(nn.Module):
    """Halves the resolution, then sends only one of two paths through the residual blocks."""

    def __init__(self, inputs: int, outputs: int, path: int, blocks: int) -> None:
        super().__init__()
        self.down = mish_conv(inputs, outputs, 3, 2)
        self.bypass = mish_conv(outputs, path)
        self.blocks = nn.Sequential(
            mish_conv(outputs, path),
            *(Residual(path, outputs // 2) for _ in range(blocks)),
            mish_conv(path, path),
        )
        self.merge = mish_conv(2 * path, outputs)

    def forward(self, x: Tensor) -> Tensor:
        x = self.down(x)
        merged: Tensor = self.merge(torch.cat([self.blocks(x), self.bypass(x)], dim=1))
        return merged


class CSPDarknet53(nn.Module):
    """RGB from 0 to 1 in; features at strides 8, 16 and 32 out. `width` multiplies every layer's channel count."""

    def __init__(self, width: float) -> None:
        super().__init__()
        stem = round(32 * width)
        self.channels = (8 * stem, 16 * stem, 32 * stem)
        self.to_stride8 = nn.Sequential(
            mish_conv(3, stem, 3),
            CrossStage(stem, 2 * stem, path=2 * stem, blocks=1),
            CrossStage(2 * stem, 4 * stem, path=2 * stem, blocks=2),
            CrossStage(4 * stem, 8 * stem, path=4 * stem, blocks=8),
        )
        self.to_stride16 = CrossStage(8 * stem, 16 * stem, path=8 * stem, blocks=8)
        self.to_stride32 = CrossStage(16 * stem, 32 * stem, path=16 * stem, blocks=4)

    def forward(self, rgb: Tensor) -> list[Tensor]:
        fine = self.to_stride8(rgb)
        middle = self.to_stride16(fine)
        return [fine, middle, self.to_stride32(middle)]
