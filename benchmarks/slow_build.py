"""A camera's rate and the service's health while TensorRT builds for a second input shape, against the stand-in.

    python -m benchmarks.slow_build [--seconds 180]

The stand-in computes on the CPU, so this measures scheduling, not a GPU.
"""

import argparse
import os
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

import httpx
import pytest

from benchmarks.cameras import free_port, wait_until
from engines.model_folder import EDGE_MODEL, open_model
from realtime import demo
from realtime.capture.source import Source, file_source
from realtime.config.site import Site
from realtime.pipeline.engine import Engine
from realtime.pipeline.live import Pipeline
from realtime.storage.journal import Journal
from realtime.web.app import web_app
from realtime.web.server import WebServer
from tests.support.fake_gpu import FakeGpu

CAMERA_FPS = 5
CAMERA_COUNT = 2
SQUARE_CANVAS = (608, 608)
SETTLED_PHASE_S = 15


def create_camera(path: Path, size: str) -> Source:
    command = ["ffmpeg", "-loglevel", "error", "-i", str(demo.CLIP), "-r", str(CAMERA_FPS), "-s", size, str(path)]
    subprocess.run(command, check=True)
    return file_source(path)


def measure_phase(name: str, pipeline: Pipeline, client: httpx.Client, duration_s: float) -> None:
    initial_counts = {feed: feed.analysed for feed in pipeline.feeds}
    statuses = Counter[int]()
    started = time.monotonic()
    while time.monotonic() - started < duration_s:
        statuses[client.get("/healthz").status_code] += 1
        time.sleep(1)
    elapsed_s = time.monotonic() - started
    rates = [f"{(feed.analysed - count) / elapsed_s:.2f}" for feed, count in initial_counts.items()]
    print(f"{name}: {', '.join(rates)} fps; /healthz {dict(statuses)}; {pipeline.engine_status}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=180, help="the duration of the second build")
    build_s = parser.parse_args().seconds
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        os.environ["PALLETWATCH_CACHE"] = str(directory / "cache")
        gpu = FakeGpu(stack.enter_context(pytest.MonkeyPatch.context()))  # type: ignore[no-untyped-call]
        gpu.script.blocked_canvases.add(SQUARE_CANVAS)
        square_camera = create_camera(directory / "square.mp4", "480x480")
        pipeline = Pipeline(Engine(open_model(EDGE_MODEL)))
        for index in range(CAMERA_COUNT):
            pipeline.add(create_camera(directory / f"wide{index}.mp4", "640x360"))
        site = Site.model_validate({"web": {"port": free_port()}})
        journal = stack.enter_context(closing(Journal(pipeline, site, directory / "events")))
        stack.callback(pipeline.close)
        server = stack.enter_context(closing(WebServer(site.web)))
        pipeline.start()
        server.start(web_app(site, pipeline, journal, []))
        client = stack.enter_context(httpx.Client(base_url=server.url, trust_env=False))

        wait_until(lambda: pipeline.engine_status == "tensorrt, FP16")
        measure_phase("Before", pipeline, client, SETTLED_PHASE_S)
        pipeline.add(square_camera)
        measure_phase("During the build", pipeline, client, build_s)
        gpu.script.blocked_canvases.clear()
        measure_phase("After", pipeline, client, SETTLED_PHASE_S)


if __name__ == "__main__":
    main()
