"""A moving vehicle within a distance of a person on foot."""

from collections.abc import Iterator

import numpy as np

from realtime.analytics.event import Event
from realtime.analytics.geometry import length, nearest_on_segment
from realtime.analytics.incidents import Incidents, Sign, Timing
from realtime.analytics.motion import Motion
from realtime.analytics.scene import Scene
from realtime.config.rules import NearMiss

# An incident lasts until they are this much further apart than the limit.
CLEAR_M = 0.4
MIN_CLOSING_MPS = 0.1
# The closest moment may fall between frames.
BETWEEN_FRAMES = np.linspace(-0.5, 0.5, 5)


class NearMissRule:
    """`gaps` holds (person's row, vehicle's row, metres) for the pairs that are worth drawing a line between."""

    def __init__(self, camera: str, settings: NearMiss) -> None:
        self._settings = settings
        # The positions are fitted over many frames already, so a second frame is proof enough.
        self.incidents = Incidents("near_miss", camera, Timing(delay_s=0.1))
        self.gaps: list[tuple[int, int, float]] = []

    def update(self, scene: Scene, motion: Motion) -> Iterator[Event]:
        return self.incidents.update(scene, list(self._signs(scene, motion)), motion.lag_s)

    def _signs(self, scene: Scene, motion: Motion) -> Iterator[Sign]:
        self.gaps = []
        limit, rows = self._settings.distance_m, motion.rows
        placed = np.isfinite(motion.base_m[:, 0, 0]) & ~scene.double[rows]
        walkers = np.flatnonzero(placed & (scene.person & ~scene.riding & ~scene.boarding)[rows])
        vehicles = np.flatnonzero(placed & motion.moving & scene.vehicle[rows])
        if not len(walkers) or not len(vehicles):
            return
        moments = (BETWEEN_FRAMES * motion.interval_s)[:, None, None, None]
        base = motion.base_m + motion.drift_mps * moments
        person = base[:, walkers, None].mean(axis=3)
        gap = nearest_on_segment(person, base[:, None, vehicles, 0], base[:, None, vehicles, 1]) - person
        distance = length(gap).min(axis=0)
        velocity, raised = motion.velocity_mps, self.incidents.open

        for at, among in np.argwhere(distance < 2 * limit + CLEAR_M).tolist():
            walker, vehicle, metres = walkers[at], vehicles[among], float(distance[at, among])
            pair = (int(rows[walker]), int(rows[vehicle]))
            self.gaps.append((*pair, metres))
            if metres < limit + CLEAR_M:
                details: dict[str, float | None] = {"distance_m": round(metres, 2)}
                if tuple(scene.id[list(pair)].tolist()) not in raised:
                    closing = float(gap[0, at, among] @ (velocity[walker] - velocity[vehicle])) / max(metres, 1e-3)
                    details["time_to_contact_s"] = round(metres / closing, 2) if closing > MIN_CLOSING_MPS else None
                at_most = metres + float(motion.base_doubt_m[walker] + motion.base_doubt_m[vehicle])
                enough = at_most < limit and motion.speed_mps[vehicle] >= self._settings.min_speed_mps
                yield Sign(pair, details, -at_most, bool(enough))
