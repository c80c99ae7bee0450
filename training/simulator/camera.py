"""A pinhole camera in a world of metres, where x runs right, y away and z up."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class Camera:
    """`yaw` turns it left from the y axis and `pitch` tips it down. Angles are in radians."""

    position: tuple[float, float, float]
    yaw: float
    pitch: float
    field_of_view: float

    def matrix(self, size: tuple[int, int]) -> Points:
        """The 3x4 projection into a picture of (width, height)."""
        level = np.array([-math.sin(self.yaw), math.cos(self.yaw), 0])
        forward = level * math.cos(self.pitch) - np.array([0, 0, math.sin(self.pitch)])
        right = np.array([level[1], -level[0], 0])
        rotation = np.stack([right, np.cross(forward, right), forward])
        focal = size[0] / 2 / math.tan(self.field_of_view / 2)
        intrinsics = np.array([[focal, 0, size[0] / 2], [0, focal, size[1] / 2], [0, 0, 1]])
        return np.asarray(intrinsics @ np.column_stack([rotation, -rotation @ self.position]))

    def project(self, points: Points, size: tuple[int, int]) -> Points:
        """Map (..., 3) points to pixel x, pixel y and depth in metres."""
        matrix = self.matrix(size)
        seen: Points = points @ matrix[:, :3].T + matrix[:, 3]
        seen[..., :2] /= np.maximum(seen[..., 2:], 1e-6)
        return seen
