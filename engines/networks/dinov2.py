"""The backbone of `yolov4-dinov2`: convolutional features for detail, and DINOv2-small's tokens for semantics."""

from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from engines.networks.mobile import DEVIATION, MEAN, MobileBackbone

TIMM_NAME = "vit_small_patch14_dinov2.lvd142m"
TOKEN_WIDTH = 384
PATCH_PX = 14
TOKEN_STRIDE = 16


class Dinov2Backbone(nn.Module):
    """RGB from 0 to 1 in; features at strides 8, 16 and 32 out."""

    channels = tuple(
        mobile + tokens
        for mobile, tokens in zip(MobileBackbone.channels, (0, 2 * TOKEN_WIDTH, TOKEN_WIDTH), strict=True)
    )

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        self.mobile = MobileBackbone(pretrained)
        transformer: Any = timm.create_model(TIMM_NAME, pretrained=pretrained, drop_path_rate=0.1)
        self.embed = transformer.patch_embed.proj
        self.norm = transformer.norm
        self.early = transformer.blocks[:6]
        self.late = transformer.blocks[6:]
        # `summary` (the class token) and `places` (the position embedding) are keys in stored weights.
        positions = transformer.pos_embed.detach()
        self.summary = nn.Parameter(transformer.cls_token.detach() + positions[:, :1])
        self.places = nn.Parameter(positions[:, 1:].mT.unflatten(2, transformer.patch_embed.grid_size).contiguous())

    def transformer_parameters(self) -> list[nn.Parameter]:
        """Every parameter that `compute_tokens` depends on."""
        modules = nn.ModuleList([self.embed, self.early, self.late, self.norm])
        return [self.summary, self.places, *modules.parameters()]

    def compute_tokens(self, rgb: Tensor) -> Tensor:
        """(batch, 2 * TOKEN_WIDTH, rows, columns) at stride 16: the tokens after block 6, then after the last block."""
        # Scaled so that one patch covers one cell at stride 16.
        scaled = functional.interpolate(rgb, scale_factor=PATCH_PX / TOKEN_STRIDE, mode="bilinear")
        patches = self.embed((scaled - MEAN) / DEVIATION)
        batch_size, _, rows, columns = patches.shape
        patches = patches + functional.interpolate(self.places, (rows, columns), mode="bilinear")
        sequence = torch.cat([self.summary.expand(batch_size, -1, -1), patches.flatten(2).transpose(1, 2)], dim=1)
        halfway = self.early(sequence)
        tokens = torch.cat([functional.layer_norm(halfway, (TOKEN_WIDTH,)), self.norm(self.late(halfway))], dim=2)
        return tokens[:, 1:].reshape(batch_size, rows, columns, 2 * TOKEN_WIDTH).permute(0, 3, 1, 2)

    def forward(self, rgb: Tensor, tokens: Tensor | None = None) -> list[Tensor]:
        """`tokens`, if given, are a cached result of `compute_tokens`."""
        fine, middle, coarse = self.mobile(rgb)
        if tokens is None:
            tokens = self.compute_tokens(rgb)
        tokens = tokens.to(middle.dtype)
        pooled = functional.avg_pool2d(tokens[:, TOKEN_WIDTH:], 2)
        return [fine, torch.cat([middle, tokens], dim=1), torch.cat([coarse, pooled], dim=1)]
