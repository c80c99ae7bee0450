"""`view` in a real 1280x720 window, on a live 1080p RTSP camera at 30 fps with the demo's rules.

    xvfb-run python -m benchmarks.window [--model NAME] [--precision P] [--cameras N]

The camera, the RTSP server and the X server share the machine.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil

from benchmarks.cameras import RtspServer
from benchmarks.detect import RUN, describe_machine
from benchmarks.service import demo_camera
from engines.model_folder import EDGE_MODEL
from realtime import demo

SECONDS, WARM_UP_S = 20, 3
# The real command, with a note of when each frame with boxes is first painted.
WATCHED = """
import atexit, json, sys, time
from realtime.cli.main import main
from realtime.gui.tile import Tile
drawn, paint = [], Tile.paintEvent
def noted(tile, event, last={}):
    paint(tile, event)
    if tile.boxes is not None and last.get(id(tile)) is not tile.result:
        last[id(tile)] = tile.result
        drawn.append((time.time(), time.monotonic() - tile.result.frame.decoded_at))
Tile.paintEvent = noted
atexit.register(lambda: print(json.dumps(drawn)))
main()
"""


def watch(seconds: float, *options: object) -> tuple[float, np.ndarray, float]:
    """Seconds to the first box; each drawn frame's time and age; and the most memory, in MB."""
    command = [sys.executable, "-c", WATCHED, "view", "--duration", str(seconds), *map(str, options)]
    with tempfile.TemporaryFile() as output:
        started, process, memory = (
            time.time(),
            psutil.Popen(command, cwd=RUN.parent, stdout=output, stderr=subprocess.DEVNULL),
            0,
        )
        while process.poll() is None:
            memory = max(memory, process.memory_info().rss)
            time.sleep(0.2)
        output.seek(0)
        drawn = np.array(json.load(output))
    return drawn[0, 0] - started, drawn, memory / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default=EDGE_MODEL)
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--cameras", type=int, default=1, help="more than one are 640x360 at 10 fps")
    parser.add_argument("--min-confidence", help="a low one fills the picture with boxes")
    arguments = parser.parse_args()
    print(describe_machine())
    with tempfile.TemporaryDirectory() as scratch:
        clip, site = Path(scratch, "camera.mp4"), Path(scratch, "site.yaml")
        form = "-s 1920x1080 -g 30 -b:v 4M" if arguments.cameras == 1 else "-s 640x360 -r 10 -g 10"
        encode = f"{form} -c:v libx264 -preset veryfast -bf 0".split()
        subprocess.run(["ffmpeg", "-loglevel", "error", "-i", demo.CLIP, *encode, clip], check=True)
        with closing(RtspServer(Path(scratch), {"dock": clip}).start()) as server:
            site.write_text(
                json.dumps({"cameras": {f"dock {n}": demo_camera(server.url()) for n in range(arguments.cameras)}})
            )
            options = ["--model", arguments.model, "--precision", arguments.precision]
            options += ["--min-confidence", arguments.min_confidence] if arguments.min_confidence else []
            print(f"The demo's first box: {np.median([watch(1.5, *options)[0] for _ in range(3)]):.2f} s after launch")
            first_s, drawn, memory_mb = watch(SECONDS + WARM_UP_S, "--config", site, *options)
    times, ages = drawn[drawn[:, 0] > drawn[0, 0] + WARM_UP_S].T
    median, p95 = 1000 * np.percentile(ages, [50, 95])
    print(f"RTSP: first box after {first_s:.2f} s; {(len(times) - 1) / np.ptp(times):.1f} fps detected and drawn")
    print(f"Decoded to drawn: median {median:.0f} ms, 95% under {p95:.0f} ms; {memory_mb:.0f} MB at most")
    took = []
    for _ in range(7):
        started = time.perf_counter()
        subprocess.run([sys.executable, RUN, "--help"], check=True, capture_output=True)
        took.append(time.perf_counter() - started)
    print(f"--help: {np.median(took):.2f} s")


if __name__ == "__main__":
    main()
