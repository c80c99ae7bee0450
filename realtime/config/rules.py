"""A camera's floor, zones, lines, masks and rules. Picture coordinates run from 0 to 1."""

import difflib
import unicodedata
from collections.abc import Collection, Iterator
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from realtime.analytics.floor import FloorMap
from realtime.analytics.geometry import polygon_fault
from realtime.config.section import Section

MAX_SHAPES, MAX_POINTS = 64, 200


def _in_picture(point: tuple[float, float]) -> tuple[float, float]:
    if not all(0 <= value <= 1 for value in point):
        raise ValueError("picture coordinates run from 0 to 1; divide pixels by the picture's width and height")
    return point


def _sound(polygon: tuple[tuple[float, float], ...]) -> tuple[tuple[float, float], ...]:
    if fault := polygon_fault(polygon):
        raise ValueError(fault)
    return polygon


def _listed(names: Any) -> Any:
    return [name.strip() for name in names.split(",")] if isinstance(names, str) else names


Point = Annotated[tuple[float, float], AfterValidator(_in_picture)]
Polygon = Annotated[tuple[Point, ...], Field(max_length=MAX_POINTS), AfterValidator(_sound)]
Classes = Annotated[tuple[str, ...], BeforeValidator(_listed)]


def _reject_control_characters(name: str) -> str:
    """A line break in a name would forge a line of the log."""
    if any(unicodedata.category(character) in ("Cc", "Zl", "Zp") for character in name):
        raise ValueError("a name must not contain a line break or another control character")
    return name


Name = Annotated[str, Field(min_length=1, max_length=60), AfterValidator(_reject_control_characters)]
Metres = Annotated[float, Field(ge=-1e7, le=1e7)]


class Roles(Section):
    people: Classes = ("worker",)
    vehicles: Classes = ("forklift",)
    loads: Classes = ("pallet", "goods")
    carriers: Classes = Field(default=("pallet",), description="Loads that other loads stand on.")


class FloorPoint(Section):
    image: Point
    metres: tuple[Metres, Metres]


class Zone(Section):
    polygon: Polygon
    forbid: Classes = Field(default=(), description="Classes that raise `zone_entry`.")
    delay_s: float = Field(default=0.4, ge=0, le=3600, description="How long before an entry or a crowd counts.")
    blocked_after_s: float | None = Field(default=None, gt=0, description="How long a load may stand here.")
    max_occupancy: dict[str, Annotated[int, Field(ge=0)]] = Field(default={}, description="The most of each class.")


class Line(Section):
    start: Point = Field(alias="from")
    end: Point = Field(alias="to")
    count: Classes = Field(default=(), description="The classes to count; all if left out.")

    @model_validator(mode="after")
    def _has_length(self) -> "Line":
        if self.start == self.end:
            raise ValueError("`from` and `to` are the same point")
        return self


class Mask(Section):
    polygon: Polygon
    classes: Classes = Field(default=(), description="The classes to ignore; all if left out.")


class NearMiss(Section):
    distance_m: float = Field(default=2.0, gt=0, le=50)
    min_speed_mps: float = Field(default=0.3, ge=0.3, description="A slower vehicle counts as parked.")


class Rules(Section):
    floor: tuple[FloorPoint, ...] = Field(default=(), max_length=MAX_POINTS)
    zones: dict[Name, Zone] = Field(default={}, max_length=MAX_SHAPES)
    lines: dict[Name, Line] = Field(default={}, max_length=MAX_SHAPES)
    masks: dict[Name, Mask] = Field(default={}, max_length=MAX_SHAPES)
    near_miss: NearMiss | None = None
    speed_limit_mps: float | None = Field(default=None, gt=0, description="For vehicles.")

    @field_validator("near_miss", "speed_limit_mps", mode="before")
    @classmethod
    def _not_left_empty(cls, value: Any) -> Any:
        if value is None:
            raise ValueError("it has no value, so the rule would be off; give one, or write `off`")
        return None if value in ("off", "false") else value

    @field_validator("floor")
    @classmethod
    def _fits(cls, floor: tuple[FloorPoint, ...]) -> tuple[FloorPoint, ...]:
        _floor_map(floor)
        return floor

    @model_validator(mode="after")
    def _calibrated(self) -> "Rules":
        for key in ("near_miss", "speed_limit_mps"):
            if getattr(self, key) and not self.floor:
                raise ValueError(f"`{key}` works in metres, so it needs `floor`: four or more measured points")
        return self

    def floor_map(self) -> FloorMap | None:
        return _floor_map(self.floor)

    @property
    def raises_events(self) -> bool:
        return bool(self.zones or self.lines or self.near_miss or self.speed_limit_mps)

    def class_faults(self, roles: Roles, classes: Collection[str]) -> Iterator[str]:
        """Names that no box will ever have. A rule that relies on one would stay silent."""
        named = {
            **{f"zones.{name}": (*zone.forbid, *zone.max_occupancy) for name, zone in self.zones.items()},
            **{f"lines.{name}": line.count for name, line in self.lines.items()},
            **{f"masks.{name}": mask.classes for name, mask in self.masks.items()},
            **{f"roles.{role}": getattr(roles, role) for role in sorted(roles.model_fields_set)},
        }
        for place, names in named.items():
            for name in names:
                if name not in classes:
                    known = difflib.get_close_matches(name.lower(), classes, 1) or sorted(classes)
                    yield f"{place}: the model has no class {name!r}; try {', '.join(known)}"
        needed = {
            "people": self.near_miss,
            "vehicles": self.near_miss or self.speed_limit_mps,
            "loads": any(zone.blocked_after_s for zone in self.zones.values()),
        }
        for role, is_needed in needed.items():
            if is_needed and not set(getattr(roles, role)) & set(classes):
                yield f"its rules need {role}; say under `roles` which of the model's classes those are"


def _floor_map(floor: tuple[FloorPoint, ...]) -> FloorMap | None:
    return FloorMap.fit([point.image for point in floor], [point.metres for point in floor]) if floor else None
