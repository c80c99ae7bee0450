"""The network for a spec."""

from engines.errors import SettingsError
from engines.networks.network import Network
from engines.spec import TWO_STAGE, ModelSpec


def build_network(spec: ModelSpec, pretrained_backbone: bool = False) -> Network:
    """With fresh weights. Darknet's backbones have no pretrained ones to download."""
    if spec.architecture == "ultralytics":
        raise SettingsError("An Ultralytics file can be run, but not trained or exported; give a model folder.")
    if spec.architecture in TWO_STAGE:
        from engines.networks.two_stage.faster_rcnn import FasterRcnn

        return FasterRcnn(spec, pretrained_backbone)
    if spec.architecture in ("yolov4", "yolov4-edge", "yolov4-dinov2"):
        from engines.networks.yolo import Yolo

        return Yolo(spec, pretrained_backbone)
    from engines.darknet.network import Darknet

    return Darknet(spec)
