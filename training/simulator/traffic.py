"""A warehouse with through traffic: forklifts pass at their own speeds while people walk about and stand."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import ConvexHull

from training.simulator import props
from training.simulator.camera import Points
from training.simulator.mesh import Mesh
from training.simulator.scene import STRIDE_M, Scene, Thing

# Passes begin and end out of sight.
OFFSTAGE_M = 15.0
WALKING_AREA = ((-4.5, 4.0), (4.5, 11.0))
# Nobody turns back this near the counting line, where it would be a matter of opinion whether they had crossed.
LINE_CLEARANCE_M = 1.0
PERSONAL_SPACE_M = 0.35
# The truck with its forks and load, in its own frame: x from and to, and half its width.
FOOTPRINT = (-1.39, 2.15, 0.59)


@dataclass(frozen=True)
class Part:
    kind: str
    mesh: Mesh

    @cached_property
    def hull(self) -> Points:
        """The corners that can bound it in a picture."""
        corners = self.mesh.quads.reshape(-1, 3)
        return np.asarray(corners[ConvexHull(corners).vertices])


@dataclass(frozen=True, slots=True)
class Journey:
    """Parts that travel together through `waypoints`, reaching each at its time. Someone on foot has `clothes`."""

    parts: list[Part]
    times_s: Points
    waypoints: Points
    speed_mps: float
    clothes: props.Outfit | None = None

    def poses(self, times_s: Points) -> Points:
        """(n, 3): x, y and heading, or NaN before and after the journey."""
        x, y = (np.interp(times_s, self.times_s, axis, np.nan, np.nan) for axis in self.waypoints.T)
        leg = np.diff(self.waypoints, axis=0)[(self.times_s.searchsorted(times_s) - 1).clip(0, len(self.times_s) - 2)]
        return np.column_stack([x, y, np.arctan2(leg[:, 1], leg[:, 0])])


def footprint_gap_m(truck_poses: Points, points: Points) -> Points:
    """From (n, 2) points to the truck's outline on the floor."""
    turned = ((points - truck_poses[:, :2]) @ [1, 1j]) * np.exp(-1j * truck_poses[:, 2])
    back, front, half_width = FOOTPRINT
    return np.asarray(np.hypot(turned.real - turned.real.clip(back, front), (abs(turned.imag) - half_width).clip(0)))


class Traffic(Scene):
    """In even seeds the trucks cross the picture. In odd ones they come from, or leave by, under the camera.

    `line` is where to count, in metres, and `line_axis` the coordinate that is constant along it.
    """

    def __init__(self, seed: int, duration_s: float) -> None:
        super().__init__(seed)
        self.duration_s, self.line_axis = duration_s, seed % 2
        self.line = np.array([[-6.0, 5.5], [6.0, 5.5]] if self.line_axis else [[0.0, 3.0], [0.0, 11.7]])
        self.fixed = [self._wall(), *self._racks()]
        self.passes: list[Journey] = []
        while (start_s := self.passes[-1].times_s[-1] - 1 if self.passes else 0.0) < duration_s - 8:
            self.passes.append(self._pass(start_s + self._rng.uniform(0, 2)))
        self.walks = [self._walk() for _ in range(3)]

    def moving(self, time_s: float) -> list[Thing]:
        things = []
        for journey in self.passes + self.walks:
            x, y, heading = journey.poses(np.array([time_s]))[0]
            for part in journey.parts if math.isfinite(x) else ():
                walking = journey.clothes and np.ptp(journey.poses(time_s + np.array([0, 0.01]))[:, :2], axis=0).any()
                phase = math.tau * journey.speed_mps * time_s / STRIDE_M
                mesh = props.worker(journey.clothes, phase) if journey.clothes and walking else part.mesh
                things.append(Thing(part.kind, mesh.placed(x, y, 0, heading), (x, y)))
        return things

    def _pass(self, start_s: float) -> Journey:
        rng = self._rng
        if self.line_axis:
            x, y, side = self.camera.position[0] + rng.uniform(-1, 1), rng.uniform(9, 10.5), rng.choice([-1, 1])
            corners = np.array([[x, -3], [x * 0.3 - side, y], [x * 0.3 - side, y], [side * OFFSTAGE_M, y]])
        else:
            corners = np.column_stack([np.array([-1, -0.25, 0.25, 1]) * OFFSTAGE_M, rng.uniform(4.5, 10.5, 4)])
        t = np.linspace(0, 1, 200)[:: rng.choice([-1, 1]), None]
        path = np.hstack([(1 - t) ** 3, 3 * (1 - t) ** 2 * t, 3 * (1 - t) * t**2, t**3]) @ corners
        speed = rng.uniform(1.0, 4.0)
        parts = [
            Part("forklift", props.forklift(props.PAINTS[rng.integers(len(props.PAINTS))])),
            Part("worker", props.worker(props.outfit(rng), None).placed(*props.SEAT)),
        ]
        if rng.random() < 0.85:
            parts += [
                Part(kind, mesh.placed(props.FORK_REACH, 0, 0.14)) for kind, mesh in self._loaded_pallet(0.9, 0.3)
            ]
        travelled = np.append(0, np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum())
        return Journey(parts, start_s + travelled / speed, path, speed)

    def _walk(self) -> Journey:
        """Legs and pauses are drawn until one keeps clear of the trucks, so people get close but are never hit."""
        rng, speed, clothes = self._rng, self._rng.uniform(0.9, 1.6), props.outfit(self._rng)
        times, points, failures = [0.0], [self._spot()], 0
        while times[-1] < self.duration_s:
            goal = points[-1] if rng.random() < 0.3 else self._spot()
            arrival = times[-1] + max(float(np.linalg.norm(goal - points[-1])) / speed, rng.uniform(1, 3))
            if self._is_clear(Journey([], np.array([times[-1], arrival]), np.array([points[-1], goal]), speed)):
                times, points, failures = [*times, arrival], [*points, goal], 0
            elif (failures := failures + 1) > 10:
                times, points, failures = times[:-2] or [0.0], points[:-2] or [self._spot()], 0
        return Journey([Part("worker", props.worker(clothes, 0))], np.array(times), np.array(points), speed, clothes)

    def _spot(self) -> Points:
        while True:
            spot = np.asarray(self._rng.uniform(*WALKING_AREA))
            if abs(spot[self.line_axis] - self.line[0, self.line_axis]) > LINE_CLEARANCE_M:
                return spot

    def _is_clear(self, leg: Journey) -> bool:
        times = np.arange(leg.times_s[0], leg.times_s[1], 0.1)
        walked = leg.poses(times)[:, :2]
        return not any((footprint_gap_m(each.poses(times), walked) < PERSONAL_SPACE_M).any() for each in self.passes)
