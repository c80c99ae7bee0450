"""What the rules know of one frame: the tracks, what they are, and where they stand."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from realtime.analytics.floor import FloorMap
from realtime.analytics.geometry import Flags, Floats, feet, length
from realtime.analytics.tracker import EDGE_SHARE, NO_TRACK, Tracks

# A missed box or two doesn't make a thing vanish.
PRESENT_S = 0.7
# No pallet looks wider than this from any side. One that seems to is nearer than the floor behind it: it is raised.
MAX_LOAD_WIDTH_M = 1.9
HIDDEN_SHARE = 0.88
# How far the three other edges of a partly hidden box may be from their places in all, in its sides.
IN_PLACE_SHARE = 0.2


@dataclass(frozen=True, slots=True)
class Kinds:
    """Each class's name and roles, by class id."""

    names: NDArray[np.str_]
    people: Flags
    vehicles: Flags
    loads: Flags
    carriers: Flags


class Scene:
    """Parallel arrays of the confirmed tracks, also those out of sight. Boxes are in pixels, `foot` is from 0 to 1.

    `riding` people are on a vehicle, and `boarding` ones may be; `Riders` fills both in, and `Doubles` `double`.
    """

    def __init__(
        self, time_s: float, size: tuple[int, int], tracks: Tracks, kinds: Kinds, floor: FloorMap | None
    ) -> None:
        self.time_s, self.size, self.floor, self.kinds = time_s, size, floor, kinds
        rows = np.flatnonzero(tracks.id != NO_TRACK)
        self.id, self.class_id = tracks.id[rows], tracks.class_id[rows]
        self.born_s, self.seen_s, self.moved_s = tracks.born_s[rows], tracks.seen_s[rows], tracks.moved_s[rows]
        self.xyxy, self.box, self.rest = (each.take(rows, axis=0) for each in (tracks.xyxy, tracks.box, tracks.rest))
        self.parked, self.support = tracks.parked[rows], tracks.support[rows]
        self.seen, self.present = self.seen_s == time_s, time_s - self.seen_s <= PRESENT_S
        self.person, self.vehicle = kinds.people[self.class_id], kinds.vehicles[self.class_id]
        self.load, self.carrier = kinds.loads[self.class_id], kinds.carriers[self.class_id]
        self.foot = feet(self.xyxy) / size
        self.riding, self.boarding, self.double = (np.zeros(len(rows), bool) for _ in range(3))

    @cached_property
    def row_of(self) -> dict[int, int]:
        return {track_id: row for row, track_id in enumerate(self.id.tolist())}

    def name(self, row: int) -> str:
        return str(self.kinds.names[self.class_id[row]])

    def of_class(self, names: Collection[str]) -> Flags:
        return np.array([name in names for name in self.kinds.names.tolist()], bool)[self.class_id]

    @cached_property
    def cut_off(self) -> Flags:
        """At the bottom or a side. A box that is cut at the top still shows where it stands."""
        width, height = self.size
        edge = EDGE_SHARE * height
        return (self.box[:, 0] <= edge) | (self.box[:, 2] >= width - edge) | (self.box[:, 3] >= height - edge)

    @cached_property
    def hidden(self) -> Flags:
        """Partly hidden, and still where it was: it stands still, and its box has shrunk one way only.

        A truck that drives away from the camera gets shorter too, but its other edges don't stay in place.
        """
        sides = self.rest[:, 2:] - self.rest[:, :2] + 1e-6
        width, height = ((self.box[:, 2:] - self.box[:, :2]) / sides).T
        least, most = np.minimum(width, height), np.maximum(width, height)
        hidden = self.parked & (least < HIDDEN_SHARE * np.minimum(most, 1)) & (most > HIDDEN_SHARE)
        shifts = np.sort(np.abs(self.xyxy[hidden] - self.rest[hidden]) / np.tile(sides[hidden], 2), axis=1)
        hidden[hidden] = shifts[:, :3].sum(axis=1) < IN_PLACE_SHARE
        return np.asarray(hidden)

    @cached_property
    def base_m(self) -> Floats:
        """(n, 2, 2): the ends of each box's bottom edge on the floor, or NaN where the picture doesn't show them."""
        if self.floor is None:
            return np.full((len(self.id), 2, 2), np.nan)
        whole = np.where(self.hidden[:, None], self.rest, self.box)
        base = self.floor.to_metres(whole[:, [0, 3, 2, 3]].reshape(-1, 2, 2) / self.size)
        base[self.cut_off] = np.nan
        return base

    @cached_property
    def grounded(self) -> Flags:
        """False for riders and doubles, and for loads on a rack or on another load."""
        grounded = ~self.riding & ~self.double
        if self.floor is not None:
            width_m = length(self.base_m[:, 1] - self.base_m[:, 0])
            beyond_floor = np.isnan(width_m) & ~self.cut_off
            grounded &= ~(self.load & ((width_m > MAX_LOAD_WIDTH_M) | beyond_floor))
        rows = np.flatnonzero(self.load & self.present)
        grounded[rows] &= ~stands_on(self.xyxy[rows], self.xyxy[rows]).any(axis=1)
        return grounded

    @cached_property
    def metres(self) -> Floats:
        """(n, 2): where each stands on the floor, or NaN."""
        return np.where(self.grounded[:, None], (self.base_m[:, 0] + self.base_m[:, 1]) / 2, np.nan)

    def place(self, row: int) -> dict[str, Any]:
        """An event's `position`, and its `position_m` if that is known."""
        place = {"position": self.foot[row].clip(0, 1).round(4).tolist()}
        if np.isfinite(self.metres[row]).all():
            place["position_m"] = self.metres[row].round(2).tolist()
        return place


def stands_on(upper: Floats, lower: Floats) -> Flags:
    """(n, m): whether each upper box has its bottom centre in or just above a lower one, and rises clear of it."""
    x, bottom, top = (((upper[:, 0] + upper[:, 2]) / 2)[:, None], upper[:, 3:], upper[:, 1:2])
    x1, y1, x2, y2 = np.ascontiguousarray(lower.T)
    height = y2 - y1
    return np.asarray((x1 < x) & (x < x2) & (bottom > y1 - 0.3 * height) & (bottom < y2) & (top < y1 - 0.1 * height))
