"""A vehicle over the speed limit."""

from collections.abc import Iterator

import numpy as np

from realtime.analytics.event import Event
from realtime.analytics.incidents import Incidents, Sign, Timing
from realtime.analytics.motion import Motion
from realtime.analytics.scene import Scene

# An incident lasts until the speed is below this share of the limit.
CLEAR_SHARE = 0.9
GLIMPSE_S = 1.1


class SpeedingRule:
    def __init__(self, camera: str, limit_mps: float) -> None:
        self._limit_mps = limit_mps
        self.incidents = Incidents("speeding", camera, Timing(delay_s=0.15))

    def update(self, scene: Scene, motion: Motion) -> Iterator[Event]:
        speed, rows = motion.speed_mps, motion.rows
        least = speed - motion.speed_doubt_mps
        # The peak is the highest speed that is well measured, not one from a turn, a first glimpse or a noisy frame.
        surest = least - 2 * motion.speed_doubt_mps - motion.swerve_mps
        surest -= speed * (1 - motion.span_s / GLIMPSE_S).clip(0)
        measured = motion.steady & (scene.vehicle & scene.seen & ~scene.cut_off & ~scene.double)[rows]
        signs = [
            Sign(
                (int(rows[index]),),
                {"speed_mps": round(float(speed[index]), 2), "limit_mps": self._limit_mps},
                float(surest[index]),
                bool(least[index] > self._limit_mps),
            )
            for index in np.flatnonzero(measured & (speed > CLEAR_SHARE * self._limit_mps))
        ]
        return self.incidents.update(scene, signs, motion.lag_s)
