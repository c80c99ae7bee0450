"""Shrink a camera's usual 8-bit planes before making them RGB. FFmpeg's scaler takes three times as long."""

from functools import cache
from typing import cast

import av
import cv2
import numpy as np
from numpy.typing import NDArray

from engines.images import Rgb, resize

FORMATS = ("yuv420p", "yuvj420p")
FULL_RANGE = 2
# Red's and blue's shares of luma, by FFmpeg's number for the colour space. Any other is taken for BT.601.
LUMA_SHARES = {1: (0.2126, 0.0722), 9: (0.2627, 0.0593)}
BT601 = (0.299, 0.114)


def shrunk_rgb(frame: av.VideoFrame, size: tuple[int, int]) -> Rgb | None:
    """None for other formats, and where it would have to be enlarged."""
    if frame.format.name not in FORMATS or size[0] >= frame.width or frame.planes[0].line_size < 0:
        return None
    planes = [
        resize(np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width], size)
        for plane in frame.planes
    ]
    is_full = frame.color_range == FULL_RANGE or frame.format.name == "yuvj420p"
    return cast(Rgb, cv2.transform(cv2.merge(planes), _to_rgb(frame.colorspace, is_full)))


@cache
def _to_rgb(colour_space: int, full_range: bool) -> NDArray[np.float32]:
    red, blue = LUMA_SHARES.get(colour_space, BT601)
    luma = np.array([red, 1 - red - blue, blue])
    from_rgb = np.stack([luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)])
    matrix = np.linalg.inv(from_rgb) * (1 if full_range else 255 / np.array([219, 224, 224]))
    return np.column_stack([matrix, -matrix @ [0 if full_range else 16, 128, 128]]).astype(np.float32)
