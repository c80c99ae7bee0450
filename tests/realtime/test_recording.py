import json
import os
import shutil
import signal
import subprocess
import threading
import time
from contextlib import closing, suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av
import cv2
import pytest

from benchmarks.cameras import (
    PASSWORD,
    frames_missing,
    free_port,
    number_of,
    numbered_clip,
    recorded_frames,
    wait_until,
)
from benchmarks.recorder import stop_recorder
from engines.errors import PalletwatchError
from realtime.capture.files import read_frames
from realtime.capture.packets import TICKS_PER_S
from realtime.capture.source import file_source, parse_source
from realtime.config.site import StorageSettings
from realtime.storage.layout import SegmentNames, Store, segments_in
from realtime.storage.playback import play
from realtime.storage.recording import Recording
from tests.support.command import error_of, ffmpeg, json_lines, palletwatch, run

SMALL = (320, 180)


def numbers_in(folder):
    return [number for segment in segments_in(folder) for _, number in recorded_frames(segment)]


def record(pipeline, source, root, until, **settings):
    """Returns the camera's folder, and the numbers of the frames that were analysed, by their index."""
    feed, analysed = pipeline.add(source), {}
    pipeline.listeners.append(
        lambda _, result: analysed.update({result.frame.index: number_of(result.frame.image.rgb((160, 90)))})
    )
    with closing(Recording(pipeline, StorageSettings(path=root, segment_s=1, **settings))), closing(pipeline):
        pipeline.start()
        wait_until(lambda: until(feed, root / feed.folder))
    return root / feed.folder, analysed


def three_segments_with_boxes(feed, folder):
    return len(list(folder.glob("*.jsonl"))) >= 3


@pytest.mark.parametrize(
    ("name", "options", "server", "stored_as"),
    [
        ("h264.mp4", [], {}, "avc1"),
        ("b-frames.mp4", ["-bf", "2"], {}, "avc1"),
        ("h265.mp4", ["-c:v", "libx265", "-x265-params", "log-level=none:open-gop=0"], {}, "hvc1"),
        (
            "mjpeg.avi",
            [
                "-c:v",
                "mjpeg",
                "-pix_fmt",
                "yuvj420p",
                "-huffman",
                "default",
                "-force_duplicated_matrix",
                "1",
                "-s",
                "320x176",
            ],
            {},
            "avc1",
        ),
        ("udp-only.mp4", [], {"rtspTransports": ["udp"]}, "avc1"),
        ("digest.mp4", [], {"rtspAuthMethods": ["digest"], "password": "p@ss#+&"}, "avc1"),
    ],
)
def test_every_frame_is_recorded_and_each_line_points_at_its_own(
    pipeline, serve, tmp_path, name, options, server, stored_as
):
    url = serve({"dock": numbered_clip(tmp_path / name, SMALL, options=options)}, **server).url()
    folder, analysed = record(pipeline, parse_source(url), tmp_path / "out", three_segments_with_boxes)
    # With B-frames, the last few may have been cut off between one another.
    assert frames_missing(numbers_in(folder)[:-3]) == 0
    for jsonl in folder.glob("*.jsonl"):
        frames = {round(time_s * TICKS_PER_S): number for time_s, number in recorded_frames(jsonl.with_suffix(".mp4"))}
        times = [line["time"] for line in json_lines(jsonl)]
        assert times == sorted(set(times))
        for line in json_lines(jsonl):
            assert (line["segment"], frames[round(line["pts"] * TICKS_PER_S)]) == (
                f"{jsonl.stem}.mp4",
                analysed[line["frame"]],
            )
    with av.open(segments_in(folder)[0]) as container:
        assert container.streams.video[0].codec_context.codec_tag == stored_as


def test_a_copied_stream_has_exactly_the_cameras_pixels_and_an_annotated_twin(pipeline, numbered, tmp_path):
    folder, _ = record(pipeline, file_source(numbered), tmp_path, three_segments_with_boxes, annotated=True)
    original, copy = (next(read_frames(path)).image.rgb((640, 360)) for path in (numbered, segments_in(folder)[0]))
    assert (original == copy).all()
    assert len(numbers_in(folder / "annotated")) > 5


@pytest.mark.filterwarnings("error:The demuxer did not use")
def test_an_http_mjpeg_camera_is_timed_by_its_frames_arrival(pipeline, numbered, tmp_path):
    jpegs = [cv2.imencode(".jpg", frame.image.rgb(SMALL))[1].tobytes() for frame in read_frames(numbered)]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=x\r\n\r\n")
            with suppress(OSError):
                for jpeg in jpegs:
                    self.wfile.write(
                        b"--x\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(jpeg), jpeg)
                    )
                    time.sleep(0.2)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request).start()
        folder, _ = record(
            pipeline, parse_source(f"http://127.0.0.1:{server.server_port}/video"), tmp_path, three_segments_with_boxes
        )
    assert frames_missing(numbers_in(folder)) == 0
    frames = list(recorded_frames(segments_in(folder)[1]))
    assert frames[-1][0] / (len(frames) - 1) > 0.12  # FFmpeg's own guess would be 0.04


def test_detection_can_use_a_smaller_stream_than_the_one_recorded(pipeline, serve, numbered, model, tmp_path):
    server = serve({"dock": numbered, "small": numbered_clip(tmp_path / "small.mp4", SMALL)})
    source = replace(parse_source(server.url()), for_detection=parse_source(server.url("small")))
    folder, _ = record(pipeline, source, tmp_path / "out", three_segments_with_boxes)
    jsonl = sorted(folder.glob("*.jsonl"))[1]
    assert {line["width"] for line in json_lines(jsonl)} == {320}
    result = next(each for each in play(jsonl.with_suffix(".mp4"), list(model.spec.classes)) if each.detections)
    assert result.frame.image.size == (640, 360) and result.detections.xyxy.max() > 500


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("raw.avi", ["-c:v", "rawvideo", "-pix_fmt", "yuyv422"]),
        ("b-frames.h264", ["-bf", "2"]),
        ("vp9.webm", ["-c:v", "libvpx-vp9", "-deadline", "realtime"]),
    ],
)
def test_a_source_that_cannot_be_copied_is_encoded_whole_and_in_order(pipeline, numbered, tmp_path, name, options):
    clip = ffmpeg("-i", numbered, "-t", 1.5, *options, tmp_path / name)
    folder, _ = record(pipeline, replace(file_source(clip), loops=False), tmp_path, lambda feed, _: feed.camera.ended)
    assert numbers_in(folder) == list(range(15))


def test_a_change_of_resolution_starts_a_new_segment(pipeline, numbered, tmp_path):
    parts = [
        ffmpeg("-i", numbered, "-t", 0.7, "-s", size, "-c:v", "libx264", tmp_path / f"{size}.ts")
        for size in ("640x360", "320x180")
    ]
    (tmp_path / "night.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    folder, _ = record(
        pipeline, replace(file_source(tmp_path / "night.ts"), loops=False), tmp_path, lambda feed, _: feed.camera.ended
    )
    sizes = [[frame.image.size for frame in read_frames(segment)] for segment in segments_in(folder)]
    assert sizes == [[(640, 360)] * 7, [(320, 180)] * 7]


def test_recording_that_is_switched_on_between_keyframes_misses_nothing(pipeline, tmp_path):
    feed = pipeline.add(file_source(numbered_clip(tmp_path / "one-keyframe.mp4", SMALL, options=["-g", "1000"])))
    pipeline.start()
    wait_until(lambda: feed.latest and feed.latest.frame.index >= 5)
    Recording(pipeline, StorageSettings(path=tmp_path)).close()
    assert numbers_in(tmp_path / feed.folder)[:6] == list(range(6))


def test_recording_does_not_wait_for_the_engine(pipeline, numbered, tmp_path, monkeypatch):
    monkeypatch.setattr("realtime.pipeline.engine.start_backend", lambda *_: threading.Event().wait())
    folder, _ = record(pipeline, file_source(numbered), tmp_path, lambda _, folder: len(segments_in(folder)) >= 2)
    assert pipeline.engine.status == "starting" and numbers_in(folder)[:15] == list(range(15))


@pytest.mark.parametrize(
    ("how", "status", "most_lost"), [(signal.SIGKILL, -9, 20), (signal.SIGTERM, 0, 0), (signal.SIGINT, 0, 0)]
)
def test_a_stopped_recorder_leaves_segments_that_play(rtsp, tmp_path, how, status, most_lost):
    exited, _, lost = stop_recorder(tmp_path / "out", rtsp, how, after_s=2.3)
    assert exited == status and lost <= most_lost


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if run("mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk).returncode:
        pytest.skip("a small disk can't be mounted")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def outlasts(pipeline, url, root, spoil, mend):
    feed = pipeline.add(parse_source(url))
    folder = root / feed.folder
    with closing(Recording(pipeline, StorageSettings(path=root, segment_s=1, min_free_gb=0))), closing(pipeline):
        pipeline.start()
        wait_until(lambda: three_segments_with_boxes(feed, folder))
        spoil()
        fault, analysed = wait_until(lambda: feed.recorder.fault), feed.analysed
        wait_until(lambda: feed.analysed > analysed + 20)
        before = set(segments_in(folder))
        mend()
        wait_until(lambda: not feed.recorder.fault and len(set(segments_in(folder)) - before) >= 2)
    assert numbers_in(folder) and all(json_lines(file) for file in folder.glob("*.jsonl"))
    return fault


def test_a_full_disk_is_reported_and_outlasted(pipeline, rtsp, small_disk):
    def fill():
        with suppress(OSError):
            (small_disk / "filler").write_bytes(bytes(9_000_000))

    assert "No space left" in outlasts(pipeline, rtsp.url(), small_disk, fill, (small_disk / "filler").unlink)


def test_a_folder_that_becomes_unwritable_is_reported_and_outlasted(pipeline, rtsp, tmp_path):
    root = tmp_path / "out"

    def replace_with_a_file():
        root.rename(tmp_path / "away")
        with suppress(OSError):
            shutil.rmtree(root)
        root.touch()

    assert "check the folder" in outlasts(pipeline, rtsp.url(), root, replace_with_a_file, root.unlink)


def test_a_site_is_recorded_with_an_awkward_password_that_shows_nowhere(rtsp, tmp_path):
    login = {"username": "admin", "password": "${SECRET}"}
    cameras = {
        "quai é": {"source": rtsp.url(login=False), **login},
        "dead": {"source": f"rtsp://127.0.0.1:{free_port()}/dock", **login},
        "lost": {"source": rtsp.url("nowhere")},
    }
    (tmp_path / "site.yaml").write_text(json.dumps({"cameras": cameras}))
    done = palletwatch(
        "record", "--config", tmp_path / "site.yaml", "--duration", 7, SECRET=PASSWORD, PYTHONIOENCODING="ascii"
    )
    assert "dead is offline: the connection was refused" in done.stderr and "lost is offline" in done.stderr
    (jsonl,) = (tmp_path / "recordings/quai é").glob("*.jsonl")
    line = json_lines(jsonl)[0]
    assert line["source"] == "quai é" and line["time"] == pytest.approx(time.time(), abs=60) and line["detections"]
    files = [file for file in (tmp_path / "recordings").rglob("*") if file.is_file()]
    everything = b"".join(
        [(done.stdout + done.stderr).encode(), *map(os.fsencode, files), *(file.read_bytes() for file in files)]
    )
    assert b"p@s/s" not in everything and b"p%40s" not in everything


def test_a_second_recorder_on_the_same_folder_is_refused(numbered, tmp_path):
    first = Store(tmp_path)
    first.claim()
    assert "Another recorder" in error_of("record", numbered, "--out", tmp_path, status=1)
    with pytest.raises(PalletwatchError):
        Store(tmp_path).claim()
    first.release()
    Store(tmp_path).claim()


def test_names_stay_unique_and_ordered_when_the_clock_goes_back_and_across_restarts(tmp_path):
    store, made = Store(tmp_path), []
    for times in ([2e9, 2e9, 1e9], [0, 2e9]):
        names = SegmentNames(store, "dock", ["pallet"])
        for unix_s in times:
            made.append(names.next(unix_s))
            made[-1].touch(exist_ok=False)
    assert segments_in(tmp_path / "dock") == made
