"""Add DINOv2's tokens to the features of a trained `yolov4-edge`."""

from torch import Tensor, nn

from engines.networks.dinov2 import TOKEN_WIDTH
from engines.networks.layers import conv, relu

HIDDEN_CHANNELS = 256
ENCODED_CHANNELS = 192
CHANNEL_DROPOUT = 0.1


class TokenAdapter(nn.Module):
    """The projections are zero-initialised, so a new network computes exactly what the edge model does."""

    def __init__(self, backbone_channels: tuple[int, int, int], neck_channels: tuple[int, int, int]) -> None:
        super().__init__()
        self.encode = nn.Sequential(
            nn.Dropout2d(CHANNEL_DROPOUT),
            conv(2 * TOKEN_WIDTH, HIDDEN_CHANNELS, activation=relu),
            conv(HIDDEN_CHANNELS, ENCODED_CHANNELS, 3, activation=relu),
        )
        self.to_backbone = LevelProjections(backbone_channels)
        self.to_neck = LevelProjections(neck_channels)


class LevelProjections(nn.Module):
    """Projects encoded tokens at stride 16 to strides 8, 16 and 32, and adds them to the features there."""

    def __init__(self, channels: tuple[int, int, int]) -> None:
        super().__init__()
        fine, middle, coarse = channels
        self.levels = nn.ModuleList(
            [
                # Sub-pixel convolution gives each of a token's four cells its own weights.
                nn.Sequential(_build_zero_projection(4 * fine), nn.PixelShuffle(2)),
                _build_zero_projection(middle),
                nn.Sequential(nn.AvgPool2d(2), _build_zero_projection(coarse)),
            ]
        )

    def forward(self, features: list[Tensor], encoded: Tensor) -> list[Tensor]:
        return [feature + project(encoded) for feature, project in zip(features, self.levels, strict=True)]


def _build_zero_projection(output_channels: int) -> nn.Module:
    projection = nn.Conv2d(ENCODED_CHANNELS, output_channels, 1, bias=False)
    nn.init.zeros_(projection.weight)
    return projection
