"""Changes of colour and picture quality that cameras make."""

import math
from typing import cast

import cv2
import numpy as np

from engines.images import Rgb, resize
from training.recipe import Augmentation

LUMA = np.array([0.299, 0.587, 0.114])
# The cross product with the grey axis, for turning hues about it.
ABOUT_GREY = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / math.sqrt(3)


def factor(rng: np.random.Generator, limit: float) -> float:
    """A factor from 1 / limit to limit, as likely to halve as to double."""
    return float(limit ** rng.uniform(-1, 1))


def recolour(rgb: Rgb, settings: Augmentation, rng: np.random.Generator) -> Rgb:
    """Hue, saturation, exposure and contrast in one pass; now and then grey, as at night, or in any colours."""
    angle = rng.uniform(-1, 1) * (0.5 if rng.random() < settings.any_hue else settings.hue) * math.tau
    hue = np.eye(3) + math.sin(angle) * ABOUT_GREY + (1 - math.cos(angle)) * ABOUT_GREY @ ABOUT_GREY
    saturation = 0 if rng.random() < settings.grey else factor(rng, settings.saturation)
    exposure, contrast = factor(rng, settings.exposure), factor(rng, math.sqrt(settings.exposure))
    matrix = exposure * contrast * (saturation * hue + (1 - saturation) * LUMA)
    offset = np.full(3, 110 * exposure * (1 - contrast))
    return cast(Rgb, cv2.transform(rgb, np.column_stack([matrix, offset]).astype(np.float32)))


def darken(rgb: Rgb, rng: np.random.Generator) -> Rgb:
    """Underexposure with sensor noise, as in an unlit aisle or a trailer."""
    gain = rng.uniform(0.2, 0.55)
    noise_gain = rng.uniform(0, 0.05)
    return cast(Rgb, cv2.addWeighted(rgb, gain, _noise(rgb.shape, rng), noise_gain, -128 * noise_gain))


def degrade(rgb: Rgb, rng: np.random.Generator) -> Rgb:
    """Blur, sharpening, sensor noise, a starved video stream or heavy JPEG compression."""
    kind = rng.integers(5)
    if kind == 0:
        return cast(Rgb, cv2.blur(rgb, (int(rng.choice([3, 5])), int(rng.choice([1, 3])))))
    if kind == 1:
        amount = rng.uniform(0.5, 2)
        return cast(Rgb, cv2.addWeighted(rgb, 1 + amount, cv2.GaussianBlur(rgb, (3, 3), 0), -amount, 0))
    if kind == 2:
        strength = rng.uniform(0.03, 0.14)
        return cast(Rgb, cv2.addWeighted(rgb, 1, _noise(rgb.shape, rng), strength, -128 * strength))
    if kind == 3:
        # H.264 short of bits loses texture and colour detail, and its deblocking filter hides the blocks.
        height, width = rgb.shape[:2]
        small = resize(rgb, (math.ceil(width * (share := rng.uniform(0.5, 0.9))), math.ceil(height * share)))
        return cast(Rgb, cv2.resize(_compressed(small, int(rng.integers(20, 50))), (width, height)))
    return _compressed(rgb, int(rng.integers(15, 60)))


def _compressed(rgb: Rgb, quality: int) -> Rgb:
    _, jpeg = cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, quality])
    return cast(Rgb, cv2.imdecode(jpeg, cv2.IMREAD_COLOR))


def blank(width: int, height: int, rng: np.random.Generator) -> Rgb:
    """A picture of nothing: from black or a wall of any colour to blotches and pure noise."""
    grain = int(rng.choice([1, 2, 8, 40]))
    blotches = cv2.resize(_noise((height // grain + 1, width // grain + 1, 3), rng), (width, height))
    # Mostly a faint tint, such as a dark sensor or INT8's rounding gives; sometimes the blue of a lost signal.
    colour = np.clip(rng.uniform(-80, 280), 0, 255) + rng.normal(size=3) * rng.choice([0, 3, 10, 100])
    strength = rng.random() ** 4
    return cast(Rgb, (blotches * strength + colour.clip(0, 255) * (1 - strength)).astype(np.uint8))


def _noise(shape: tuple[int, ...], rng: np.random.Generator) -> Rgb:
    return rng.integers(0, 256, shape, dtype=np.uint8)
