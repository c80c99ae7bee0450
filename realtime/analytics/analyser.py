"""One camera's tracker and rules."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from realtime.analytics.doubles import Doubles
from realtime.analytics.event import Event
from realtime.analytics.geometry import Area, Flags, Floats, Indices, feet
from realtime.analytics.incidents import Incidents
from realtime.analytics.lines import LineRule
from realtime.analytics.motion import Paths
from realtime.analytics.near_miss import NearMissRule
from realtime.analytics.riders import Riders
from realtime.analytics.scene import Kinds, Scene
from realtime.analytics.speeding import SpeedingRule
from realtime.analytics.tracker import NO_TRACK, Tracker
from realtime.analytics.zones import ZoneRule
from realtime.config.rules import Roles, Rules

# Below this rate tracks break and brief incidents go unseen.
MIN_FPS = 3.0
# After a longer gap between frames, or a step back in time, nothing is taken to be what it was.
MAX_GAP_S = 10.0
TRAIL_S, TRAIL_STEP_S = 3.0, 0.15

Footprints = tuple[NDArray[np.int64], Floats]


@dataclass(frozen=True, slots=True)
class Analysis:
    """What came of one frame. `track_ids` and `masked` have a row for each box that was given.

    `changes` are the events that opened or closed. `trails` are the ids and feet of what moved lately, oldest first.
    """

    rules: Rules
    scene: Scene
    track_ids: NDArray[np.int64]
    masked: Flags
    masked_people: Floats
    changes: list[Event]
    open: list[Event]
    gaps: list[tuple[int, int, float]]
    occupancy: dict[str, dict[str, int]]
    crossings: dict[str, dict[tuple[str, str], int]]
    trails: tuple[Footprints, ...]


class Analyser:
    """For one thread at a time."""

    def __init__(self, camera: str, classes: Sequence[str], rules: Rules, roles: Roles) -> None:
        self._camera, self._roles = camera, roles
        self._tracker, self._doubles, self._riders, self._paths = Tracker(), Doubles(), Riders(), Paths()
        self._trails: deque[tuple[float, Footprints]] = deque()
        self._last: tuple[float, tuple[int, int]] | None = None
        self._zones: dict[str, ZoneRule] = {}
        self._lines: dict[str, LineRule] = {}
        self._near_miss: NearMissRule | None = None
        self._speeding: SpeedingRule | None = None
        self.rules = Rules()
        self.set_classes(classes)
        self.set_rules(rules)

    @property
    def crossings(self) -> dict[str, dict[tuple[str, str], int]]:
        """Each line's totals by class and direction. Any thread may ask."""
        return {name: dict(line.totals) for name, line in self._lines.items()}

    def set_classes(self, classes: Sequence[str]) -> None:
        """More may be added at the end."""
        names, roles = np.array(classes, str), self._roles
        self._kinds = Kinds(
            names, *(np.isin(names, each) for each in (roles.people, roles.vehicles, roles.loads, roles.carriers))
        )

    def set_rules(self, rules: Rules) -> list[Event]:
        """Rules that stay as they were keep their state. Returns the events of the others, closed."""
        before, old, camera = self._incidents(), self.rules, self._camera
        self._zones = {
            name: self._zones[name] if old.zones.get(name) == zone else ZoneRule(camera, name, zone)
            for name, zone in rules.zones.items()
        }
        self._lines = {
            name: self._lines[name] if old.lines.get(name) == line else LineRule(camera, name, line)
            for name, line in rules.lines.items()
        }
        if (old.floor, old.near_miss, old.speed_limit_mps) != (rules.floor, rules.near_miss, rules.speed_limit_mps):
            self._near_miss = NearMissRule(camera, rules.near_miss) if rules.near_miss else None
            self._speeding = SpeedingRule(camera, rules.speed_limit_mps) if rules.speed_limit_mps else None
            self._paths = Paths()
        self._masks = [(Area(mask.polygon), mask.classes) for mask in rules.masks.values()]
        self.rules, self._floor = rules, rules.floor_map()
        return [event for each in before if each not in self._incidents() for event in each.close()]

    def update(
        self,
        time_s: float,
        size: tuple[int, int],
        xyxy: Floats,
        class_id: Indices,
        strong: Flags,
        usable: Flags | bool = True,
    ) -> Analysis:
        """Boxes are in pixels. Those that are `usable` but not `strong` can continue a track, and start none."""
        changes = []
        if self._last and (size != self._last[1] or not 0 <= time_s - self._last[0] <= MAX_GAP_S):
            changes = self.finish()
        self._last = (time_s, size)
        masked = np.zeros(len(xyxy), bool)
        for area, classes in self._masks:
            masked |= area.holds(feet(xyxy) / size) & (
                np.isin(self._kinds.names, classes)[class_id] if classes else True
            )
        track_ids, used = np.full(len(xyxy), NO_TRACK), np.flatnonzero(usable & ~masked)
        track_ids[used] = self._tracker.update(time_s, size, xyxy[used], class_id[used], strong[used])

        scene = self._scene(time_s, size)
        changes += [event for zone in self._zones.values() for event in zone.update(scene)]
        changes += [event for line in self._lines.values() for event in line.update(scene)]
        changes += self._in_metres(scene)
        return Analysis(
            self.rules,
            scene,
            track_ids,
            masked,
            xyxy[masked & self._kinds.people[class_id]],
            changes,
            [event for incidents in self._incidents() for event in incidents.open.values()],
            self._near_miss.gaps if self._near_miss else [],
            {name: zone.occupancy for name, zone in self._zones.items()},
            self.crossings,
            self._extend_trails(scene),
        )

    def finish(self) -> list[Event]:
        """The frames have ended or broken off: close all events, and forget all tracks."""
        if self._last is None:
            return []
        (last_s, size), changes = self._last, []
        # The rules in metres look a little into the past, and have yet to reach the last frame.
        for step_s in [self._paths.lag_s * step / 4 for step in range(1, 5)]:
            changes += self._in_metres(self._scene(last_s + step_s, size))
        changes += [event for incidents in self._incidents() for event in incidents.close()]
        self._tracker.clear()
        self._trails.clear()
        self._last, self._riders, self._paths = None, Riders(), Paths()
        return [each if each.end is None else each.ended(min(each.end, last_s)) for each in changes]

    def _scene(self, time_s: float, size: tuple[int, int]) -> Scene:
        scene = Scene(time_s, size, self._tracker.tracks, self._kinds, self._floor)
        self._doubles.mark(scene)
        self._riders.mark(scene)
        return scene

    def _in_metres(self, scene: Scene) -> list[Event]:
        if not (rules := [rule for rule in (self._near_miss, self._speeding) if rule]):
            return []
        motion = self._paths.update(scene)
        return [event for rule in rules for event in rule.update(scene, motion)]

    def _incidents(self) -> list[Incidents]:
        in_metres = [rule.incidents for rule in (self._near_miss, self._speeding) if rule]
        return in_metres + [each for zone in self._zones.values() for each in zone.all_incidents]

    def _extend_trails(self, scene: Scene) -> tuple[Footprints, ...]:
        if not self._trails or scene.time_s - self._trails[-1][0] >= TRAIL_STEP_S:
            movers = scene.seen & (scene.person | scene.vehicle) & ~scene.riding
            self._trails.append((scene.time_s, (scene.id[movers], scene.foot[movers])))
        while scene.time_s - self._trails[0][0] > TRAIL_S:
            self._trails.popleft()
        return tuple(footprints for _, footprints in self._trails)
