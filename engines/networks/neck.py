"""YOLOv4's SPP and PANet, in the published shape or a narrower one."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from engines.networks.layers import Activation, conv, leaky, relu, separable


@dataclass(frozen=True, slots=True)
class NeckShape:
    """`widths` are the channels at strides 8, 16 and 32, which spatial layers multiply by `expansion`.

    A spatial layer with more outputs than `dense_up_to` is depthwise separable.
    """

    widths: tuple[int, int, int]
    expansion: int
    spatial_layers: int
    dense_up_to: int
    activation: Activation

    def scale_widths(self, multiplier: float) -> "NeckShape":
        fine, middle, coarse = (round(width * multiplier) for width in self.widths)
        return replace(self, widths=(fine, middle, coarse), dense_up_to=round(self.dense_up_to * multiplier))

    def pointwise(self, inputs: int, outputs: int) -> nn.Module:
        return conv(inputs, outputs, activation=self.activation)

    def spatial(self, inputs: int, outputs: int, stride: int = 1) -> nn.Module:
        layer = conv if outputs <= self.dense_up_to else separable
        return layer(inputs, outputs, 3, stride, activation=self.activation)

    def stack(self, inputs: int, width: int, spatial_layers: int) -> nn.Module:
        """Pointwise and spatial layers in turn: Darknet's runs of three and five convolutions."""
        layers = [self.pointwise(inputs, width)]
        for _ in range(spatial_layers):
            layers.append(self.spatial(width, width * self.expansion))
            if self.expansion > 1:
                layers.append(self.pointwise(width * self.expansion, width))
        return nn.Sequential(*layers)


PUBLISHED = NeckShape((128, 256, 512), expansion=2, spatial_layers=2, dense_up_to=1024, activation=leaky)
# Most pallets are found at stride 8, where the backbone is only five layers deep.
SLIM = NeckShape((64, 96, 128), expansion=1, spatial_layers=2, dense_up_to=64, activation=relu)
BROAD = NeckShape((160, 192, 192), expansion=1, spatial_layers=3, dense_up_to=192, activation=relu)


class SpatialPyramid(nn.Module):
    def __init__(self, inputs: int, width: int, shape: NeckShape) -> None:
        super().__init__()
        self.before = shape.stack(inputs, width, 1)
        self.after = shape.stack(4 * width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        # Pooling by 5 three times over gives the published 5, 9 and 13 for less work.
        pooled = [self.before(x)]
        for _ in range(3):
            pooled.insert(0, functional.max_pool2d(pooled[0], 5, stride=1, padding=2))
        merged: Tensor = self.after(torch.cat(pooled, dim=1))
        return merged


class TopDown(nn.Module):
    """Brings a coarse level's meaning into the next finer one."""

    def __init__(self, coarse: int, fine: int, width: int, shape: NeckShape) -> None:
        super().__init__()
        self.reduce = shape.pointwise(coarse, width)
        self.lateral = shape.pointwise(fine, width)
        self.merge = shape.stack(2 * width, width, shape.spatial_layers)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        enlarged = functional.interpolate(self.reduce(coarse), scale_factor=2.0)
        merged: Tensor = self.merge(torch.cat([self.lateral(fine), enlarged], dim=1))
        return merged


class BottomUp(nn.Module):
    """Brings a fine level's detail into the next coarser one."""

    def __init__(self, fine: int, width: int, shape: NeckShape) -> None:
        super().__init__()
        self.down = shape.spatial(fine, width, stride=2)
        self.merge = shape.stack(2 * width, width, shape.spatial_layers)

    def forward(self, fine: Tensor, coarse: Tensor) -> Tensor:
        merged: Tensor = self.merge(torch.cat([self.down(fine), coarse], dim=1))
        return merged


class Neck(nn.Module):
    def __init__(self, channels: tuple[int, ...], shape: NeckShape) -> None:
        super().__init__()
        fine, middle, coarse = shape.widths
        self.pyramid = SpatialPyramid(channels[2], coarse, shape)
        self.down16 = TopDown(coarse, channels[1], middle, shape)
        self.down8 = TopDown(middle, channels[0], fine, shape)
        self.up16 = BottomUp(fine, middle, shape)
        self.up32 = BottomUp(middle, coarse, shape)

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        coarse = self.pyramid(features[2])
        middle = self.down16(coarse, features[1])
        fine = self.down8(middle, features[0])
        middle = self.up16(fine, middle)
        return [fine, middle, self.up32(middle, coarse)]
