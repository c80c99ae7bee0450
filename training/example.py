"""One picture with its labels, as training and evaluation use it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from engines.images import Rgb, decode_image, read_image


@dataclass(frozen=True, slots=True)
class Example:
    """`xyxy` is (n, 4) from 0 to 1. An `ignored` box is a region to learn nothing of its class from.

    `background` says per class how far an unboxed place counts as not that class: 1 where the class is
    labelled completely, 0 where it is unlabelled.
    """

    picture: Path | bytes | Rgb
    xyxy: NDArray[np.float32]
    class_id: NDArray[np.int64]
    ignored: NDArray[np.bool_]
    background: NDArray[np.float32]
    repeat: float = 1.0
    scale: tuple[float, float] = (1.0, 1.0)

    def rgb(self) -> Rgb:
        if isinstance(self.picture, Path):
            return read_image(self.picture)
        return decode_image(self.picture, "a picture") if isinstance(self.picture, bytes) else self.picture
