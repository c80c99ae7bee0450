"""The layers of YOLOv3 and YOLOv4-tiny, and the published networks' anchors."""

from engines.darknet.cfg import section_text

# Level by level, finest first. YOLOv4-tiny's two levels share one.
ANCHORS = {
    "yolov4": ((12, 16), (19, 36), (40, 28), (36, 75), (76, 55), (72, 146), (142, 110), (192, 243), (459, 401)),
    "yolov3": ((10, 13), (16, 30), (33, 23), (30, 61), (62, 45), (59, 119), (116, 90), (156, 198), (373, 326)),
    "yolov4-tiny": ((23, 27), (37, 58), (81, 82), (81, 82), (135, 169), (344, 319)),
}
NET = section_text("net", width=416, height=416)


def _conv(filters: int, size: int = 1, stride: int = 1) -> str:
    options = {"filters": filters, "size": size, "stride": stride}
    return section_text("convolutional", batch_normalize=1, pad=1, activation="leaky", **options)


def _route(*layers: int, **options: int) -> str:
    return section_text("route", layers=",".join(map(str, layers)), **options)


def _head(width: int) -> str:
    return _conv(2 * width, 3) + section_text("convolutional") + section_text("yolo", num=3)


def _finer(width: int, lateral: int) -> str:
    """From the layer before the last head, up to the resolution of layer number `lateral`, and joined with it."""
    return _route(-4) + _conv(width) + section_text("upsample") + _route(-1, lateral)


def _yolov3() -> str:
    def stage(width: int, blocks: int) -> str:
        residual = _conv(width // 2) + _conv(width, 3) + section_text("shortcut", **{"from": -3})
        return _conv(width, 3, 2) + residual * blocks

    def level(width: int) -> str:
        return (_conv(width) + _conv(2 * width, 3)) * 2 + _conv(width) + _head(width)

    darknet53 = _conv(32, 3) + stage(64, 1) + stage(128, 2) + stage(256, 8) + stage(512, 8) + stage(1024, 4)
    return NET + darknet53 + level(512) + _finer(256, 61) + level(256) + _finer(128, 36) + level(128)


def _yolov4_tiny() -> str:
    def stage(width: int) -> str:
        inner = _route(-1, groups=2, group_id=1) + _conv(width // 2, 3) * 2 + _route(-1, -2) + _conv(width)
        return _conv(width, 3) + inner + _route(-6, -1) + section_text("maxpool", size=2, stride=2)

    backbone = _conv(32, 3, 2) + _conv(64, 3, 2) + stage(64) + stage(128) + stage(256) + _conv(512, 3)
    return NET + backbone + _conv(256) + _head(256) + _finer(128, 23) + _head(128)


CFGS = {"yolov3": _yolov3(), "yolov4-tiny": _yolov4_tiny()}
