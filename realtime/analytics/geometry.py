"""Points, boxes and polygons in a plane."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]

_TO_FOOT = np.array([[0.5, 0], [0, 0], [0.5, 0], [0, 1]])


def feet(xyxy: Floats) -> Floats:
    """The bottom centres of (..., 4) boxes: where they meet the floor."""
    return np.asarray(xyxy @ _TO_FOOT)


def girth(xyxy: Floats) -> Floats:
    """The side of a square of each box's area."""
    return np.sqrt(np.abs((xyxy[..., 2] - xyxy[..., 0]) * (xyxy[..., 3] - xyxy[..., 1])))


def cross(a: Floats, b: Floats) -> Floats:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def length(vectors: Floats) -> Floats:
    return np.hypot(vectors[..., 0], vectors[..., 1])


def nearest_on_segment(point: Floats, start: Floats, end: Floats) -> Floats:
    """All three are (..., 2), and broadcast."""
    along = end - start
    share = ((point - start) * along).sum(axis=-1) / np.maximum((along * along).sum(axis=-1), 1e-12)
    return np.asarray(start + share.clip(0, 1)[..., None] * along)


class Area:
    """A polygon in a picture, from 0 to 1."""

    def __init__(self, polygon: Sequence[tuple[float, float]]) -> None:
        self._start = np.array(polygon, float)
        self._end = np.roll(self._start, -1, axis=0)
        run, rise = (self._end - self._start).T
        self._slope = run / np.where(rise == 0, 1, rise)

    def holds(self, points: Floats) -> Flags:
        """For (n, 2) points. One on the picture's edge is inside a polygon that reaches that edge."""
        within = points.clip(1e-4, 1 - 1e-4)
        x, y = within[:, :1], within[:, 1:]
        spans = (self._start[:, 1] > y) != (self._end[:, 1] > y)
        return np.asarray(
            np.logical_xor.reduce(spans & (x < self._start[:, 0] + (y - self._start[:, 1]) * self._slope), axis=1)
        )

    def pixels_from_edge(self, pixel: Floats, size: tuple[int, int]) -> float:
        return float(length(nearest_on_segment(pixel, self._start * size, self._end * size) - pixel).min())


def polygon_fault(polygon: Sequence[tuple[float, float]]) -> str | None:
    if len(set(polygon)) < 3:
        return "a polygon needs three or more different points"
    start = np.array(polygon, float)
    edge = np.roll(start, -1, axis=0) - start
    offset = start[None] - start[:, None]
    straddles = cross(edge[:, None], offset) * cross(edge[:, None], offset + edge[None]) < -1e-15
    if (straddles & straddles.T).any():
        return "its edges cross; list the points in order round the outline"
    if abs(cross(start, edge).sum()) < 1e-7:
        return "its points lie on one line"
    return None
