"""Solids as coloured quadrilaterals."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from training.simulator.camera import Points

Triple = Sequence[float] | Points

# Corners of a unit cube's faces, anticlockwise from outside.
CUBE = np.array(
    [
        [[int(digit) for digit in corner] for corner in face.split()]
        for face in (
            "001 101 111 011",
            "000 010 110 100",
            "000 100 101 001",
            "110 010 011 111",
            "010 000 001 011",
            "100 110 111 101",
        )
    ]
)
ROD_SIDES = 8


@dataclass(frozen=True, slots=True)
class Mesh:
    quads: Points  # (n, 4, 3), anticlockwise from outside
    colours: Points  # (n, 3) RGB

    def placed(self, x: float, y: float, z: float = 0, heading: float = 0) -> "Mesh":
        """Turned anticlockwise about the vertical by `heading`, then moved."""
        cos, sin = math.cos(heading), math.sin(heading)
        return Mesh(self.quads @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]) + (x, y, z), self.colours)


def join(meshes: Iterable[Mesh]) -> Mesh:
    parts = list(meshes)
    return Mesh(np.concatenate([part.quads for part in parts]), np.concatenate([part.colours for part in parts]))


def block(base: Triple, size: Triple, colour: Triple) -> Mesh:
    """An upright cuboid whose underside is centred on `base`."""
    return Mesh((CUBE - (0.5, 0.5, 0)) * size + base, np.tile(colour, (len(CUBE), 1)))


def rod(start: Triple, end: Triple, radii: tuple[float, float], colour: Triple) -> Mesh:
    """A capped, tapering cylinder."""
    ends = np.array([start, end], float)
    axis = (ends[1] - ends[0]) / np.linalg.norm(ends[1] - ends[0])
    across = np.cross(axis, (0.6, 0.8, 0.01))
    across /= np.linalg.norm(across)
    angles = np.arange(ROD_SIDES)[:, None] * math.tau / ROD_SIDES
    ring = np.cos(angles) * across + np.sin(angles) * np.cross(axis, across)
    low, high = ends[0] + ring * radii[0], ends[1] + ring * radii[1]
    sides = np.stack([low, np.roll(low, -1, 0), np.roll(high, -1, 0), high], axis=1)
    fan = np.array([[0, corner, corner + 1, corner + 2] for corner in range(1, ROD_SIDES - 2, 2)])
    quads = np.concatenate([sides, high[fan], low[fan[:, ::-1]]])
    return Mesh(quads, np.tile(colour, (len(quads), 1)))
