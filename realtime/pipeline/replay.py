"""Stored detections through the tracker and rules."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, cast

import numpy as np
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config
from typing_extensions import NotRequired, TypedDict

from engines.errors import PalletwatchError, SettingsError
from engines.spec import DEFAULT_THRESHOLD
from realtime.analytics.analyser import MIN_FPS, Analyser
from realtime.analytics.event import Event
from realtime.config.rules import Rules
from realtime.config.site import Site
from realtime.outputs.jsonl import json_ids
from realtime.pipeline.tracking import WEAK_SHARE

log = logging.getLogger(__name__)

MAX_LINE_BYTES, MAX_BOXES, MAX_SOURCES = 4_000_000, 5000, 1000
_KEEPS_OTHER_KEYS = ConfigDict(extra="allow", allow_inf_nan=False)

Pixel = Annotated[float, Field(ge=-1e6, le=1e6)]
Side = Annotated[int, Field(ge=1, le=100_000)]
Box = with_config(_KEEPS_OTHER_KEYS)(
    TypedDict("Box", {"class": str, "confidence": float, "xyxy": tuple[Pixel, Pixel, Pixel, Pixel]})  # type: ignore[operator]
)


@with_config(_KEEPS_OTHER_KEYS)
class StoredFrame(TypedDict):
    source: str
    frame: NotRequired[int]
    time: float
    width: Side
    height: Side
    detections: Annotated[list[Box], Field(max_length=MAX_BOXES)]  # type: ignore[valid-type]


def read_lines(path: Path) -> Iterator[dict[str, Any]]:
    adapter = TypeAdapter(StoredFrame)
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, text in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), ""), 1):
            try:
                if text.strip():
                    yield cast(dict[str, Any], adapter.validate_json(text))
            except ValidationError as error:
                problem = error.errors()[0]
                if number > 1 and problem["type"] == "json_invalid" and text[-1] != "\n" and not file.read(1):
                    log.warning("The last line of %s is cut short, and was left out.", path)
                    return
                place = "".join(f"{part}: " for part in [".".join(map(str, problem["loc"]))] if part)
                raise PalletwatchError(
                    f"{path}, line {number}: {place}{problem['msg']}; give UTF-8 lines as `detect --jsonl` writes them."
                ) from None


class Replay:
    """`camera` names the site's camera whose rules apply to all. Without it, each line's source says."""

    def __init__(self, site: Site, thresholds: dict[str, float], fixed: float | None, camera: str | None) -> None:
        self.classes = {name: index for index, name in enumerate(thresholds)}
        self.frames = 0
        self._site, self._thresholds, self._fixed, self._camera = site, thresholds, fixed, camera
        self._analysers: dict[str, Analyser] = {}
        self._events: list[Event] = []
        self._unknown: set[str] = set()
        self._last_s: dict[str, float] = {}
        self._slow_frames = 0

    def add(self, line: dict[str, Any]) -> None:
        """Fills in the line's track ids."""
        boxes, source, known = line["detections"], line["source"], len(self.classes)
        class_id = np.array([self.classes.setdefault(box["class"], len(self.classes)) for box in boxes], np.intp)
        if len(self.classes) > known:
            for each in self._analysers.values():
                each.set_classes(list(self.classes))
        corners = np.array([box["xyxy"] for box in boxes], float).reshape(-1, 2, 2)
        confidence = np.array([box["confidence"] for box in boxes], float)
        own = [self._thresholds.get(name, DEFAULT_THRESHOLD) for name in self.classes]
        # Stored confidences are rounded.
        least = (np.array(own)[class_id] if self._fixed is None else self._fixed) - 1e-4
        analysis = self._analyser(source).update(
            line["time"],
            (line["width"], line["height"]),
            np.sort(corners, axis=1).reshape(-1, 4),
            class_id,
            confidence >= least,
            confidence >= WEAK_SHARE * least,
        )
        self._events += [event for event in analysis.changes if event.end is not None]
        for box, track_id in zip(boxes, json_ids(analysis.track_ids), strict=True):
            box["track_id"] = track_id
        self.frames += 1
        self._slow_frames += line["time"] - self._last_s.get(source, line["time"]) > 1.1 / MIN_FPS
        self._last_s[source] = line["time"]

    def finish(self) -> list[Event]:
        """One final event for each incident, by start."""
        if self._unknown:
            problem = f"The site file has no camera for {min(self._unknown)!r}"
            if self._unknown == set(self._last_s):
                raise SettingsError(f"{problem}; choose one with --camera ({', '.join(self._site.cameras)}).")
            log.warning("%s, so no rules were run on it.", problem)
        if self._slow_frames > self.frames / 2:
            log.warning("The rules are DEGRADED: they need %g frames a second, and these come more slowly.", MIN_FPS)
        for source in list(self._analysers):
            self._retire(source)
        return sorted(self._events, key=lambda event: event.start)

    def _retire(self, source: str) -> None:
        self._events += [event for event in self._analysers.pop(source).finish() if event.end is not None]

    def _analyser(self, source: str) -> Analyser:
        if source not in self._analysers:
            # Each photo in a folder is a source.
            if len(self._analysers) >= MAX_SOURCES:
                self._retire(next(iter(self._analysers)))
            if (name := self._camera or _camera_for(source, self._site)) is None:
                self._unknown.add(source)
            rules = self._site.cameras[name] if name else Rules()
            self._analysers[source] = Analyser(name or source, list(self.classes), rules, self._site.roles)
        return self._analysers[source]


def _camera_for(source: str, site: Site) -> str | None:
    """By its name; or for a file, the camera that plays it, is named like it or its folder, or is the only one."""
    if source in site.cameras:
        return source
    file = PureWindowsPath(source)  # which takes either kind of slash
    if not file.suffix:
        return None
    playing = [
        name for name, each in site.cameras.items() if PureWindowsPath(each.source.get_secret_value()).name == file.name
    ]
    choices: Sequence[Sequence[str]] = (playing, [file.stem], [file.parent.name], list(site.cameras))
    return next((names[0] for names in choices if len(names) == 1 and names[0] in site.cameras), None)
