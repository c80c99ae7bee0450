"""Something that happened."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

EventType = Literal[
    "near_miss", "speeding", "zone_entry", "zone_blocked", "zone_occupancy", "line_crossing", "camera_offline"
]
EVENT_TYPES: tuple[EventType, ...] = get_args(EventType)
_SUMMARIES = {
    "near_miss": "Near miss at {distance_m:.1f} m",
    "speeding": "Speeding at {speed_mps:.1f} m/s",
    "zone_entry": "{class} entered {zone}",
    "zone_blocked": "{zone} is blocked",
    "zone_occupancy": "{count} of {class} in {zone}, over {limit}",
    "line_crossing": "{class} {direction} at {line}",
    "camera_offline": "Offline: {reason}",
}


@dataclass(frozen=True, slots=True)
class Event:
    """`end` is None while it lasts. `details` holds the keys that its type adds."""

    id: str
    type: EventType
    camera: str
    start: float
    end: float | None = None
    track_ids: tuple[int, ...] = ()
    details: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def begin(
        cls, type: EventType, camera: str, start: float, track_ids: tuple[int, ...], details: dict[str, Any]
    ) -> "Event":
        """The id comes from what happened, so a replay gives the same ids each time."""
        facts = ascii((type, camera, start, track_ids, details)).encode()
        return cls(hashlib.sha256(facts).hexdigest()[:20], type, camera, round(start, 3), None, track_ids, details)

    def ended(self, end: float) -> "Event":
        return replace(self, end=max(self.start, round(end, 3)))

    def record(self) -> dict[str, Any]:
        """As JSON has it."""
        common = {"id": self.id, "type": self.type, "camera": self.camera, "start": self.start, "end": self.end}
        return {**common, "track_ids": list(self.track_ids), **self.details}

    @property
    def summary(self) -> str:
        load = {True: "loaded ", False: "empty "}[self.details["loaded"]] if "loaded" in self.details else ""
        return load + _SUMMARIES[self.type].format_map(self.details)

    @property
    def is_alert(self) -> bool:
        return self.type != "line_crossing"
