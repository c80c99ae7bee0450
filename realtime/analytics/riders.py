"""Tell a driver from a person who is only in front of or behind a vehicle in the picture.

One frame can't: both boxes lie inside the vehicle's. So each such person collects evidence. A rider keeps up with
the vehicle as it moves; a pedestrian is left behind, and usually came from outside its box.
"""

import math
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from realtime.analytics.scene import Scene

# Shares of the person's box that lie inside the vehicle's.
OVERLAPPING, ENCLOSED = 0.6, 0.8
# Shares of the vehicle's height. A rider's box ends above the wheels.
RAISED, IN_FRONT = 0.06, 0.06
# Whether a person keeps up is judged each time the vehicle has gone this share of its height.
STEP, KEEPS_UP = 0.25, 0.6
NEW_S, LEAVING_S, MEMORY_S = 1.0, 0.4, 4.0
ON_FOOT, UNSURE, PRESUMED, CERTAIN = -1, 0, 1, 4


@dataclass(slots=True)
class Suspect:
    """`path` holds the time, the person's centre and the vehicle's, since the last judgement."""

    vehicle: int
    score: int
    fitted_s: float
    raised_s: float
    path: deque[tuple[float, complex, complex]] = field(default_factory=deque)


class Riders:
    def __init__(self) -> None:
        self._suspects: dict[int, Suspect] = {}

    def mark(self, scene: Scene) -> None:
        """Set the scene's `riding` and `boarding`."""
        for row, overlap in self._overlaps(scene).items():
            self._observe(scene, row, *overlap)
        for person_id, suspect in list(self._suspects.items()):
            person, vehicle = scene.row_of.get(person_id), scene.row_of.get(suspect.vehicle)
            # A vehicle that the detector has just lost still has its driver.
            if vehicle is not None and suspect.score > UNSURE and not scene.present[vehicle]:
                suspect.fitted_s = max(suspect.fitted_s, min(scene.time_s, scene.seen_s[vehicle] + MEMORY_S))
            if person is None or scene.seen_s[person] - suspect.fitted_s > LEAVING_S:
                del self._suspects[person_id]
            else:
                scene.riding[person], scene.boarding[person] = suspect.score > UNSURE, suspect.score == UNSURE

    def _overlaps(self, scene: Scene) -> dict[int, tuple[int, float]]:
        """For each person inside a vehicle's box: its row and the share inside. Their own vehicle comes first."""
        people, vehicles = np.flatnonzero(scene.person & scene.seen), np.flatnonzero(scene.vehicle & scene.present)
        if not len(people) or not len(vehicles):
            return {}
        own = scene.box[people, None]
        other = np.where(scene.seen[vehicles, None], scene.box[vehicles], scene.xyxy[vehicles])
        common = (np.minimum(own[..., 2:], other[:, 2:]) - np.maximum(own[..., :2], other[:, :2])).clip(0).prod(axis=2)
        share = common / np.maximum((own[..., 2:] - own[..., :2]).prod(axis=2), 1e-6)
        share[own[..., 3] > other[:, 3] + IN_FRONT * (other[:, 3] - other[:, 1])] = 0
        found: dict[int, tuple[int, float]] = {}
        for at, among in np.argwhere(share >= OVERLAPPING).tolist():
            person, vehicle = int(people[at]), int(vehicles[among])
            known = self._suspects.get(int(scene.id[person]))
            rank = share[at, among] + (known is not None and known.vehicle == scene.id[vehicle])
            if rank > found.get(person, (0, 0))[1]:
                found[person] = (vehicle, float(rank))
        return found

    def _observe(self, scene: Scene, person: int, vehicle: int, share: float) -> None:
        now, person_id, vehicle_id = scene.time_s, int(scene.id[person]), int(scene.id[vehicle])
        (x1, y1, x2, y2), (left, top, right, bottom) = scene.xyxy[person].tolist(), scene.xyxy[vehicle].tolist()
        raised = y2 < bottom - RAISED * (bottom - top) or bool(scene.cut_off[vehicle])
        if (suspect := self._suspects.get(person_id)) is None:
            came_together = now - max(scene.born_s[person], scene.born_s[vehicle]) < NEW_S
            score = (PRESUMED if raised and share >= ENCLOSED else UNSURE) if came_together else ON_FOOT
            suspect = self._suspects[person_id] = Suspect(vehicle_id, score, now, now)
        if suspect.vehicle != vehicle_id or (suspect.path and now - suspect.path[-1][0] > NEW_S):
            suspect.vehicle = vehicle_id
            suspect.path.clear()
        suspect.fitted_s, suspect.raised_s = now, now if raised else suspect.raised_s

        if scene.parked[vehicle] and (suspect.score < UNSURE or now - suspect.raised_s > LEAVING_S):
            # They may be climbing on, or have stepped down. It will show when the vehicle moves.
            suspect.score = UNSURE
        here = (now, complex(x1 + x2, y1 + y2) / 2, complex(left + right, top + bottom) / 2)
        # A box at the frame's edge grows instead of moving.
        measured = scene.seen[vehicle] and not scene.cut_off[vehicle]
        kept_up = None if not measured else _kept_up(suspect.path, here, STEP * (bottom - top))
        if kept_up is False:
            suspect.score = max(ON_FOOT, suspect.score - 1 - (suspect.score == PRESUMED and self._taken(suspect)))
        elif kept_up and raised and (suspect.score > UNSURE or not self._taken(suspect, now)):
            suspect.score = min(CERTAIN, suspect.score + 1)

    def _taken(self, suspect: Suspect, now: float = -math.inf) -> bool:
        """Whether someone else is driving this vehicle."""
        return any(
            other is not suspect
            and other.vehicle == suspect.vehicle
            and other.score > UNSURE
            and now - other.fitted_s < NEW_S
            for other in self._suspects.values()
        )


def _kept_up(
    path: deque[tuple[float, complex, complex]], here: tuple[float, complex, complex], step: float
) -> bool | None:
    """None until the vehicle has gone a step."""
    now, person, vehicle = here
    while path and now - path[0][0] > MEMORY_S:
        path.popleft()
    verdict = None
    if path and abs(vehicle - path[0][2]) >= step:
        _, person_was, vehicle_was = next(each for each in reversed(path) if abs(vehicle - each[2]) >= step)
        verdict = abs((person - person_was) - (vehicle - vehicle_was)) < KEEPS_UP * abs(vehicle - vehicle_was)
        path.clear()
    path.append(here)
    return verdict
