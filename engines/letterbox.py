"""Fit a frame into one of a model's few input shapes."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from engines.images import Image, Rgb
from engines.spec import ModelSpec

PAD_VALUE = 114


@dataclass(frozen=True, slots=True)
class Placement:
    """A frame of `source` size, resized to `scaled`, with its top left at `corner` of `canvas`. All are (x, y).

    A `foreign` model gives the boxes that it gives in Darknet or Ultralytics only if it is treated as they do:
    shrunk in one bilinear step, and with duplicates suppressed before boxes are clipped.
    """

    source: tuple[int, int]
    scaled: tuple[int, int]
    canvas: tuple[int, int]
    corner: tuple[int, int] = (0, 0)
    foreign: bool = False

    def paint(self, image: Image, canvas: Rgb) -> None:
        left, top = self.corner
        right, bottom = left + self.scaled[0], top + self.scaled[1]
        pixels = cv2.resize(image.rgb(self.source), self.scaled) if self.foreign else image.rgb(self.scaled)
        canvas[top:bottom, left:right] = pixels
        canvas[:top] = canvas[bottom:] = canvas[:, :left] = canvas[:, right:] = PAD_VALUE

    def to_source(self, xyxy: NDArray[np.float32]) -> NDArray[np.float32]:
        """Map (n, 4) boxes from the canvas to the frame's pixels, clipped to the frame."""
        limit, scaled, corner = np.array([self.source * 2, self.scaled * 2, self.corner * 2], np.float32)
        placed: NDArray[np.float32] = np.clip((xyxy - corner) * (limit / scaled), 0, limit)
        return placed


def place(size: tuple[int, int], spec: ModelSpec) -> Placement:
    canvases = spec.canvases
    if spec.resize == "stretch":
        return Placement(size, canvases[0], canvases[0], foreign=True)
    scale = min(room / side for room, side in zip(canvases[-1], size, strict=True))
    width, height = (max(1, round(side * scale)) for side in size)
    canvas = next(shape for shape in canvases if shape[0] >= width and shape[1] >= height)
    if spec.resize == "centre":
        corner = ((canvas[0] - width) // 2, (canvas[1] - height) // 2)
        return Placement(size, (width, height), canvas, corner, foreign=True)
    return Placement(size, (width, height), canvas)
