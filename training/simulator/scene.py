"""A warehouse laid out from a seed, and where everything in it is at a given time."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np

from training.simulator import props
from training.simulator.camera import Camera
from training.simulator.mesh import Mesh, block, join

# Everything is back where it began after this long, so a clip of this length loops without a jump.
LOOP_S = 16.0
RACK_Y, WALL_Y = 12.5, 14.0
LANE_CENTRE, LANE_RADII = (0.0, 7.9), (4.2, 1.7)
STRIDE_M = 1.45


@dataclass(frozen=True, slots=True)
class Thing:
    """`kind` is a class name, or None for the building. `floor_xy` is its centre in metres."""

    kind: str | None
    mesh: Mesh
    floor_xy: tuple[float, float]


@dataclass(frozen=True, slots=True)
class Circuit:
    """An ellipse, gone round once a loop. `direction` is 1 for anticlockwise and -1 for clockwise."""

    centre: tuple[float, float]
    radii: tuple[float, float]
    phase: float
    direction: int

    def pose(self, time_s: float) -> tuple[float, float, float]:
        """x, y and heading."""
        angle = self.phase + self.direction * math.tau * time_s / LOOP_S
        (a, b), cos, sin = self.radii, math.cos(angle), math.sin(angle)
        heading = math.atan2(self.direction * b * cos, -self.direction * a * sin)
        return self.centre[0] + a * cos, self.centre[1] + b * sin, heading


class Scene:
    def __init__(self, seed: int) -> None:
        self.seed = seed
        rng = self._rng = np.random.default_rng(seed)
        x, height = rng.uniform(-4, 4), rng.uniform(3, 5.5)
        self.camera = Camera(
            (x, -1.5, height),
            yaw=math.atan2(x, 11),
            pitch=math.atan2(height - 0.8, 9),
            field_of_view=rng.uniform(1.1, 1.4),
        )
        self.fixed = [self._wall(), *self._racks(), *self._floor_stock()]
        self._lane = self._circuit(LANE_CENTRE, LANE_RADII)
        self._truck = props.forklift(props.PAINTS[rng.choice(5, p=(0.35, 0.3, 0.15, 0.1, 0.1))])
        self._driver = props.worker(props.outfit(rng), None).placed(*props.SEAT)
        self._cargo = self._loaded_pallet(0.9)
        walks = (((-1.5, 4.6), (2.6, 0.3)), ((2.2, 4.0), (2.2, 0.25)), ((rng.uniform(-2, 2), 11.2), (3.2, 0.2)))
        self._walkers = [(self._circuit(*walk), props.outfit(rng)) for walk in walks]

    def moving(self, time_s: float) -> list[Thing]:
        """Always the same things in the same order, so an index is an identity."""
        x, y, heading = self._lane.pose(time_s)
        forks = (x + props.FORK_REACH * math.cos(heading), y + props.FORK_REACH * math.sin(heading))
        things = _place([("forklift", self._truck), ("worker", self._driver)], x, y, 0, heading)
        things += _place(self._cargo, *forks, 0.14, heading)
        for circuit, clothes in self._walkers:
            x, y, heading = circuit.pose(time_s)
            strides = round(4 * circuit.radii[0] / STRIDE_M)
            body = props.worker(clothes, circuit.phase + math.tau * strides * time_s / LOOP_S)
            things += _place([("worker", body)], x, y, 0, heading)
        return things

    def look_closely(self) -> None:
        """Move the camera to a pallet on the floor, an empty one if there is one, and look down at it."""
        rng, loaded = self._rng, {thing.floor_xy for thing in self.fixed if thing.kind == "goods"}
        spots = [thing.floor_xy for thing in self.fixed if thing.kind == "pallet" and thing.floor_xy[1] < RACK_Y - 1]
        spots = [spot for spot in spots if spot not in loaded] or spots
        x, y = spots[rng.integers(len(spots))]
        yaw, pitch, distance = rng.uniform(0, math.tau), rng.uniform(0.55, 1.5), rng.uniform(1.7, 3.2)
        back = distance * math.cos(pitch)
        position = (x + back * math.sin(yaw), y - back * math.cos(yaw), distance * math.sin(pitch))
        self.camera = Camera(position, yaw, pitch, field_of_view=1.1)

    def _circuit(self, centre: tuple[float, float], radii: tuple[float, float]) -> Circuit:
        return Circuit(centre, radii, self._rng.uniform(0, math.tau), int(self._rng.choice([-1, 1])))

    def _loaded_pallet(self, max_height: float, empty_share: float = 0) -> list[tuple[str, Mesh]]:
        goods = [] if self._rng.random() < empty_share else props.load(self._rng, max_height)
        return [
            ("pallet", props.pallet(self._rng)),
            *(("goods", each.placed(0, 0, props.PALLET_HEIGHT)) for each in goods),
        ]

    def _wall(self) -> Thing:
        paint = self._rng.uniform(130, 215) + self._rng.uniform(-8, 8, 3)
        panels = (block((x, WALL_Y, 0), (1.96, 0.2, 12), paint * self._rng.uniform(0.95, 1)) for x in range(-30, 31, 2))
        return Thing(None, join(panels), (0, WALL_Y))

    def _racks(self) -> list[Thing]:
        rng, bays = self._rng, 7
        spacing = rng.uniform(1.45, 1.8)
        steel = [(40, 78, 150), (130, 136, 142), (176, 52, 38)][rng.integers(3)]
        left = -bays * props.BAY_WIDTH / 2
        frame = props.rack(bays, (spacing, 2 * spacing), steel, props.PAINTS[rng.integers(3)])
        things = [Thing(None, frame.placed(left, RACK_Y), (0, RACK_Y))]
        for bay, share, level in product(range(bays), (0.27, 0.73), range(3)):
            if rng.random() < 0.8:
                x = left + (bay + share) * props.BAY_WIDTH
                things += _place(self._loaded_pallet(spacing - 0.45, 0.08), x, RACK_Y - 0.14, level * spacing, 0)
        return things

    def _floor_stock(self) -> list[Thing]:
        rng, things = self._rng, []
        for x, y in [
            *product((-7.2, 7.2), (5.5, 7.2, 8.9, 10.4)),
            *product((-5.2, 5.4), (3.4, 4.8)),
            (-0.9, 7.9),
            (0.9, 7.9),
        ]:
            if rng.random() < 0.8:
                things += _place(self._loaded_pallet(1.1, 0.35), x, y, 0, rng.normal(0, 0.1))
        return things


def _place(parts: list[tuple[str, Mesh]], x: float, y: float, z: float, heading: float) -> list[Thing]:
    return [Thing(kind, mesh.placed(x, y, z, heading), (x, y)) for kind, mesh in parts]
