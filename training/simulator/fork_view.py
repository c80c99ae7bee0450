"""Pallets as a camera on a truck's forks sees them: from near the floor, a few metres away, and often in dim light."""

import math
from itertools import product

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from engines.images import Rgb
from training.simulator import props
from training.simulator.camera import Camera
from training.simulator.mesh import Mesh, block, join
from training.simulator.render import Renderer, Sighting
from training.simulator.scene import LOOP_S, Scene, Thing

# The row of pallets stands in front of the scene's traffic, which forms the background.
ROW_Y = 2.4
ROW_PITCH_M = 1.55
PLASTIC_COLOURS = ((36, 38, 42), (40, 84, 168), (128, 132, 136), (160, 44, 40), (46, 112, 72))
DIM_PROBABILITY = 0.5


def build_pallet(rng: Generator) -> Mesh:
    """A block, stringer or plastic pallet, with either side towards the camera."""
    style = rng.choice(["block", "stringer", "plastic"], p=(0.55, 0.25, 0.2))
    if style == "block":
        mesh = props.pallet(rng)
    elif style == "stringer":
        mesh = _build_stringer_pallet(rng)
    else:
        mesh = _build_plastic_pallet(rng)
    # From fresh timber to weathered grey.
    greyness = rng.uniform(0, 0.7) * rng.random()
    colours = mesh.colours + greyness * (mesh.colours.mean(axis=1, keepdims=True) - mesh.colours)
    return Mesh(mesh.quads, colours * rng.uniform(0.65, 1.15))


def _build_stringer_pallet(rng: Generator) -> Mesh:
    wood = np.array([200, 168, 122]) * rng.uniform(0.7, 1.1)
    parts = [block((0, y, 0.02), (1.2, 0.045, 0.11), wood * rng.uniform(0.85, 1.05)) for y in (-0.42, 0, 0.42)]
    for z, board_count in ((0, 3), (0.13, rng.integers(5, 8))):
        for x in np.linspace(-0.54, 0.54, board_count):
            parts.append(block((x, 0, z), (0.12, 0.9, 0.02), wood * rng.uniform(0.85, 1.1)))
    return join(parts)


def _build_plastic_pallet(rng: Generator) -> Mesh:
    colour = np.array(PLASTIC_COLOURS[rng.integers(len(PLASTIC_COLOURS))], float)
    parts = [block((0, 0, 0.11), (1.2, 0.8, 0.04), colour)]
    parts += [
        block((x, y, 0), (0.16, 0.13, 0.11), colour * 0.9) for x, y in product((-0.52, 0, 0.52), (-0.33, 0, 0.33))
    ]
    if rng.random() < 0.6:
        parts += [block((0, y, 0), (1.2, 0.135, 0.025), colour) for y in (-0.33, 0, 0.33)]
    return join(parts)


class ForkViewScene(Scene):
    """A warehouse with a row of up to three pallets directly ahead of a low camera."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        rng = self._rng
        # Dozens of far boxes would outweigh the near pallet in the loss, so most of the stock is removed.
        stock_fraction = rng.random() ** 3
        positions = dict.fromkeys(thing.floor_xy for thing in self.fixed)
        stocked = {position for position in positions if rng.random() < stock_fraction}
        self.fixed = [thing for thing in self.fixed if thing.kind is None or thing.floor_xy in stocked]
        self._add_pallet(0)
        for x in (-ROW_PITCH_M, ROW_PITCH_M):
            if rng.random() < 0.35:
                self._add_pallet(x)
        distance_m = 1.3 * 3.5 ** rng.random()
        height_m = 0.12 * 9 ** rng.random()
        bearing = rng.uniform(-0.45, 0.45)
        self.camera = Camera(
            position=(distance_m * math.sin(bearing), ROW_Y - distance_m * math.cos(bearing), height_m),
            yaw=bearing + rng.uniform(-0.25, 0.25),
            pitch=math.atan2(height_m, distance_m) * rng.uniform(0.5, 1.1) + rng.uniform(-0.1, 0.05),
            field_of_view=rng.uniform(1.0, 1.5),
        )

    def _add_pallet(self, x: float) -> None:
        rng = self._rng
        parts = [("pallet", build_pallet(rng))]
        if rng.random() < 0.55:
            parts += [("goods", mesh.placed(0, 0, props.PALLET_HEIGHT)) for mesh in props.load(rng, 1.1)]
        heading = rng.integers(2) * math.pi / 2 + rng.normal(0, 0.15)
        self.fixed += [Thing(kind, mesh.placed(x, ROW_Y, 0, heading), (x, ROW_Y)) for kind, mesh in parts]


def render_fork_view(seed: int, size: tuple[int, int]) -> tuple[Rgb, list[Sighting]]:
    rng = np.random.default_rng(seed)
    rgb, sightings = Renderer(ForkViewScene(seed), size).frame(rng.uniform(0, LOOP_S))
    image = rgb * _generate_texture(size, rng)
    if rng.random() < DIM_PROBABILITY:
        image *= rng.uniform(0.15, 0.5) * _compute_lamp_falloff(size, rng)
        image += rng.normal(0, rng.uniform(1, 4), image.shape)
    return image.clip(0, 255).astype(np.uint8), sightings


def _generate_texture(size: tuple[int, int], rng: Generator) -> NDArray[np.float64]:
    """Multiplicative grain and stains, which the renderer's flat shading lacks at close range."""
    width, height = size
    texture = np.ones((height, width))
    for cell_width, cell_height in ((16, 2), (3, 3), (30, 20)):
        noise = rng.normal(0, rng.uniform(0.01, 0.06), (height // cell_height + 1, width // cell_width + 1))
        texture += cv2.resize(noise, size)
    return texture[..., None]


def _compute_lamp_falloff(size: tuple[int, int], rng: Generator) -> NDArray[np.float64]:
    """A Gaussian pool of light, as from a work lamp on the mast."""
    x = np.linspace(-1, 1, size[0]) - rng.uniform(-0.4, 0.4)
    y = np.linspace(-1, 1, size[1]) - rng.uniform(-0.1, 0.5)
    squared_radius = x[None, :] ** 2 + y[:, None] ** 2
    return np.asarray(0.5 + np.exp(-squared_radius * rng.uniform(0.3, 2.5)))[..., None]
