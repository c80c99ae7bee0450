"""What the rules add to a picture, as shapes for any painter: zones, lines, masks, trails and distances."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from realtime.analytics.analyser import Analysis
from realtime.analytics.geometry import Floats, length, nearest_on_segment
from realtime.config.rules import Line, Rules
from realtime.outputs.overlay import class_colour

Colour = tuple[int, int, int]

QUIET, WARNING, ALARM, MASKED = (232, 234, 238), (255, 170, 60), (255, 90, 90), (152, 160, 174)
ARROW_SHARE, TINT = 0.035, 0.14


@dataclass(frozen=True, slots=True)
class Shape:
    """`points` are (n, 2) from 0 to 1. An `area` is closed and tinted. The `label` is centred on `label_at`."""

    points: Floats
    colour: Colour
    width: int = 1
    area: bool = False
    label: str = ""
    label_at: Floats | None = None

    def label_xyxy(self, size: Floats, area: tuple[int, int]) -> tuple[int, int, int, int]:
        """For a label of this size in pixels, moved inside a picture of (width, height)."""
        centre = self.points[0] if self.label_at is None else self.label_at
        corner = np.minimum(centre * area - size / 2, area - size).clip(0)
        x1, y1, x2, y2 = np.concatenate([corner, corner + size]).astype(int).tolist()
        return x1, y1, x2, y2


def rule_shapes(rules: Rules, size: tuple[int, int] | None, analysis: Analysis | None = None) -> Iterator[Shape]:
    """With an analysis, zones show their alarms and lines their counts. Without a size they have no arrows."""
    alarmed = {event.details.get("zone") for event in analysis.open} if analysis else set()
    for name, mask in rules.masks.items():
        yield _area(np.array(mask.polygon), MASKED, f"{name} (ignored)")
    for name, zone in rules.zones.items():
        yield _area(np.array(zone.polygon), ALARM if name in alarmed else WARNING if zone.forbid else QUIET, name)
    for name, line in rules.lines.items():
        totals = analysis.crossings.get(name, {}) if analysis else {}
        inwards, outwards = (sum(n for (_, way), n in totals.items() if way == wanted) for wanted in ("in", "out"))
        ends = np.array([line.start, line.end])
        yield Shape(ends, QUIET, 2, label=f"{name}: {inwards} in, {outwards} out", label_at=ends[0])
        if size:
            yield Shape(_arrow(line, size), QUIET, 2)


def live_shapes(analysis: Analysis) -> Iterator[Shape]:
    scene, trails = analysis.scene, defaultdict(list)
    for ids, footprints in analysis.trails:
        for track_id, foot in zip(ids.tolist(), footprints, strict=True):
            trails[track_id].append(foot)
    for track_id, trail in trails.items():
        row = scene.row_of.get(track_id)
        if row is not None and scene.present[row] and not scene.riding[row]:
            yield Shape(np.array([*trail, scene.foot[row]]), class_colour(int(scene.class_id[row])), 2)
    limit = analysis.rules.near_miss.distance_m if analysis.rules.near_miss else 0
    for person, vehicle, metres in analysis.gaps:
        edge = scene.xyxy[vehicle, [0, 3, 2, 3]].reshape(2, 2) / scene.size
        ends = np.array([scene.foot[person], nearest_on_segment(scene.foot[person], *edge)])
        yield Shape(ends, ALARM if metres < limit else WARNING, 2, label=f"{metres:.1f} m", label_at=ends.mean(axis=0))


def all_shapes(analysis: Analysis, on_floor: bool = False) -> list[Shape]:
    return [*rule_shapes(analysis.rules, None if on_floor else analysis.scene.size, analysis), *live_shapes(analysis)]


def _area(polygon: Floats, colour: Colour, label: str) -> Shape:
    return Shape(polygon, colour, 1, True, label, polygon[polygon.sum(axis=1).argmin()])


def _arrow(line: Line, size: tuple[int, int]) -> Floats:
    """From the line's middle towards `in`."""
    start, end = np.array([line.start, line.end]) * size
    along = (end - start) / length(end - start) * ARROW_SHARE * size[1]
    inwards, middle = np.array([-along[1], along[0]]), (start + end) / 2
    tip, barb = middle + inwards, middle + 0.6 * inwards
    return np.asarray(np.array([middle, tip, barb + 0.3 * along, tip, barb - 0.3 * along]) / size)
