"""ResNet-50 and Swin-T. RGB from 0 to 1 in; features at strides 4, 8, 16 and 32 out."""

from typing import Any

import timm
from torch import Tensor, nn

from engines.networks.mobile import DEVIATION, MEAN

RESNET, SWIN = "resnet50.a1_in1k", "swin_tiny_patch4_window7_224.ms_in1k"


class ResNet(nn.Module):
    channels = (256, 512, 1024, 2048)

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        self.stages = timm.create_model(RESNET, pretrained, features_only=True, out_indices=(1, 2, 3, 4))

    def forward(self, rgb: Tensor) -> list[Tensor]:
        return list(self.stages((rgb - MEAN) / DEVIATION))


class Swin(nn.Module):
    channels = (96, 192, 384, 768)

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        self.stages: Any = timm.create_model(SWIN, pretrained, features_only=True, strict_img_size=False)
        # A transformer's stages leave their outputs unnormalised.
        self.norms = nn.ModuleList(nn.LayerNorm(count) for count in self.channels)

    def forward(self, rgb: Tensor) -> list[Tensor]:
        features = self.stages((rgb - MEAN) / DEVIATION)
        return [norm(x).permute(0, 3, 1, 2) for norm, x in zip(self.norms, features, strict=True)]
