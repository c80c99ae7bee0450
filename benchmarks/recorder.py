"""How the recorder holds up, against a real RTSP server on loopback. Linux only; needs mediamtx and ffmpeg.

python -m benchmarks.recorder outages kills sixteen remux soak
"""

import argparse
import json
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import psutil

from benchmarks.cameras import (
    LOOP_FRAMES,
    RtspServer,
    frames_missing,
    number_of,
    numbered_clip,
    recorded_frames,
    wait_until,
)
from engines.model_folder import EDGE_MODEL, open_model
from realtime.capture.camera import Camera
from realtime.capture.source import parse_source
from realtime.config.site import StorageSettings
from realtime.pipeline.engine import Engine
from realtime.pipeline.live import Pipeline
from realtime.storage.layout import Store, segments_in
from realtime.storage.recorder import Recorder
from realtime.storage.recording import Recording

RUN = Path(__file__).parent.parent / "run.py"
FPS = 10


@contextmanager
def serving(folder: Path, clip: Path) -> Iterator[RtspServer]:
    with closing(RtspServer(folder, {"dock": clip})) as server:
        yield server.start()


@contextmanager
def recording(folder: Path, urls: list[str], segment_s: float) -> Iterator["subprocess.Popen[bytes]"]:
    """`palletwatch record`, with cameras named 0, 1 and so on."""
    cameras = {str(index): {"source": url} for index, url in enumerate(urls)}
    (folder / "site.yaml").write_text(
        json.dumps({"storage": {"path": ".", "segment_s": segment_s}, "cameras": cameras})
    )
    command = [sys.executable, str(RUN), "record", "--config", str(folder / "site.yaml")]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def witness(url: str) -> Iterator[tuple[Camera, list[int]]]:
    """A second viewer, which notes the number of each frame that the camera has sent."""
    seen: list[int] = []
    camera = Camera(parse_source(url), lambda _, frame: seen.append(number_of(frame.image.rgb((160, 90)))))
    camera.start()
    try:
        wait_until(lambda: seen)
        yield camera, seen
    finally:
        camera.stop()


def stop_recorder(folder: Path, server: RtspServer, how: signal.Signals, after_s: float) -> tuple[int, float, int]:
    """Returns the exit status, the seconds to exit, and the frames lost. Every segment must decode."""
    folder.mkdir()
    with witness(server.url()) as (_, seen), recording(folder, [server.url()], 2) as process:
        wait_until(lambda: segments_in(folder / "0"))
        time.sleep(after_s)
        sent, signalled = seen[-1], time.monotonic()
        process.send_signal(how)
        status, exit_s = process.wait(), time.monotonic() - signalled
    numbers = [number for segment in segments_in(folder / "0") for _, number in recorded_frames(segment)]
    behind = (sent - numbers[-1] + LOOP_FRAMES // 2) % LOOP_FRAMES - LOOP_FRAMES // 2
    return status, exit_s, frames_missing(numbers) + max(0, behind)


def kills(folder: Path, clip: Path) -> None:
    rng = random.Random(0)
    with serving(folder, clip) as server:
        for how, times in ((signal.SIGKILL, 20), (signal.SIGTERM, 3), (signal.SIGINT, 3)):
            runs = [stop_recorder(folder / f"{how.name}{n}", server, how, rng.uniform(0, 4)) for n in range(times)]
            statuses, exits, lost = zip(*runs, strict=True)
            print(
                f"{times} x {how.name}: all segments play; status {set(statuses)}, "
                f"out in {max(exits):.1f} s, {max(lost) / FPS:.1f} s lost at most"
            )


def seconds_until(camera: Camera, state: str) -> float:
    started = time.monotonic()
    wait_until(lambda: camera.status.state == state)
    return time.monotonic() - started


def outages(folder: Path, clip: Path) -> None:
    with serving(folder, clip) as server, witness(server.url()) as (camera, _):
        for how in (signal.SIGSTOP, signal.SIGKILL):
            noticed, back = [], []
            for down_s in (0, 3, 7, 11, 14):
                server.processes[0].send_signal(how)
                noticed.append(seconds_until(camera, "offline"))
                time.sleep(down_s)
                server.close()
                server.start()
                back.append(seconds_until(camera, "live"))
            print(
                f"{'Silent' if how == signal.SIGSTOP else 'Killed'}: "
                f"offline after {max(noticed):.1f} s, back after {max(back):.1f} s, at worst"
            )


def sixteen(folder: Path, clip: Path) -> None:
    with serving(folder, clip) as server, recording(folder, [server.url()] * 16, 20) as process:
        time.sleep(10)
        started = time.time()
        time.sleep(60)
        peak_kb = int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0])
    rates, missing, footage = [], 0, []
    for camera in (folder / str(index) for index in range(16)):
        times = [json.loads(line)["time"] for file in camera.glob("*.jsonl") for line in file.read_bytes().splitlines()]
        rates.append(sum(started <= each < started + 60 for each in times) / 60)
        numbers = [number for segment in segments_in(camera) for _, number in recorded_frames(segment)]
        missing += frames_missing(numbers)
        footage.append(len(numbers) / FPS)
    print(
        f"16 cameras: at least {min(footage):.0f} s of footage each in 70 s, "
        f"{missing} frames missing, {peak_kb / 1024:.0f} MB"
    )
    print(
        f"Detected: {statistics.mean(rates):.1f} fps each; "
        f"the slowest at {min(rates) / statistics.mean(rates):.0%} of that"
    )


def remux(folder: Path, _: Path) -> None:
    clip = numbered_clip(
        folder / "1080.mp4",
        (1920, 1080),
        30,
        ["-b:v", "6M", "-minrate", "6M", "-maxrate", "6M", "-bufsize", "6M", "-nal-hrd", "cbr"],
    )
    with serving(folder, clip) as server:
        camera = Camera(parse_source(server.url()), lambda camera, frame: None)
        recorder = Recorder(camera, "remux", Store(folder), StorageSettings(), [])
        camera.main.thread.start()  # and not the decoder
        wait_until(lambda: segments_in(folder / "remux"))
        before = time.process_time()
        time.sleep(30)
        share = (time.process_time() - before) / 30
        camera.stop()
        recorder.stop()
        recorder.join()
    megabits = sum(file.stat().st_size for file in segments_in(folder / "remux")) * 8 / 31e6
    print(f"Receiving and remuxing 1080p at 30 fps and {megabits:.0f} Mbit/s: {share:.1%} of a core")


def soak(folder: Path, clip: Path, minutes: int = 30) -> None:
    """Two cameras; every two minutes they go silent or are killed for ten seconds."""
    pipeline, ages, me = Pipeline(Engine(open_model(EDGE_MODEL))), list[float](), psutil.Process()
    pipeline.listeners.append(lambda feed, result: ages.append(time.monotonic() - result.frame.decoded_at))
    with serving(folder, clip) as server:
        feeds = [pipeline.add(parse_source(server.url())) for _ in range(2)]
        with (
            closing(Recording(pipeline, StorageSettings(path=folder / "soak", segment_s=10, max_gb=0.02))),
            closing(pipeline),
        ):
            pipeline.start()
            for cycle in range(minutes // 2):
                ages.clear()
                time.sleep(110)
                print(
                    f"{2 * cycle + 2:2} min: {me.memory_info().rss / 2**20:.0f} MB, "
                    f"{me.num_threads()} threads, {me.num_fds()} files, "
                    f"median age {statistics.median(ages) * 1000:.0f} ms, "
                    f"{' and '.join(feed.camera.status.state for feed in feeds)}",
                    flush=True,
                )
                server.processes[0].send_signal(signal.SIGSTOP if cycle % 2 else signal.SIGKILL)
                time.sleep(10)
                server.close()
                server.start()


def main() -> None:
    jobs = {job.__name__: job for job in (outages, kills, sixteen, remux, soak)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jobs", nargs="+", choices=jobs)
    for name in parser.parse_args().jobs:
        with tempfile.TemporaryDirectory() as scratch:
            jobs[name](Path(scratch), numbered_clip(Path(scratch, "clip.mp4"), fps=FPS))


if __name__ == "__main__":
    main()
