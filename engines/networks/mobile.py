"""The edge model's backbone: the first four stages of MobileNetV4-conv-small."""

from typing import Any

import timm
from torch import Tensor, nn

TIMM_NAME = "mobilenetv4_conv_small.e2400_r224_in1k"
# ImageNet's statistics, averaged over the channels; the first batch normalisation absorbs the rest.
MEAN, DEVIATION = 0.449, 0.226
# A channel that seldom fires is normalised to over 100 when it does, which would leave INT8 few steps for the rest.
MAX_ACTIVATION = 16.0


class MobileBackbone(nn.Module):
    """RGB from 0 to 1 in; features at strides 8, 16 and 32 out."""

    channels = (64, 96, 128)

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        whole: Any = timm.create_model(TIMM_NAME, pretrained=pretrained)
        self.to_stride8 = nn.Sequential(whole.conv_stem, whole.bn1, *whole.blocks[:2])
        self.to_stride16 = whole.blocks[2]
        self.to_stride32 = whole.blocks[3]
        for block in (*self.to_stride16, *self.to_stride32):
            if not isinstance(block.dw_mid, nn.Identity):
                block.dw_mid.bn.act = nn.Hardtanh(0, MAX_ACTIVATION, inplace=True)

    def forward(self, rgb: Tensor) -> list[Tensor]:
        fine = self.to_stride8((rgb - MEAN) / DEVIATION)
        middle = self.to_stride16(fine)
        return [fine, middle, self.to_stride32(middle)]
