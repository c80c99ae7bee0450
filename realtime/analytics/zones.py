"""Entry into a forbidden zone, a blocked walkway, and occupancy."""

from collections.abc import Iterator

import numpy as np

from realtime.analytics.event import Event
from realtime.analytics.geometry import Area, Flags, girth
from realtime.analytics.incidents import Incidents, Sign, Timing
from realtime.analytics.scene import Scene
from realtime.analytics.tracker import PARKED_LOST_S
from realtime.config.rules import Zone

# Someone who stands on the outline has left once they are this many box sizes beyond it.
LEFT_GIRTHS = 0.15
# A blocked walkway stays blocked while traffic hides the load for this long.
HIDDEN_LOAD_S = 10.0
# A load that is still for less than this is only pausing.
SET_DOWN_S = 3.0
# A crowd is counted in the boxes of one frame, since a lost track and its successor would count twice. So it dips.
CROWD_DIP_S = 1.0


class ZoneRule:
    """`occupancy` is how many of each class stand in it now."""

    def __init__(self, camera: str, name: str, settings: Zone) -> None:
        self.name, self._settings, self._area = name, settings, Area(settings.polygon)
        self.occupancy: dict[str, int] = {}
        self._entries = Incidents("zone_entry", camera, Timing(settings.delay_s, hidden_s=PARKED_LOST_S))
        self._set_down_s = min(SET_DOWN_S, settings.blocked_after_s or 0)
        blocking = Timing(
            (settings.blocked_after_s or 0) - self._set_down_s, clear_s=HIDDEN_LOAD_S, flicker_s=HIDDEN_LOAD_S
        )
        self._blockages = Incidents("zone_blocked", camera, blocking, shared=True)
        crowding = Timing(settings.delay_s, clear_s=2 * CROWD_DIP_S, flicker_s=CROWD_DIP_S)
        self._crowds = {each: Incidents("zone_occupancy", camera, crowding, True) for each in settings.max_occupancy}
        self.all_incidents = [self._entries, self._blockages, *self._crowds.values()]

    def update(self, scene: Scene) -> Iterator[Event]:
        inside = self._area.holds(scene.foot) & scene.grounded
        counts = np.bincount(scene.class_id[inside & scene.present], minlength=len(scene.kinds.names))
        self.occupancy = dict(zip(scene.kinds.names.tolist(), counts.tolist(), strict=True))
        inside &= scene.seen
        if self._settings.forbid:
            yield from self._entries.update(scene, list(self._intruders(scene, inside)))
        if self._settings.blocked_after_s:
            loads = _rows(inside & scene.load & (scene.time_s - scene.moved_s >= self._set_down_s))
            yield from self._blockages.update(scene, [Sign(loads, {"zone": self.name})] if loads else [])
        for name, limit in self._settings.max_occupancy.items():
            crowd = _rows(inside & scene.of_class([name]))
            details = {"zone": self.name, "class": name, "count": len(crowd), "limit": limit}
            yield from self._crowds[name].update(scene, [Sign(crowd, details, len(crowd))] if crowd[limit:] else [])

    def _intruders(self, scene: Scene, inside: Flags) -> Iterator[Sign]:
        for row in _rows(inside & scene.of_class(self._settings.forbid)):
            yield Sign((row,), {"zone": self.name, "class": scene.name(row)})
        for (track_id,) in self._entries.open:
            at = scene.row_of.get(track_id)
            if at is not None and scene.seen[at] and not inside[at] and not scene.riding[at]:
                beyond_px = self._area.pixels_from_edge(scene.foot[at] * scene.size, scene.size)
                if beyond_px < LEFT_GIRTHS * girth(scene.xyxy[at]):
                    yield Sign((at,), {}, enough=False)


def _rows(chosen: Flags) -> tuple[int, ...]:
    return tuple(np.flatnonzero(chosen).tolist())
