"""What stands in a warehouse, each at the origin and facing along x. Sizes are in metres."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.random import Generator

from training.simulator.camera import Points
from training.simulator.mesh import Mesh, Triple, block, join, rod

PALLET_HEIGHT = 0.15
BAY_WIDTH, RACK_DEPTH = 2.9, 1.0
FORK_REACH, SEAT = 1.55, (-0.35, 0.0, 0.2)
DARK = (38, 39, 43)
PAINTS = ((232, 178, 28), (226, 104, 26), (188, 42, 36), (44, 118, 78), (46, 92, 160))


def pallet(rng: Generator) -> Mesh:
    wood = np.array([204, 172, 126]) * rng.uniform(0.75, 1.1)

    def timber(base: Triple, size: Triple) -> Mesh:
        return block(base, size, wood * rng.uniform(0.85, 1.08))

    along, across = (-0.53, 0, 0.53), (-0.34, 0, 0.34)
    parts = [timber((0, y, 0), (1.2, 0.12, 0.022)) for y in across]
    parts += [timber((x, y, 0.022), (0.14, 0.12, 0.084)) for x, y in product(along, across)]
    parts += [timber((x, 0, 0.106), (0.14, 0.8, 0.022)) for x in along]
    parts += [timber((0, y, 0.128), (1.2, 0.115, 0.022)) for y in np.linspace(-0.34, 0.34, 5)]
    return join(parts)


def load(rng: Generator, max_height: float) -> list[Mesh]:
    """What one pallet carries: a few large cartons, each an object, or one wrapped stack."""
    height = rng.uniform(0.6, 1) * max_height
    if rng.random() < 0.4:
        film = np.array([(206, 212, 218), (196, 180, 156), (120, 150, 196)][rng.integers(3)])
        return [
            join(
                block(
                    (0, 0, height * band / 7), (1.12 + slack, 0.74 + slack, height / 7), film * rng.uniform(0.86, 1.06)
                )
                for band, slack in enumerate(rng.uniform(0, 0.03, 7))
            )
        ]
    card = np.array([190, 148, 100]) * rng.uniform(0.8, 1.1)
    columns, layers = ((1, 1), (1, 1), (2, 1), (2, 2))[rng.integers(4)]
    size = (1.16 / columns - 0.03, 0.76, height / layers - 0.012)
    return [
        _carton(size, card * rng.uniform(0.9, 1.08)).placed(
            (column + 0.5 - columns / 2) * 1.16 / columns, rng.uniform(-0.02, 0.02), layer * height / layers
        )
        for column, layer in product(range(columns), range(layers))
    ]


def _carton(size: tuple[float, float, float], card: Triple) -> Mesh:
    x, y, z = size
    tape = block((0, 0, z * 0.75), (0.07, y + 0.006, z * 0.25 + 0.004), np.array(card) * 0.78)
    label = block((x * 0.25, 0, z * 0.35), (0.15, y + 0.006, 0.11), (238, 238, 232))
    return join([block((0, 0, 0), size, card), tape, label])


def rack(bays: int, levels: tuple[float, ...], steel: Triple, beam: Triple) -> Mesh:
    """Bays run along x from the origin. `levels` are the heights of the beams' tops."""
    top, sides = levels[-1] + 1.2, (-RACK_DEPTH / 2, RACK_DEPTH / 2)
    parts = []
    for x in np.arange(bays + 1) * BAY_WIDTH:
        parts += [block((x, y, 0), (0.09, 0.08, top), steel) for y in sides]
        for brace, z in enumerate(np.arange(0.2, top - 0.9, 0.9)):
            parts.append(rod((x, sides[brace % 2], z), (x, -sides[brace % 2], z + 0.9), (0.018, 0.018), steel))
    for bay, y, z in product(range(bays), sides, levels):
        parts.append(block(((bay + 0.5) * BAY_WIDTH, y, z - 0.12), (BAY_WIDTH - 0.09, 0.05, 0.12), beam))
    return join(parts)


def forklift(paint: Triple) -> Mesh:
    parts = [
        block((-0.1, 0, 0.18), (1.7, 1.04, 0.42), paint),
        block((-0.5, 0, 0.6), (0.9, 1.0, 0.36), paint),
        rod((-0.85, 0, 0.25), (-0.85, 0, 1.1), (0.54, 0.48), np.array(paint) * 0.8),
        block((-0.3, 0, 0.96), (0.46, 0.5, 0.08), DARK),
        block((-0.55, 0, 1.0), (0.1, 0.48, 0.5), DARK),
        block((0.55, 0, 0.6), (0.24, 0.9, 0.5), DARK),
        rod((0.28, 0, 1.3), (0.26, 0, 1.33), (0.17, 0.17), DARK),
        rod((-0.7, 0.4, 2.14), (-0.7, 0.4, 2.28), (0.06, 0.05), (255, 150, 20)),
        block((0.94, 0, 0.25), (0.05, 0.98, 0.3), DARK),
    ]
    parts += [block((x, 0, 2.1), (0.09, 1.0, 0.04), DARK) for x in np.linspace(-0.72, 0.42, 6)]
    parts += [block((0.84, 0, z), (0.1, 0.7, 0.09), DARK) for z in (1.2, 2.3)]
    for side in (-1, 1):
        y = side * 0.48
        parts += [
            rod((0.62, y, 0.6), (0.42, y, 2.12), (0.04, 0.04), DARK),
            rod((-0.78, y, 0.95), (-0.72, y, 2.12), (0.04, 0.04), DARK),
            block((-0.15, y, 2.08), (1.2, 0.07, 0.07), DARK),
            block((0.84, side * 0.33, 0.1), (0.14, 0.11, 2.3), DARK),
            block((FORK_REACH - 0.05, side * 0.2, 0.2), (1.1, 0.1, 0.04), (72, 72, 76)),
        ]
        for x, radius in ((0.45, 0.32), (-0.75, 0.26)):
            parts.append(rod((x, side * 0.36, radius), (x, side * 0.58, radius), (radius, radius), (24, 24, 26)))
            parts.append(
                rod((x, side * 0.5, radius), (x, side * 0.59, radius), (radius / 2, radius / 2), (150, 150, 150))
            )
    return join(parts)


@dataclass(frozen=True, slots=True)
class Outfit:
    vest: Triple
    sleeves: Triple
    trousers: Triple
    skin: Triple
    hat: Triple


def outfit(rng: Generator) -> Outfit:
    def cloth() -> Triple:
        return np.asarray(np.array([40, 48, 70]) * rng.uniform(0.6, 1.7) + rng.uniform(-10, 14, 3))

    return Outfit(
        vest=[(212, 238, 44), (252, 122, 30), cloth()][rng.choice(3, p=(0.45, 0.4, 0.15))],
        sleeves=cloth(),
        trousers=cloth(),
        skin=np.array([228, 176, 146]) * rng.uniform(0.45, 1),
        hat=[(244, 244, 240), (246, 208, 40), (52, 40, 32)][rng.integers(3)],
    )


def worker(clothes: Outfit, stride_phase: float | None) -> Mesh:
    """Walking, at this phase of a stride in radians, or seated if it is None."""
    parts = [
        rod((0, 0, 1.46), (0.01, 0, 1.56), (0.05, 0.05), clothes.skin),
        rod((0.02, 0, 1.53), (0.02, 0, 1.68), (0.075, 0.1), clothes.skin),
        rod((0.02, 0, 1.67), (0.01, 0, 1.75), (0.125, 0.105), clothes.hat),
        rod((0.01, 0, 1.75), (0.01, 0, 1.79), (0.105, 0.05), clothes.hat),
    ]
    for side in (-1, 1):
        if stride_phase is None:
            thigh, shin, arm = 1.45, 0.2, 0.7
        else:
            swing = side * math.sin(stride_phase)
            thigh, arm = 0.42 * swing, -0.4 * swing
            shin = thigh - 0.55 * max(0, side * math.cos(stride_phase))
        hip, shoulder = np.array([0, side * 0.095, 0.92]), np.array([0, side * 0.22, 1.43])
        knee, elbow = _hang(hip, 0.44, thigh), _hang(shoulder, 0.3, arm)
        ankle, wrist = _hang(knee, 0.42, shin), _hang(elbow, 0.25, arm + 0.45)
        parts += [
            rod((0, side * 0.06, 0.9), (0, side * 0.085, 1.47), (0.125, 0.13), clothes.vest),
            rod((0, side * 0.07, 1.08), (0, side * 0.07, 1.13), (0.135, 0.135), (214, 216, 218)),
            rod(hip, knee, (0.098, 0.075), clothes.trousers),
            rod(knee, ankle, (0.075, 0.055), clothes.trousers),
            block(ankle + np.array([0.05, 0, -0.06]), (0.26, 0.1, 0.09), DARK),
            rod(shoulder, elbow, (0.06, 0.048), clothes.sleeves),
            rod(elbow, wrist, (0.048, 0.038), clothes.sleeves),
            rod(wrist, _hang(wrist, 0.11, arm + 0.45), (0.04, 0.03), clothes.skin),
        ]
    return join(parts)


def _hang(joint: Points, length: float, forward_angle: float) -> Points:
    return np.asarray(joint + length * np.array([math.sin(forward_angle), 0, -math.cos(forward_angle)]))
