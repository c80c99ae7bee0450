"""Turn a condition that flickers into one event for each incident, with hysteresis in seconds."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from realtime.analytics.event import Event, EventType
from realtime.analytics.geometry import Floats, feet, girth, length
from realtime.analytics.scene import Scene

# Before an event is raised, its condition may lapse for this long, or for one frame, without starting over.
FLICKER_S = 0.3
# A new track within this many box sizes of a lost one, and in trouble from its start, is taken for the same thing.
HANDOVER_GIRTHS, HANDOVER_S = 2.0, 2.0

Key = tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Sign:
    """The condition holds now for the scene's `rows`. The event keeps the `details` of its most severe sign.

    A sign that isn't `enough` keeps an event open, but raises none.
    """

    rows: tuple[int, ...]
    details: dict[str, Any]
    severity: float = 0.0
    enough: bool = True


@dataclass(slots=True)
class Incident:
    since_s: float
    held_s: float
    severity: float
    details: dict[str, Any]
    track_ids: tuple[int, ...]
    classes: list[int]
    boxes: Floats
    lapsed_s: float | None = None
    event: Event | None = None


@dataclass(frozen=True, slots=True)
class Timing:
    """Raise after `delay_s`. Close after `clear_s`, or `hidden_s` if a track is merely out of sight."""

    delay_s: float
    clear_s: float = 1.0
    hidden_s: float = 3.0
    flicker_s: float = FLICKER_S


class Incidents:
    """One for each set of tracks, or with `shared` one for all, as for a whole zone."""

    def __init__(self, type: EventType, camera: str, timing: Timing, shared: bool = False) -> None:
        self._type, self._camera, self._timing, self._shared = type, camera, timing, shared
        self._known: dict[Key, Incident] = {}

    @property
    def open(self) -> dict[Key, Event]:
        return {key: incident.event for key, incident in self._known.items() if incident.event}

    def update(self, scene: Scene, signs: Iterable[Sign], lag_s: float = 0) -> Iterator[Event]:
        """The events that open or close. `lag_s` is how long ago the signs were true."""
        now = scene.time_s - lag_s
        for sign in signs:
            rows = list(sign.rows)
            ids = tuple(scene.id[rows].tolist())
            key = () if self._shared else ids
            if key not in self._known and self._is_superseded(scene, rows):
                continue
            incident = self._known.get(key)
            if not (incident and incident.event):
                incident = self._handed_over(scene, rows) or incident
            if not sign.enough and not (incident and incident.event):
                continue
            if incident is None:
                incident = Incident(now, now, -np.inf, {}, (), scene.class_id[rows].tolist(), scene.box[rows])
            self._known[key] = incident
            incident.held_s, incident.lapsed_s, incident.boxes = now, None, scene.box[rows]
            if not self._shared or sign.severity > incident.severity or incident.event is None:
                incident.track_ids = ids if self._shared else tuple(dict.fromkeys(incident.track_ids + ids))
            worse = sign.severity > incident.severity
            if worse:
                incident.severity, incident.details = sign.severity, {**incident.details, **sign.details}
            if incident.event is None and now - incident.since_s >= self._timing.delay_s:
                details = {**incident.details, **scene.place(rows[0])}
                start_s = max(incident.since_s, float(scene.born_s[rows].min()))
                incident.event = Event.begin(self._type, self._camera, start_s, incident.track_ids, details)
                yield incident.event
            elif incident.event and (worse or incident.track_ids != incident.event.track_ids):
                details = {**incident.event.details, **incident.details}
                incident.event = replace(incident.event, track_ids=incident.track_ids, details=details)

        for key, incident in list(self._known.items()):
            if incident.held_s != now and self._is_over(scene, key, incident, now):
                del self._known[key]
                if incident.event:
                    yield incident.event.ended(incident.held_s)

    def close(self) -> list[Event]:
        incidents, self._known = self._known.values(), {}
        return [each.event.ended(each.held_s) for each in incidents if each.event]

    def _is_over(self, scene: Scene, key: Key, incident: Incident, now: float) -> bool:
        rows = [scene.row_of.get(track_id) for track_id in key]
        if any(row is None or not scene.seen[row] for row in rows):
            patience_s = self._timing.hidden_s if incident.event else self._timing.clear_s
            return now - incident.held_s > (min(patience_s, HANDOVER_S + 1) if None in rows else patience_s)
        incident.lapsed_s = now if incident.lapsed_s is None else incident.lapsed_s
        return now - incident.lapsed_s > (self._timing.clear_s if incident.event else self._timing.flicker_s)

    def _is_superseded(self, scene: Scene, rows: list[int]) -> bool:
        """A lost track's path is trusted a little longer, though its successor may have taken its incident over."""
        ids = set(scene.id[rows].tolist())
        return not scene.seen[rows].all() and any(ids.issubset(each.track_ids) for each in self._known.values())

    def _handed_over(self, scene: Scene, rows: list[int]) -> Incident | None:
        """The open incident of a track that was lost just where this one has appeared."""

        def same(row: int, old_id: int, old_box: Floats) -> bool:
            old = scene.row_of.get(old_id)
            return old == row or bool(
                (old is None or scene.seen_s[old] < scene.born_s[row])
                and scene.time_s - scene.born_s[row] < HANDOVER_S
                and length(feet(scene.box[row] - old_box)) < HANDOVER_GIRTHS * girth(old_box)
            )

        if not rows or scene.time_s - scene.born_s[rows].max() >= HANDOVER_S:
            return None
        classes = scene.class_id[rows].tolist()
        for key, incident in self._known.items():
            alike = incident.event and key and incident.classes == classes
            if alike and all(map(same, rows, key, incident.boxes)):
                return self._known.pop(key)
        return None
