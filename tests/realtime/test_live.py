import itertools
import multiprocessing
import signal
import socket
import time

import numpy as np
import pytest

from benchmarks.cameras import PASSWORD, free_port, number_of, wait_until
from engines.backends.openvino import OpenVinoBackend
from realtime import demo
from realtime.capture.camera import Camera
from realtime.capture.packet_decoder import PacketDecoder
from realtime.capture.reader import Reader
from realtime.capture.source import file_source, parse_source
from realtime.pipeline.rate import RateMeter
from tests.support.command import error_of, ffmpeg, palletwatch


@pytest.fixture
def hinder(monkeypatch):
    """Have something done before each of the real engine's inferences."""
    infer = OpenVinoBackend.infer
    return lambda before: monkeypatch.setattr(
        OpenVinoBackend, "infer", lambda self, frames: before() or infer(self, frames)
    )


def test_view_shows_boxes_from_a_real_rtsp_server_and_never_the_password(rtsp):
    done = palletwatch("view", rtsp.url(), "--duration", 6)
    assert " fps, " in done.stdout and "pallet" in done.stdout
    assert "p@s" not in done.stdout + done.stderr and "p%40s" not in done.stdout + done.stderr


def test_a_wrong_url_gives_one_line_with_the_cause(rtsp):
    for url, cause in (
        (rtsp.url().replace(PASSWORD, "wrong"), "login was refused"),
        (rtsp.url().replace("/dock", "/nowhere"), "no stream at that path"),
        (rtsp.url().replace(str(rtsp.port), str(free_port())), "connection was refused"),
    ):
        line = error_of("view", url, status=1)
        assert cause in line and "rtsp://127.0.0.1:" in line


@pytest.mark.parametrize("fault", [signal.SIGSTOP, signal.SIGKILL], ids=["silent", "killed"])
def test_a_camera_goes_offline_and_comes_back(rtsp, pipeline, fault):
    feed = pipeline.add(parse_source(rtsp.url()))
    pipeline.start()
    assert wait_until(lambda: feed.latest).frame.time == pytest.approx(time.time(), abs=5)
    rtsp.processes[0].send_signal(fault)
    wait_until(lambda: feed.camera.status.state == "offline")
    # A silent one is noticed by the first read that times out, not by the slower watch on its pictures.
    assert fault == signal.SIGKILL or "timed out" in feed.camera.status.reason
    last = feed.latest.frame
    rtsp.close()
    rtsp.start()
    wait_until(lambda: feed.camera.status.state == "live" and feed.latest.frame.index > last.index + 5)
    assert feed.latest.frame.time > last.time


def test_a_camera_that_never_answers_times_out_and_holds_up_no_other(pipeline):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        dead = pipeline.add(parse_source(f"rtsp://127.0.0.1:{mute.getsockname()[1]}/dock"))
        alive = pipeline.add(file_source(demo.CLIP))
        pipeline.start()
        wait_until(lambda: alive.latest)
        assert dead.camera.status.state == "connecting"
        assert "timed out" in wait_until(lambda: dead.camera.status.reason)


def test_a_slow_engine_gets_the_newest_frames_and_cameras_of_any_shape_take_turns(pipeline, hinder, tmp_path):
    hinder(lambda: time.sleep(0.2))
    clips = [
        ffmpeg("-f", "lavfi", "-i", f"testsrc2=s={size}:r=30:d=60", tmp_path / f"{size}.mp4")
        for size in ("160x90", "90x160")
    ]
    feeds = [pipeline.add(file_source(clip)) for clip in clips * 2]
    pipeline.start()
    wait_until(lambda: sum(feed.analysed for feed in feeds) >= 32)
    pipeline.close()
    assert np.ptp([feed.analysed for feed in feeds]) <= 3
    assert all(feed.latest.frame.index > 3 * feed.analysed for feed in feeds)


def test_a_decoder_that_cannot_keep_up_skips_ahead_instead_of_lagging(rtsp):
    lags = []
    camera = Camera(parse_source(rtsp.url()), lambda _, frame: (lags.append(time.time() - frame.time), time.sleep(0.4)))
    camera.start()
    wait_until(lambda: len(lags) >= 16)
    camera.stop()
    # Decoding every frame, it would be 4.8 s behind by now.
    assert min(lags[-4:]) < 2.5 and camera.status.state == "live"


def test_a_file_plays_no_faster_than_its_own_pace_and_starts_again(pipeline, tmp_path):
    feed = pipeline.add(
        file_source(ffmpeg("-f", "lavfi", "-i", "testsrc2=s=160x90:r=10:d=0.5", tmp_path / "short.mp4"))
    )
    started = time.monotonic()
    pipeline.start()
    frame = wait_until(lambda: feed.latest and feed.latest.frame.index >= 12 and feed.latest.frame)
    assert frame.time == pytest.approx(frame.index / 10)
    assert frame.decoded_at - started >= frame.time - 0.01


def test_an_engine_that_fails_while_running_is_reported_and_restarted(pipeline, hinder, caplog):
    broken = []
    hinder(lambda: broken and 1 / 0)
    feed = pipeline.add(file_source(demo.CLIP))
    pipeline.start()
    wait_until(lambda: feed.analysed)
    broken.append(True)
    wait_until(lambda: feed.latest.detections is None and "still down" in caplog.text)
    assert pipeline.engine.status == "restarting" and "Restarting the engine: openvino failed" in caplog.text
    broken.clear()
    wait_until(lambda: feed.latest.detections)


def test_a_cards_engine_restarts_in_a_new_process_and_again_if_that_dies(pipeline, hinder, monkeypatch):
    monkeypatch.setattr(OpenVinoBackend, "on_card", True)
    feed = pipeline.add(file_source(demo.CLIP))
    pipeline.start()
    wait_until(lambda: feed.analysed)
    hinder(lambda: 1 / 0)  # for good, in this process
    for _ in range(2):
        wait_until(lambda: feed.latest.detections is None)
        wait_until(lambda: feed.latest.detections)
        (child,) = multiprocessing.active_children()
        child.kill()


def test_without_a_driver_hardware_decoding_falls_back_to_software(numbered):
    packets, reader = [], Reader(file_source(numbered))
    reader.subscribe(packets.append)
    reader.thread.start()
    wait_until(lambda: len(packets) >= 3)
    reader.stop()
    decoder = PacketDecoder(try_hardware=True)
    assert [number_of(image.rgb((160, 90))) for packet in packets[:3] for _, image in decoder.decode(packet)] == [
        0,
        1,
        2,
    ]


def test_the_rate_follows_the_ticks_and_falls_to_zero_without_them():
    meter = RateMeter()
    for tick in range(100):
        meter.tick(tick / 25)
    assert meter.per_second(3.98) == pytest.approx(25)
    assert 0 < meter.per_second(5) < 20
    assert meter.per_second(7) == 0


def test_a_frame_is_not_lost_when_the_next_one_overtakes_it_in_the_other_lane(pipeline, numbered, monkeypatch):
    monkeypatch.setattr("realtime.pipeline.live.OVERTAKE_S", 5)
    calls, delivered = itertools.count(), []
    # The camera sends a frame every 0.1 s, so the fifth comes out after the sixth.
    monkeypatch.setattr(pipeline.engine, "detect", lambda images: time.sleep(0.16 * (next(calls) == 4)))
    pipeline.listeners.append(lambda feed, result: delivered.append(result.frame.index))
    pipeline.add(file_source(numbered))
    pipeline.start()
    wait_until(lambda: len(delivered) >= 8)
    pipeline.close()
    assert len(delivered) == next(calls) and delivered == sorted(delivered)
