"""How fast `palletwatch detect` analyses every frame, start-up included; and `replay` and `evaluate`.

    python -m benchmarks.detect [--pictures FOLDER] [--runs 3]

The clips are made of the demo and, given a folder of photos, of a slow pan over each of forty of them.
"""

import argparse
import itertools
import json
import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from engines.images import Rgb, media_in, read_image, resize
from realtime import demo
from realtime.capture.files import count_frames, read_frames
from realtime.outputs.video import VideoFile

FPS = 30
FULL_HD = (1920, 1080)
RUN = Path(__file__).parent.parent / "run.py"
RECIPE = RUN.with_name("configs") / "train-warehouse-edge.yaml"
CLIPS = {
    "1080p": "-s 1920x1080",
    "360p": "-s 640x360",
    "4K": "-s 3840x2160",
    "1080p H265": "-s 1920x1080 -c:v libx265 -preset ultrafast",
    "1080p noisy": "-vf scale=1920:1080,noise=alls=12:allf=t -b:v 8M",
    "1080p empty": "-vf scale=1920:1080,drawbox=color=gray:t=fill",
}


def describe_machine() -> str:
    cpu = Path("/proc/cpuinfo").read_text()
    name, features = (
        re.findall("model name.*: (.*)", cpu)[:1],
        sorted(set(re.findall(r"avx2|avx512f|avx\w*_vnni", cpu))),
    )
    return f"{' '.join(name + features)}, {os.cpu_count()} cores, Python {platform.python_version()}"


def write_clip(path: Path, size: tuple[int, int], frames: Iterable[Rgb]) -> Path:
    with closing(VideoFile(path, size)) as file:
        for index, rgb in enumerate(frames):
            file.write(rgb, index / FPS)
    return path


def demo_frames(size: tuple[int, int]) -> Iterator[Rgb]:
    return (frame.image.rgb(size) for frame in read_frames(demo.CLIP))


def panned_photos(folder: Path) -> Iterator[Rgb]:
    (width, height), photos = FULL_HD, media_in(folder)
    for photo in photos[:: max(1, len(photos) // 40)][:40]:
        large = resize(read_image(photo), (width + 60, height))
        yield from (large[:, shift : shift + width] for shift in range(0, 60, 4))


def seconds_of(*arguments: object) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, str(RUN), *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - started


def measure(name: str, source: Path, frames: int, runs: int, *options: object) -> None:
    jsonl = source.with_suffix(".jsonl")
    rates = [frames / seconds_of("detect", source, "--jsonl", jsonl, *options) for _ in range(runs)]
    boxes = [len(json.loads(line)["detections"]) for line in jsonl.read_bytes().splitlines()]
    if len(boxes) != frames:
        raise AssertionError(f"{len(boxes)} of {frames} frames were analysed")
    print(
        f"{name}: {statistics.median(rates):.0f} fps; {frames} frames of {statistics.mean(boxes):.0f} boxes", flush=True
    )


def transcoded(path: Path, options: str) -> Path:
    command = [
        "ffmpeg",
        "-loglevel",
        "error",
        "-i",
        str(demo.CLIP),
        "-preset",
        "superfast",
        *options.split(),
        str(path),
    ]
    subprocess.run(command, check=True, capture_output=True)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pictures", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    print(describe_machine())
    with tempfile.TemporaryDirectory() as scratch:
        folder, runs, frames = Path(scratch), arguments.runs, count_frames(demo.CLIP)
        for name, options in CLIPS.items():
            measure(name, transcoded(folder / f"{name}.mp4", options), frames, runs)
        for options in (
            "--precision fp32",
            "--engine onnxruntime",
            "--engine torch",
            "--min-confidence 0.08",
            f"--video {folder}/out.mp4",
        ):
            measure(f"1080p {options.replace(scratch, '.')}", folder / "1080p.mp4", frames, runs, *options.split())
        (long := folder / "long.jsonl").write_bytes((folder / "1080p.jsonl").read_bytes() * 20)
        print(
            f"replay with the demo's rules: {20 * frames / seconds_of('replay', long, '--config', demo.SITE):.0f} fps"
        )
        if arguments.pictures:
            measure(
                "photos 1080p", write_clip(folder / "pans.mp4", FULL_HD, panned_photos(arguments.pictures)), 600, runs
            )
            (many := folder / "many").mkdir()
            for index, photo in zip(range(10_000), itertools.cycle(media_in(arguments.pictures)), strict=False):
                (many / f"{index}{photo.suffix}").symlink_to(photo.resolve())
            measure("a folder of photos", many, 10_000, 1)
            print(f"evaluate, on the bundled recipe's val sets: {seconds_of('evaluate', RECIPE):.1f} s")


if __name__ == "__main__":
    main()
