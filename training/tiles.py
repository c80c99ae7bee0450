"""Cut a randomly scaled, tilted and flipped tile from a picture, and move its boxes to match."""

import math
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from engines.images import Rgb, resize
from engines.letterbox import PAD_VALUE
from training.colour import factor
from training.example import Example
from training.recipe import Augmentation

AIM_AT_AN_OBJECT = 0.8
MIN_FILL = 0.8
MIN_VISIBLE_SHARE = 0.3
MIN_SIDE_PX = 2.5


@dataclass(frozen=True, slots=True)
class Tile:
    """`xyxy` is in the tile's pixels. Boxes that are mostly cut off or tiny have become `ignored`."""

    rgb: Rgb
    xyxy: NDArray[np.float32]
    class_id: NDArray[np.int64]
    ignored: NDArray[np.bool_]


def cut_tile(
    example: Example,
    size: tuple[int, int],
    input_size: int,
    settings: Augmentation,
    rng: np.random.Generator,
    aim: int | None = None,
) -> Tile:
    """A scale of 1 shows objects at the size that they have when the whole picture is detected in.

    With `aim`, the tile holds the whole of an object of that class.
    """
    rgb = example.rgb()
    source, tile = np.array(rgb.shape[1::-1], float), np.array(size, float)
    low, high = np.log(sorted(example.scale))
    # Small scales are left to small tiles: in a large one they would spend the step on padding.
    low = min(high, max(low, math.log(MIN_FILL * tile.max() / input_size)))
    stretch = math.sqrt(factor(rng, settings.aspect))
    shown = source * input_size / source.max() * math.exp(low + (high - low) * rng.random())
    shown *= [stretch, 1 / stretch]

    focus = rng.random(2)
    if (target := _pick_target(example, aim, rng)) is not None:
        focus = (target[:2] + target[2:]) / 2
        # Shrink until the object just about fits, or small tiles would hold only parts of large ones.
        fill = rng.uniform(0.8, 1.2) if aim is None else rng.uniform(0.5, 0.85)
        shown /= max(1, ((target[2:] - target[:2]) * shown / tile).max() / fill)
        play = np.maximum(tile - (target[2:] - target[:2]) * shown, 0.25 * tile)
    else:
        play = tile
    corner = tile / 2 - focus * shown + rng.uniform(-0.5, 0.5, 2) * play
    corner = corner.clip(np.minimum(tile - shown, 0), np.maximum(tile - shown, 0))

    # From 0..1 picture coordinates to the tile's.
    matrix = _disturbance(tile, settings, rng) @ _scale_and_shift(shown, corner)
    if (shown < 0.6 * source).all():
        rgb = resize(rgb, (max(1, round(shown[0] * 1.2)), max(1, round(shown[1] * 1.2))))
    pixel = 1 / np.array(rgb.shape[1::-1])
    between_centres = _scale_and_shift(np.ones(2), np.full(2, -0.5)) @ matrix @ _scale_and_shift(pixel, pixel / 2)
    warped = cv2.warpPerspective(rgb, between_centres, size, borderValue=(PAD_VALUE,) * 3)

    moved = _move_boxes(example.xyxy, matrix)
    clipped = moved.clip(0, np.tile(tile, 2)).astype(np.float32)
    sides, whole_sides = clipped[:, 2:] - clipped[:, :2], moved[:, 2:] - moved[:, :2]
    unclear = (sides.prod(1) < MIN_VISIBLE_SHARE * whole_sides.prod(1)) | (sides.min(1) < MIN_SIDE_PX)
    seen = sides.min(1) > 0
    return Tile(cast(Rgb, warped), clipped[seen], example.class_id[seen], (example.ignored | unclear)[seen])


def _pick_target(example: Example, aim: int | None, rng: np.random.Generator) -> NDArray[np.float32] | None:
    """A box to keep in view. Each class is as likely, so one forklift isn't lost among fifty pallets."""
    present = np.unique(example.class_id[~example.ignored])
    if aim is None and (not len(present) or rng.random() > AIM_AT_AN_OBJECT):
        return None
    boxes = example.xyxy[(example.class_id == (rng.choice(present) if aim is None else aim)) & ~example.ignored]
    return cast(NDArray[np.float32], boxes[rng.integers(len(boxes))])


def _scale_and_shift(scale: NDArray[np.float64], shift: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.array([[scale[0], 0, shift[0]], [0, scale[1], shift[1]], [0, 0, 1]])


def _disturbance(tile: NDArray[np.float64], settings: Augmentation, rng: np.random.Generator) -> NDArray[np.float64]:
    """A flip, and half the time a roll and the keystone of a tilted camera, about the tile's centre."""
    tilt = math.radians(settings.tilt_degrees) * (rng.random() < 0.5)
    roll, keystone = rng.uniform(-tilt, tilt), rng.uniform(-tilt, tilt) * 4 / tile.max()
    flip = -1 if rng.random() < settings.flip else 1
    cos, sin = math.cos(roll), math.sin(roll)
    about_origin = np.array([[flip * cos, -sin, 0], [flip * sin, cos, 0], [0, keystone, 1]])
    return np.asarray(_scale_and_shift(np.ones(2), tile / 2) @ about_origin @ _scale_and_shift(np.ones(2), -tile / 2))


def _move_boxes(xyxy: NDArray[np.float32], matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    """Average the bounds of the moved corners and of the moved edge midpoints: corners alone overshoot."""
    x1, y1, x2, y2 = xyxy.T
    x, y = (x1 + x2) / 2, (y1 + y2) / 2
    xs = np.stack([x1, x2, x1, x2, x, x, x1, x2], axis=1)
    ys = np.stack([y1, y1, y2, y2, y1, y2, y, y], axis=1)
    points = np.stack([xs, ys, np.ones_like(xs)], axis=2) @ matrix.T
    # Points beyond the keystone's horizon go far outside the tile instead of wrapping round into it.
    flat = (points[..., :2] / np.maximum(points[..., 2:], 1e-3)).reshape(-1, 2, 4, 2)
    return np.concatenate([flat.min(axis=2).mean(axis=1), flat.max(axis=2).mean(axis=1)], axis=1)
