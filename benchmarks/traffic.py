"""Simulated traffic as a detector would report it, with the right answers, and marks for the events it raises."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from realtime.analytics.analyser import Analyser
from realtime.analytics.event import Event
from realtime.analytics.geometry import Flags, Floats, Indices, cross, feet, length, nearest_on_segment
from realtime.analytics.tracker import EDGE_SHARE
from realtime.config.rules import Roles, Rules
from training.simulator.footage import CLASSES
from training.simulator.traffic import Journey, Traffic, footprint_gap_m

SIZE = (1920, 1080)
DISTANCE_M, SPEED_LIMIT_MPS = 2.0, 2.5
# An approach or a speed this near its limit may be reported or not: it is within the accuracy that is asked for.
DISTANCE_BAND_M, SPEED_BAND = 0.3, 0.1
TRUTH_FPS, SLACK_S = 50, 1.5


@dataclass(frozen=True, slots=True)
class Detected:
    """One frame. `identity` is the truth that a tracker should find."""

    time_s: float
    xyxy: Floats
    class_id: Indices
    strong: Flags
    identity: Indices


@dataclass(frozen=True, slots=True)
class Approach:
    walker: Journey
    start_s: float
    end_s: float
    distance_m: float
    footprint_m: float


def rules_for(traffic: Traffic) -> Rules:
    def image(x: float, y: float) -> list[float]:
        return list((traffic.camera.project(np.array([x, y, 0]), SIZE)[:2] / SIZE).clip(0, 1))

    along = np.linspace(traffic.line[0], traffic.line[1], 200)
    seen = traffic.camera.project(np.column_stack([along, np.zeros(200)]), SIZE)[:, :2] / SIZE
    start, end = along[((seen > 0) & (seen < 1)).all(axis=1)][[0, -1]]
    return Rules.model_validate(
        {
            "floor": [{"image": image(x, y), "metres": [x, y]} for x in (-2.5, 2.5) for y in (6, 11)],
            "lines": {"door": {"from": image(*start), "to": image(*end)}},
            "near_miss": {"distance_m": DISTANCE_M},
            "speed_limit_mps": SPEED_LIMIT_MPS,
        }
    )


def exact_boxes(traffic: Traffic, journey: Journey, times_s: Floats) -> Floats:
    """(parts, times, 4), clipped to the frame, and NaN where under 40% is inside it."""
    poses = journey.poses(times_s)
    boxes, there = np.full((len(journey.parts), len(times_s), 4), np.nan), np.isfinite(poses[:, 0])
    x, y, heading = poses[there].T[..., None]
    for own, part in zip(boxes, journey.parts, strict=True):
        flat = (part.hull[:, :2] @ [1, 1j]) * np.exp(1j * heading) + x + 1j * y
        world = np.stack([flat.real, flat.imag, np.broadcast_to(part.hull[:, 2], flat.shape)], axis=2)
        seen = traffic.camera.project(world, SIZE)
        whole = np.hstack([seen[..., :2].min(axis=1), seen[..., :2].max(axis=1)])
        clipped = whole.clip(0, SIZE * 2)
        inside = (clipped[:, 2:] - clipped[:, :2]).prod(axis=1) / (whole[:, 2:] - whole[:, :2]).prod(axis=1)
        own[there] = np.where(((inside > 0.4) & (seen[..., 2].min(axis=1) > 0.3))[:, None], clipped, np.nan)
    return boxes


def noisy_detections(traffic: Traffic, fps: float, jitter: float = 0.02) -> Iterator[Detected]:
    """Frame intervals vary by 40%. Each edge jitters by `jitter` of the box's side plus half a pixel.

    A tenth of the boxes are missed and a twentieth are weak. Each thing is also hidden for 0.3 to 1 s, about
    every 15 s.
    """
    rng = np.random.default_rng([traffic.seed, round(fps)])
    times = (rng.uniform(0.6, 1.4, round(traffic.duration_s * fps * 1.2)) / fps).cumsum()
    times = times[times < traffic.duration_s]
    journeys = traffic.passes + traffic.walks
    boxes = np.concatenate([exact_boxes(traffic, journey, times) for journey in journeys])
    class_id = np.array([CLASSES.index(part.kind) for journey in journeys for part in journey.parts])
    sides = np.tile(boxes[..., 2:] - boxes[..., :2], 2)
    # The frame cuts a box off where the picture ends, not near it.
    noise = rng.normal(size=boxes.shape) * (jitter * sides + 0.5) * ((boxes > 0) & (boxes < SIZE * 2))
    boxes = (boxes + noise).clip(0, SIZE * 2)
    found = np.isfinite(boxes[..., 0]) & (rng.random(boxes.shape[:2]) > 0.1)
    for own in found:
        for start_s in rng.uniform(0, traffic.duration_s, rng.poisson(traffic.duration_s / 15)):
            own[(times > start_s) & (times < start_s + rng.uniform(0.3, 1))] = False
    for index, time_s in enumerate(times.tolist()):
        rows = rng.permutation(np.flatnonzero(found[:, index]))
        yield Detected(time_s, boxes[rows, index], class_id[rows], rng.random(len(rows)) > 0.05, rows)


def final_events(rules: Rules, frames: Iterable[Detected]) -> list[Event]:
    """A near miss also gets `boxes`, its person's (time, box) while it lasted, to tell who that was."""
    analyser, changes = Analyser("camera", CLASSES, rules, Roles()), list[Event]()
    boxes = defaultdict[int, list[tuple[float, Floats]]](list)
    for frame in frames:
        analysis = analyser.update(frame.time_s, SIZE, frame.xyxy, frame.class_id, frame.strong)
        changes += analysis.changes
        for track_id, box in zip(analysis.track_ids.tolist(), frame.xyxy, strict=True):
            boxes[track_id].append((frame.time_s, box))
    closed = [event for event in changes + analyser.finish() if event.end is not None]
    for event in closed:
        if event.type == "near_miss":
            own = boxes[event.track_ids[0]]
            event.details["boxes"] = [each for each in own if _overlaps(event, each[0], each[0])] or own
    return closed


@dataclass(slots=True)
class Marks:
    counts: Counter[str] = field(default_factory=Counter)
    distance_errors_m: list[float] = field(default_factory=list)
    footprint_errors_m: list[float] = field(default_factory=list)
    speed_errors: list[float] = field(default_factory=list)

    def table(self) -> dict[str, str]:
        def spread(errors: list[float], unit: str, limit: float) -> str:
            sizes = np.abs(errors or [np.nan])
            within = f"{(sizes <= limit).mean():.1%} within {limit:g}{unit}"
            return f"median {np.median(sizes):.2f}{unit}, worst {sizes.max():.2f}{unit}, {within}"

        n = self.counts
        return {
            "crossings": f"{n['crossed']} of {n['crossings']} found, {n['false crossings']} false",
            "loaded or empty": f"{n['loads right']} of {n['loads']} right",
            "near misses": f"{n['found']} of {n['near misses']} found, {n['false near misses']} false",
            "closest approach": spread(self.distance_errors_m, " m", 0.3),
            "against footprints": f"{spread(self.footprint_errors_m, ' m', 0.3)}, "
            f"{np.mean(self.footprint_errors_m or [np.nan]):+.2f} m on average",
            "speeding": f"{n['sped']} of {n['speeders']} found, {n['false speeders']} false",
            "peak speed": spread([100 * each for each in self.speed_errors], "%", 10),
        }


class Truth:
    """From exact boxes, by the definitions in docs/rules.md. A box that the frame cuts off has no position."""

    def __init__(self, traffic: Traffic) -> None:
        self.traffic, self.rules = traffic, rules_for(traffic)
        self._times = np.arange(0, traffic.duration_s, 1 / TRUTH_FPS)
        passes, walks = (
            [(journey, exact_boxes(traffic, journey, self._times)) for journey in journeys]
            for journeys in (traffic.passes, traffic.walks)
        )
        self._people = [(walk, boxes[0]) for walk, boxes in walks] + [(None, boxes[1]) for _, boxes in passes]
        self.crossings = [each for journey, boxes in passes + walks for each in self._crossings(journey, boxes)]
        self.approaches = [each for truck in passes for walker in walks for each in self._approaches(*truck, *walker)]
        self.in_view = [(journey, self._times[np.isfinite(self._base(boxes[0])[:, 0, 0])]) for journey, boxes in passes]

    def mark(self, events: list[Event], marks: Marks) -> None:
        crossings, near_misses, speeders = (
            [event for event in events if event.type == type] for type in ("line_crossing", "near_miss", "speeding")
        )
        n = marks.counts
        for time_s, kind, direction, loaded in self.crossings:
            alike = [
                each for each in crossings if (each.details["class"], each.details["direction"]) == (kind, direction)
            ]
            event = min(alike, key=lambda each: abs(each.start - time_s), default=None)
            # A crossing in the clip's first or last moment has no before, or no after.
            due = SLACK_S < time_s < self.traffic.duration_s - SLACK_S
            n["crossings"] += due
            if event and abs(event.start - time_s) < SLACK_S:
                crossings.remove(event)
                n["crossed"] += due
                n["loads"] += kind == "pallet"
                n["loads right"] += event.details.get("loaded") == loaded
        n["false crossings"] += sum(event.details["class"] != "goods" for event in crossings)

        for approach in self.approaches:
            during = [
                each
                for each in near_misses
                if _overlaps(each, approach.start_s, approach.end_s) and self._walker_in(each) is approach.walker
            ]
            due = approach.distance_m < DISTANCE_M - DISTANCE_BAND_M
            n["near misses"] += due
            if during:
                near_misses.remove(event := during[0])
                n["found"] += due
                marks.distance_errors_m.append(event.details["distance_m"] - approach.distance_m)
                marks.footprint_errors_m.append(event.details["distance_m"] - approach.footprint_m)
        n["false near misses"] += len(near_misses)

        for journey, times in self.in_view:
            due = journey.speed_mps > SPEED_LIMIT_MPS * (1 + SPEED_BAND) and len(times) > TRUTH_FPS
            n["speeders"] += due
            during = [each for each in speeders if len(times) and _overlaps(each, times[0], times[-1])]
            if during and journey.speed_mps > SPEED_LIMIT_MPS * (1 - SPEED_BAND):
                speeders.remove(during[0])
                n["sped"] += due
                marks.speed_errors.append(during[0].details["speed_mps"] / journey.speed_mps - 1)
        n["false speeders"] += len(speeders)

    def _walker_in(self, event: Event) -> Journey | None:
        """Whose boxes the event's person had for most of it. None stands for a driver."""
        times, boxes = (np.array(column) for column in zip(*event.details["boxes"], strict=True))
        at = self._times.searchsorted(times).clip(max=len(self._times) - 1)
        gaps = [np.nan_to_num(np.abs(own[at] - boxes).mean(axis=1), nan=np.inf) for _, own in self._people]
        return self._people[np.bincount(np.argmin(gaps, axis=0)).argmax()][0]

    def _base(self, boxes: Floats) -> Floats:
        floor, edge = self.rules.floor_map(), EDGE_SHARE * SIZE[1]
        assert floor is not None
        whole = (boxes[:, 0] > edge) & (boxes[:, 2:] < np.array(SIZE) - edge).all(axis=1)
        return np.where(whole[:, None, None], floor.to_metres(boxes[:, [0, 3, 2, 3]].reshape(-1, 2, 2) / SIZE), np.nan)

    def _crossings(self, journey: Journey, boxes: Floats) -> Iterator[tuple[float, str, str, bool]]:
        line = self.rules.lines["door"]
        start, end = np.array([line.start, line.end]) * SIZE
        kinds = [part.kind for part in journey.parts]
        for kind, own in zip(kinds, boxes, strict=True):
            if kind in ("pallet", "forklift") or journey.clothes:
                side = cross(end - start, feet(own) - start)
                for index in np.flatnonzero(side[:-1] * side[1:] < 0):
                    yield self._times[index], kind, "in" if side[index] < 0 else "out", "goods" in kinds

    def _approaches(self, truck: Journey, boxes: Floats, walker: Journey, walker_boxes: Floats) -> Iterator[Approach]:
        base, person = self._base(boxes[0]), self._base(walker_boxes[0]).mean(axis=1)
        distance = length(nearest_on_segment(person, base[:, 0], base[:, 1]) - person)
        footprint = footprint_gap_m(truck.poses(self._times), walker.poses(self._times)[:, :2])
        close = np.flatnonzero(distance < DISTANCE_M + DISTANCE_BAND_M)
        for run in np.split(close, np.flatnonzero(np.diff(close) > TRUTH_FPS) + 1) if len(close) else ():
            start_s, end_s = self._times[run[[0, -1]]]
            yield Approach(walker, start_s, end_s, distance[run].min(), footprint[run].min())


def _overlaps(event: Event, start_s: float, end_s: float) -> bool:
    return event.start < end_s + 0.3 and (event.end or event.start) > start_s - 0.3
