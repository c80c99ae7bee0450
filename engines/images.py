"""Pictures that can be had at any size, so that nobody converts more pixels than they need."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from engines.errors import PalletwatchError

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff"})

Rgb = NDArray[np.uint8]


class Image(Protocol):
    @property
    def size(self) -> tuple[int, int]:
        """Width and height of the upright picture."""

    def rgb(self, size: tuple[int, int]) -> Rgb:
        """The upright picture at (width, height), as (height, width, 3). Callers must not write to it."""


@dataclass(frozen=True, slots=True)
class ArrayImage:
    pixels: Rgb

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]

    def rgb(self, size: tuple[int, int]) -> Rgb:
        return resize(self.pixels, size)


def resize(pixels: Rgb, size: tuple[int, int]) -> Rgb:
    """Resize to (width, height) without aliasing: exact halvings, which are quick, then bilinear."""
    while pixels.shape[1] >= 2 * size[0] and pixels.shape[0] >= 2 * size[1]:
        half = (pixels.shape[1] // 2, pixels.shape[0] // 2)
        pixels = cast(Rgb, cv2.resize(pixels, half))
    return pixels if pixels.shape[1::-1] == size else cast(Rgb, cv2.resize(pixels, size))


def media_in(folder: Path, suffixes: frozenset[str] = IMAGE_SUFFIXES) -> list[Path]:
    """Files in and below a folder, with frame2 before frame10. Hidden ones, such as macOS leaves, are skipped."""
    found = (
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )
    return sorted(found, key=lambda path: (re.sub(r"\d+", lambda number: number[0].zfill(20), str(path)), path))


def decode_image(data: bytes, name: str) -> Rgb:
    """Decode to 8-bit RGB, turned upright as its EXIF data says."""
    try:
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB) if data else None
    except cv2.error as error:  # raised for a header that declares over 2**30 pixels
        raise PalletwatchError(f"{name} is too large to decode; scale it down or remove it.") from error
    if pixels is None:
        raise PalletwatchError(f"{name} is damaged or is not a picture; replace or remove it.")
    return cast(Rgb, pixels)


def read_image(path: Path) -> Rgb:
    return decode_image(path.read_bytes(), str(path))
