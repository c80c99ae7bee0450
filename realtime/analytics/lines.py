"""Crossings of a line, by class and direction."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from realtime.analytics.event import Event
from realtime.analytics.geometry import cross, feet, girth, length
from realtime.analytics.scene import Scene, stands_on
from realtime.config.rules import Line

# A thing is on one side once it is this many box sizes clear of the line, within these shares of the frame's height.
CLEAR_GIRTHS, LEAST_CLEAR, MOST_CLEAR = 0.15, 0.008, 0.03
# Goods are looked for on a pallet from this many box sizes before the line, and must be seen this often.
LOOK_GIRTHS, LOADED_SHARE = 2.0, 0.4
# Weak boxes keep a false track going, so a crossing is held until its track has this much support.
MIN_SUPPORT = 0.25


@dataclass(slots=True)
class Passage:
    """One track's way past the line. `side` is 1 on the right, -1 on the left, and 0 until it has been on either."""

    offset_px: float
    along: float
    time_s: float
    side: int = 0
    crossed_s: float | None = None
    held: bool = False
    looks: int = 0
    loaded_looks: int = 0


class LineRule:
    """`totals` counts each (class, direction) since the rule was made."""

    def __init__(self, camera: str, name: str, settings: Line) -> None:
        self.name, self._camera, self._settings = name, camera, settings
        self.totals = Counter[tuple[str, str]]()
        self._passages: dict[int, Passage] = {}

    def update(self, scene: Scene) -> Iterator[Event]:
        """Only a track that has left its place is looked at, so nothing that is parked can cross."""
        if len(self._passages) > 2 * len(scene.id):
            self._passages = {key: each for key, each in self._passages.items() if key in scene.row_of}
        counted = scene.seen & (scene.of_class(self._settings.count) if self._settings.count else True)
        known = map(self._passages.get, scene.id.tolist())
        is_due = np.array([passage is None or passage.held for passage in known], bool)
        rows = np.flatnonzero(counted & ((scene.moved_s == scene.time_s) | is_due))
        if not len(rows):
            return
        start, end = np.array([self._settings.start, self._settings.end]) * scene.size
        span, from_start, girths = end - start, feet(scene.rest[rows]) - start, girth(scene.rest[rows])
        offsets, alongs = cross(span, from_start) / length(span), from_start @ span / (span @ span)
        clearances = (CLEAR_GIRTHS * girths).clip(LEAST_CLEAR * scene.size[1], MOST_CLEAR * scene.size[1])
        sides = np.sign(offsets) * (np.abs(offsets) > clearances)
        looks = scene.carrier[rows] & (np.abs(offsets) < LOOK_GIRTHS * girths)
        loaded = np.zeros(len(rows), bool)
        looks |= scene.carrier[rows] & (sides != [self._side_of(track_id) for track_id in scene.id[rows].tolist()])
        if looks.any():
            goods = scene.xyxy[scene.load & ~scene.carrier & scene.present]
            loaded[looks] = stands_on(goods, scene.xyxy[rows[looks]]).any(axis=0)

        columns = (rows, scene.id[rows], offsets, alongs, sides.astype(int), looks, loaded)
        for row, track_id, offset, along, side, look, is_loaded in zip(*(c.tolist() for c in columns), strict=True):
            passage = self._passages.setdefault(track_id, Passage(offset, along, scene.time_s))
            if (offset > 0) != (passage.offset_px > 0):
                share = passage.offset_px / (passage.offset_px - offset)
                through = 0 <= passage.along + share * (along - passage.along) <= 1
                # It may have stood beside the line for an hour before this step.
                passage.crossed_s = (
                    scene.time_s - (1 - share) * min(1, scene.time_s - passage.time_s) if through else None
                )
            passage.offset_px, passage.along, passage.time_s = offset, along, scene.time_s
            passage.looks = (passage.looks + 1) * look
            passage.loaded_looks = (passage.loaded_looks + is_loaded) * look
            passage.held = side * passage.side < 0 and scene.support[row] < MIN_SUPPORT
            if side and side != passage.side and not passage.held:
                if passage.side and passage.crossed_s is not None and not (scene.riding[row] or scene.double[row]):
                    yield from self._cross(scene, row, passage, passage.crossed_s, "in" if side > 0 else "out")
                passage.side, passage.crossed_s = side, None

    def _side_of(self, track_id: int) -> int:
        return passage.side if (passage := self._passages.get(track_id)) else 0

    def _cross(self, scene: Scene, row: int, passage: Passage, start_s: float, direction: str) -> Iterator[Event]:
        details = {"line": self.name, "class": scene.name(row), "direction": direction, **scene.place(row)}
        if scene.carrier[row]:
            details["loaded"] = passage.loaded_looks >= LOADED_SHARE * passage.looks
        self.totals[scene.name(row), direction] += 1
        event = Event.begin("line_crossing", self._camera, start_s, (int(scene.id[row]),), details)
        yield event
        yield event.ended(scene.time_s)
