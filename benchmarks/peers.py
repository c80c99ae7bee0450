"""Palletwatch and its peers, in turn, on the same input.  python -m benchmarks.peers [JOB...]

Each peer is installed in an environment of its own under .peers, and runs with its analytics off.
Rates leave out start-up on both sides.
"""

import argparse
import itertools
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.detect import FULL_HD, RUN, demo_frames, describe_machine, write_clip
from benchmarks.rules import FIRST_SEED, SCENE_S, crowd
from benchmarks.stages import stages_ms
from benchmarks.traffic import SIZE, Detected, noisy_detections
from engines.model_folder import EDGE_MODEL
from realtime.analytics.tracker import NO_TRACK, Tracker
from training.simulator.traffic import Traffic

LOOPS = Path(__file__).with_name("peer_loops")
PACKAGES = {
    "ultralytics": ["ultralytics", "openvino", "nncf", "torch<2.15"],  # its export needs torch.jit.trace
    "opencv": ["opencv-python-headless<5"],
    "trackers": ["trackers"],
}
RUNS = 3

Rate = dict[str, Any]


def peer(name: str, *arguments: object) -> Rate:
    python = RUN.with_name(".peers") / name / "bin/python"
    if not (installed := python.with_name("installed")).exists():
        venv.create(python.parents[1], with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *PACKAGES[name]], check=True)
        installed.touch()
    command = list(map(str, [python, "-I", LOOPS / f"{name}_loop.py", *arguments]))
    return dict(json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1]))


def ours(clip: Path, model: object, precision: str) -> Rate:
    command = [sys.executable, RUN, "detect", clip, "--jsonl", clip.with_suffix(".jsonl"), "--precision", precision]
    log = subprocess.run([*map(str, command), "--model", str(model)], check=True, capture_output=True, text=True).stderr
    return {"fps": float(re.findall(r"\(([\d.]+) fps\)", log)[0])}


def race(runners: dict[str, Callable[[], Rate]], stages: dict[str, dict[str, float]] | None = None) -> None:
    """Ratios are to the first."""
    rounds = [{name: run() for name, run in runners.items()} for _ in range(RUNS)]
    medians = {name: statistics.median(each[name]["fps"] for each in rounds) for name in runners}
    for name, fps in medians.items():
        spread = ", ".join(f"{each[name]['fps']:.3g}" for each in rounds)
        own = rounds[-1][name].get("stages_ms") or (stages or {}).get(name, {})
        timed = ", ".join(f"{stage} {ms:.1f} ms" for stage, ms in own.items())
        print(f"{name}: {fps:.3g} fps ({spread}), {fps / next(iter(medians.values())):.2f}x  {timed}", flush=True)


def detect(folder: Path, model: str) -> None:
    clip = write_clip(folder / "demo.mp4", FULL_HD, demo_frames(FULL_HD))
    runners = {
        f"Ultralytics YOLO26n, {each}": partial(peer, "ultralytics", clip, folder, each) for each in ("fp32", "int8")
    }
    runners |= {f"Palletwatch, {each}": partial(ours, clip, model, each) for each in ("fp32", "auto")}
    race(dict(runners), {f"Palletwatch, {each}": stages_ms(clip, model, each) for each in ("fp32", "auto")})


def yolov4(folder: Path, cfg: Path) -> None:
    from benchmarks.darknet import seeded_model

    clip = write_clip(folder / "short.mp4", FULL_HD, itertools.islice(demo_frames(FULL_HD), 16))
    square, wide = (
        seeded_model(cfg, folder / "square", (608, 608)),
        seeded_model(cfg, folder / "wide", (608, 352), True),
    )
    race(
        {
            "OpenCV 4, 608x608, fp32": partial(peer, "opencv", clip, cfg.resolve(), square.path / "seeded.weights"),
            "Palletwatch, 608x608, fp32": partial(ours, clip, square.path, "fp32"),
            "Palletwatch, 608x352, fp32": partial(ours, clip, wide.path, "fp32"),
            "Palletwatch, 608x352, int8": partial(ours, clip, wide.path, "int8"),
        }
    )


def _identity_figures(clips: Sequence[list[Detected]], ids: Sequence[Sequence[Sequence[int]]]) -> str:
    """A switch is a thing that gets another id than the last it had."""
    switches = named = boxes = 0
    for frames, own in zip(clips, ids, strict=True):
        last: dict[int, int] = {}
        for frame, track_ids in zip(frames, own, strict=True):
            for thing, track_id in zip(frame.identity.tolist(), track_ids, strict=True):
                boxes += 1
                if track_id != NO_TRACK:
                    named, switches = named + 1, switches + (last.get(thing, track_id) != track_id)
                    last[thing] = track_id
    return f"{switches} switches, {named / boxes:.1%} of boxes with an id"


def trackers(folder: Path) -> None:
    scenes = [Traffic(FIRST_SEED + index, SCENE_S) for index in range(6)]
    cases = {
        f"traffic at {fps} fps": (fps, [list(noisy_detections(each, fps)) for each in scenes]) for fps in (3, 5, 15, 30)
    }
    for name, (fps, clips) in (cases | {"200 boxes at 30 fps": (30, [list(crowd(300))])}).items():
        stored = [
            {"fps": fps, "frames": [[f.xyxy.tolist(), f.class_id.tolist(), f.strong.tolist()] for f in clip]}
            for clip in clips
        ]
        (folder / "boxes.json").write_text(json.dumps(stored))
        theirs, started, ids = peer("trackers", folder / "boxes.json"), time.perf_counter(), []
        for clip in clips:
            tracker = Tracker()
            ids.append([tracker.update(f.time_s, SIZE, f.xyxy, f.class_id, f.strong).tolist() for f in clip])
        for who, own in {
            "Palletwatch": {"ids": ids, "seconds": time.perf_counter() - started},
            "trackers": theirs,
        }.items():
            frame_ms = 1000 * own["seconds"] / sum(map(len, clips))
            print(f"{name}, {who}: {_identity_figures(clips, own['ids'])}, {frame_ms:.2f} ms a frame")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jobs", nargs="*", metavar="detect|yolov4|trackers")
    parser.add_argument("--model", default=EDGE_MODEL)
    parser.add_argument(
        "--cfg", type=Path, default=Path("../shared/darknet/yolov4.cfg"), help="the published yolov4.cfg"
    )
    arguments = parser.parse_args()
    jobs: dict[str, Callable[[Path], None]] = {
        "detect": partial(detect, model=arguments.model),
        "yolov4": partial(yolov4, cfg=arguments.cfg),
        "trackers": trackers,
    }
    print(describe_machine())
    for job in arguments.jobs or jobs:
        with tempfile.TemporaryDirectory() as scratch:
            jobs[job](Path(scratch))


if __name__ == "__main__":
    main()
