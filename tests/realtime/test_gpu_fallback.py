"""The live pipeline on a GPU stand-in that builds slowly, fails to build, or does not start."""

import re
import time
from contextlib import ExitStack, closing
from types import SimpleNamespace

import httpx
import pytest

from benchmarks.cameras import free_port, wait_until
from engines.model_folder import EDGE_MODEL, LARGE_MODEL
from realtime import demo
from realtime.capture.source import file_source
from realtime.cli.watching import Choices, build_pipeline
from realtime.config.site import Site
from realtime.pipeline import live
from realtime.storage.journal import Journal
from realtime.web.app import web_app
from realtime.web.server import WebServer
from tests.support.command import ffmpeg

WIDE_CANVAS = (608, 352)
SQUARE_CANVAS = (608, 608)


@pytest.fixture(scope="module")
def square_clip(tmp_path_factory):
    return ffmpeg("-i", demo.CLIP, "-t", 3, "-r", 5, "-vf", "scale=480:480", tmp_path_factory.mktemp("clip") / "a.mp4")


@pytest.fixture
def start_service(fake_gpu, tmp_path):
    with ExitStack() as stack:

        def start(**detector_settings):
            site = Site.model_validate({"web": {"port": free_port()}, "detector": detector_settings})
            pipeline = build_pipeline(site, [file_source(demo.CLIP)], Choices(None, None, None, None))
            journal = stack.enter_context(closing(Journal(pipeline, site, tmp_path / "events")))
            stack.callback(pipeline.engine.thread.join)
            stack.callback(pipeline.close)
            server = stack.enter_context(closing(WebServer(site.web)))
            pipeline.start()
            server.start(web_app(site, pipeline, journal, []))
            client = stack.enter_context(httpx.Client(base_url=server.url, trust_env=False, timeout=30))
            return SimpleNamespace(pipeline=pipeline, journal=journal, client=client, feed=pipeline.feeds[0])

        yield start


def wait_for_frames(feed, frame_count=3):
    expected = feed.analysed + frame_count
    wait_until(lambda: feed.analysed >= expected)


def test_second_build_delays_no_camera_and_is_not_a_hang(fake_gpu, start_service, square_clip, monkeypatch):
    monkeypatch.setattr(live, "STUCK_S", 3)
    fake_gpu.script.blocked_canvases.add(SQUARE_CANVAS)
    service = start_service(model=EDGE_MODEL)
    wait_until(lambda: service.pipeline.engine_status == "tensorrt, FP16")
    square_feed = service.pipeline.add(file_source(square_clip))
    wait_until(lambda: len(fake_gpu.script.builds) == 2)
    deadline = time.monotonic() + live.STUCK_S + 1
    while time.monotonic() < deadline:
        wait_for_frames(service.feed)
        wait_for_frames(square_feed)
        assert service.client.get("/healthz").status_code == 200
    status = service.client.get("/api/status").json()
    assert status["engine"].startswith("tensorrt, FP16; openvino") and status["faults"] == []

    fake_gpu.script.blocked_canvases.clear()
    wait_until(lambda: service.pipeline.engine_status == "tensorrt, FP16")
    wait_for_frames(square_feed)
    assert fake_gpu.script.builds == ["fp16", "fp16"]


def test_cpu_detects_during_first_build(fake_gpu, start_service):
    fake_gpu.script.blocked_canvases.add(WIDE_CANVAS)
    service = start_service(model=EDGE_MODEL, engine="tensorrt")
    wait_until(lambda: fake_gpu.script.builds)
    wait_for_frames(service.feed)
    assert "pallet" in service.feed.latest.detections.data["class_name"]
    assert service.pipeline.engine.status == "starting"
    assert service.client.get("/healthz").status_code == 200
    fake_gpu.script.blocked_canvases.clear()


def test_canvas_that_fails_to_build_stays_on_cpu_as_a_visible_fault(fake_gpu, start_service, square_clip):
    fake_gpu.script.unbuildable_canvases.add(SQUARE_CANVAS)
    service = start_service(model=EDGE_MODEL)
    square_feed = service.pipeline.add(file_source(square_clip))
    (fault,) = wait_until(lambda: service.client.get("/api/status").json()["faults"])
    assert "608x608" in fault and "no tactic" in fault
    wait_for_frames(square_feed)
    assert service.pipeline.engine.status == "tensorrt, FP16"


def test_unusable_gpu_is_a_visible_fault_and_edge_model_takes_over(fake_gpu, start_service, application):
    from realtime.gui.live_window import LiveWindow

    fake_gpu.script.cuda_starts = False
    service = start_service()
    service.pipeline.engine.settled.wait()
    wait_for_frames(service.feed)
    (fault,) = service.client.get("/api/status").json()["faults"]
    assert "could not start CUDA" in fault and "nullptr" not in fault
    assert re.search(r"^palletwatch_gpu_fault{.*} 1.0$", service.client.get("/metrics").text, re.MULTILINE)
    assert service.client.get("/healthz").status_code == 200
    window = LiveWindow(service.pipeline, service.journal)
    window.show()
    assert window.gpu_error.isVisible() and "could not start CUDA" in window.gpu_error.text()
    assert window.model_name.text() == EDGE_MODEL
    window.close()


def test_default_model_on_a_gpu_is_large_with_edge_as_fallback(fake_gpu):
    engine = build_pipeline(Site(), [], Choices(None, None, None, None)).engine
    assert engine.model.name == LARGE_MODEL
    assert engine.create_fallback().model.name == EDGE_MODEL
