"""Paste small views of one class into a training picture: distant workers, as a mounted camera sees them."""

import numpy as np
from numpy.typing import NDArray

Rectangle = tuple[int, int, int, int]

HEIGHT_PX = (40, 160)
HIDDEN_SHARE = 0.5


def paste_places(count: int, size: tuple[int, int], cell_px: int, rng: np.random.Generator) -> list[Rectangle]:
    """Upright rectangles whose edges lie between cells, so that no cell mixes two sets' labels."""
    places = []
    for _ in range(count):
        height = min(np.exp(rng.uniform(*np.log(HEIGHT_PX))), size[1] / 2)
        cells = np.ceil(height * np.array([rng.uniform(0.6, 1.2), 1]) / cell_px).astype(int)
        corner = rng.integers(0, np.array(size) // cell_px - cells + 1)
        x1, y1, x2, y2 = (np.concatenate([corner, corner + cells]) * cell_px).tolist()
        places.append((x1, y1, x2, y2))
    return places


def hidden_by(place: Rectangle, xyxy: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Which of (n, 4) boxes are mostly behind the rectangle."""
    covered = (np.minimum(xyxy[:, 2:], place[2:]) - np.maximum(xyxy[:, :2], place[:2])).clip(0).prod(axis=1)
    return np.asarray(covered > HIDDEN_SHARE * (xyxy[:, 2:] - xyxy[:, :2]).prod(axis=1))
