"""How right, how quick and how lean the tracker and rules are.  python -m benchmarks.rules JOB"""

import argparse
import gc
import itertools
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil

from benchmarks.traffic import SIZE, Detected, Marks, Truth, final_events, noisy_detections, rules_for
from engines.detector import Detector
from engines.images import ArrayImage
from engines.model_folder import EDGE_MODEL, open_model
from engines.selection import open_backend
from realtime.analytics.analyser import Analyser
from realtime.analytics.event import EVENT_TYPES, Event
from realtime.config.rules import Roles, Rules
from realtime.config.saving import plain_rules
from realtime.pipeline.tracking import WEAK_SHARE
from realtime.storage import events
from realtime.storage.database import DATABASE_NAME, connect, reading
from training.simulator.footage import CLASSES
from training.simulator.render import Renderer
from training.simulator.traffic import Traffic

# The model has learnt from scenes with low seeds, and the rules were tuned on seeds from 1000.
FIRST_SEED, SCENE_S = 5000, 72
RATES = (5, 15, 30)
RENDERED_SIZE = (608, 342)


def _print_marks(title: str, marks: Marks) -> None:
    print(title, *(f"  {name}: {figures}" for name, figures in marks.table().items()), sep="\n", flush=True)


def scenes(count: int = 50) -> None:
    truths = [Truth(Traffic(FIRST_SEED + index, SCENE_S)) for index in range(count)]
    for fps in RATES:
        marks = Marks()
        for truth in truths:
            truth.mark(final_events(truth.rules, noisy_detections(truth.traffic, fps)), marks)
        _print_marks(f"{fps} fps, {count * SCENE_S / 3600:g} simulated hours", marks)


def detected_in(traffic: Traffic, fps: int) -> list[Detected]:
    """The scene drawn, and run through the bundled model."""
    model, renderer = open_model(EDGE_MODEL), Renderer(traffic, RENDERED_SIZE)
    pictures = ((at, ArrayImage(renderer.frame(at)[0])) for at in np.arange(0, traffic.duration_s, 1 / fps).tolist())
    frames = []
    with closing(open_backend(model)) as backend:
        detector = Detector(model.spec, backend)
        thresholds, detector.thresholds = detector.thresholds, WEAK_SHARE * detector.thresholds
        for (time_s, _), found in detector.detect_all(pictures, lambda each: each[1]):
            class_id, xyxy = np.asarray(found.class_id), found.xyxy.astype(float) * SIZE[0] / RENDERED_SIZE[0]
            frames.append(Detected(time_s, xyxy, class_id, found.confidence >= thresholds[class_id], class_id))
    return frames


def rendered(count: int = 4) -> None:
    marks = {fps: Marks() for fps in RATES}
    for index in range(count):
        truth = Truth(Traffic(FIRST_SEED + index, SCENE_S))
        frames = detected_in(truth.traffic, max(RATES))
        for fps in RATES:
            truth.mark(final_events(truth.rules, frames[:: max(RATES) // fps]), marks[fps])
    for fps in RATES:
        _print_marks(f"{fps} fps, {count * SCENE_S / 60:g} rendered minutes", marks[fps])


def crowd(frames: int, boxes: int = 200) -> Iterator[Detected]:
    """At 30 fps: 6 forklifts and 24 workers going to and fro, and loads standing."""
    rng = np.random.default_rng(0)
    class_id = np.concatenate([[3] * 6, [2] * 24, rng.integers(0, 2, boxes - 30)])
    half = np.array([[45, 10], [35, 30], [22, 60], [110, 90]])[class_id]
    places, phase = rng.uniform(0.2, 0.8, (boxes, 2)) * SIZE, rng.uniform(0, 7, boxes)
    for time_s in (np.arange(frames) / 30).tolist():
        centre = places + ((class_id >= 2) * np.sin(time_s + phase))[:, None] * [220, 40]
        xyxy = np.hstack([centre - half, centre + half]) + rng.normal(0, 0.04, (boxes, 4)) * np.tile(half, 2)
        yield Detected(time_s, xyxy, class_id, rng.random(boxes) > 0.05, np.arange(boxes))


def _every_rule() -> Analyser:
    def band(left: float) -> list[list[float]]:
        return [[left, 0.3], [left + 0.2, 0.3], [left + 0.2, 0.9], [left, 0.9]]

    plain = plain_rules(rules_for(Traffic(FIRST_SEED, 10)))
    plain["zones"] = {
        "lane": {"polygon": band(0.4), "forbid": ["worker"]},
        "walkway": {"polygon": band(0.1), "blocked_after_s": 5, "max_occupancy": {"worker": 2}},
    }
    plain["masks"] = {"window": {"polygon": [[0, 0], [0.2, 0], [0.2, 0.2]]}}
    return Analyser("camera", CLASSES, Rules.model_validate(plain), Roles())


def speed() -> None:
    for boxes in (50, 200, 1000):
        analyser, spent = _every_rule(), []
        for frame in crowd(1500, boxes=boxes):
            started = time.perf_counter()
            analyser.update(frame.time_s, SIZE, frame.xyxy, frame.class_id, frame.strong)
            spent.append(1000 * (time.perf_counter() - started))
        print(f"{boxes} boxes: {statistics.mean(spent):.2f} ms a frame, 95% under {np.percentile(spent, 95):.2f} ms")


def memory() -> None:
    """Every 1.2 s, 200 small things give way to 200 others."""
    analyser, rng, due = _every_rule(), np.random.default_rng(0), 10_000
    for step in itertools.count():
        if step % 4 == 0:
            corners, class_id = rng.uniform(0.05, 0.95, (200, 2)) * SIZE, rng.integers(0, 4, 200)
        xyxy = np.hstack([corners, corners + 8])
        newest = analyser.update(0.3 * step, SIZE, xyxy, class_id, np.ones(200, bool)).track_ids.max()
        if newest >= due:
            gc.collect()
            print(f"{newest} tracks: {psutil.Process().memory_info().rss / 1e6:.1f} MB")
            if (due := due + 30_000) > 130_000:
                return


def query(count: int = 1_000_000) -> None:
    rng, end_s = np.random.default_rng(0), time.time()
    details = {"zone": "lane", "line": "door", "class": "pallet", "direction": "in", "count": 3, "limit": 2}
    details |= {"reason": "it timed out", "speed_mps": 3.0}
    types = rng.choice(len(EVENT_TYPES), count, p=(0.05, 0.05, 0.1, 0.01, 0.01, 0.77, 0.01))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / DATABASE_NAME
        with closing(connect(path)) as database, database:
            for index, start_s in enumerate(np.linspace(end_s - 365 * 86_400, end_s, count).tolist()):
                more = {"distance_m": index % 200 / 100, "position": [index % 97 / 97, index % 89 / 89]}
                event = Event.begin(
                    EVENT_TYPES[types[index]], f"camera {index % 16}", start_s, (index,), details | more
                )
                events.save(database, event.ended(start_s + 1))
        print(f"{count} events over a year: {path.stat().st_size / 1e6:.0f} MB")
        with reading(path) as database:
            started = time.perf_counter()
            list(events.find(database, events.Filter(cameras=["camera 3"], types=["camera_offline"]), 100))
            print(f"  a page of the web view, by camera and type: {time.perf_counter() - started:.3f} s")
        for options in (
            [],
            ["--since", "8h", "--json"],
            ["--camera", "camera 3", "--type", "near_miss", "--csv"],
            ["--camera", "nowhere"],
            ["--since", "8h", "--report", f"{folder}/shift.html"],
            ["--report", f"{folder}/year.html"],
        ):
            started = time.perf_counter()
            subprocess.run([sys.executable, "run.py", "events", folder, *options], check=True, capture_output=True)
            print(f"  events {' '.join(options).replace(folder + '/', '')}: {time.perf_counter() - started:.2f} s")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (scenes, rendered, speed, memory, query)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    jobs[parser.parse_args().job]()
