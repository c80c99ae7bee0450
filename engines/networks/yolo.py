"""`yolov4` as published, `yolov4-edge`, or `yolov4-dinov2`."""

from torch import Tensor, nn

from engines.networks.cspdarknet import CSPDarknet53
from engines.networks.dinov2 import Dinov2Backbone
from engines.networks.head import Head, OneStage
from engines.networks.mobile import MobileBackbone
from engines.networks.neck import BROAD, PUBLISHED, SLIM, Neck
from engines.networks.token_adapter import TokenAdapter
from engines.spec import ModelSpec


class Yolo(OneStage):
    backbone: MobileBackbone | Dinov2Backbone | CSPDarknet53
    head: Head

    def __init__(self, spec: ModelSpec, pretrained_backbone: bool = False) -> None:
        super().__init__(spec)
        if spec.architecture == "yolov4-edge":
            self.backbone = MobileBackbone(pretrained_backbone)
            shape = SLIM
        elif spec.architecture == "yolov4-dinov2":
            self.backbone = Dinov2Backbone(pretrained_backbone)
            shape = SLIM if spec.token_adapter else BROAD
        else:
            self.backbone = CSPDarknet53(spec.width)
            shape = PUBLISHED.scale_widths(spec.width)
        self.adapter = TokenAdapter(MobileBackbone.channels, shape.widths) if spec.token_adapter else None
        self.neck = Neck(MobileBackbone.channels if spec.token_adapter else self.backbone.channels, shape)
        self.head = Head(spec, shape)

    def compute_features(self, rgb: Tensor, tokens: Tensor | None = None) -> tuple[list[Tensor], list[Tensor]]:
        """The neck's inputs and its outputs. `tokens` are a cached result of `Dinov2Backbone.compute_tokens`."""
        if self.adapter is None:
            features = self.backbone(rgb) if tokens is None else self.backbone(rgb, tokens)
            return features, self.neck(features)
        assert isinstance(self.backbone, Dinov2Backbone)
        encoded = self.adapter.encode(self.backbone.compute_tokens(rgb) if tokens is None else tokens.to(rgb.dtype))
        features = self.adapter.to_backbone(self.backbone.mobile(rgb), encoded)
        return features, self.adapter.to_neck(self.neck(features), encoded)

    def compute(self, rgb: Tensor) -> list[Tensor]:
        _, neck_features = self.compute_features(rgb)
        maps: list[Tensor] = self.head(neck_features)
        return maps

    def predictors(self) -> list[nn.Module]:
        return [level.get_submodule("1") for level in self.head.levels]

    def stages(self) -> list[nn.Module]:
        neck, (fine, middle, coarse) = self.neck, self.head.levels
        stages = [self.backbone, neck.pyramid, neck.down16, neck.down8, fine, neck.up16, middle, neck.up32, coarse]
        return stages if self.adapter is None else [*stages, self.adapter]
