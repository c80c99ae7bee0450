import json
import shutil
import signal
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from benchmarks.cameras import free_port, wait_until
from engines.agreement import PROBE
from realtime import demo
from realtime.capture.files import read_frames
from realtime.outputs.overlay import class_colour
from tests.support.command import (
    PALLETWATCH,
    ROOT,
    environment,
    error_of,
    ffmpeg,
    json_lines,
    palletwatch,
    program,
    run,
)

AWKWARD = {
    "grey entrepôt 1.mkv": ["-c:v", "ffv1", "-pix_fmt", "gray"],
    "odd.mp4": ["-s", "161x97", "-pix_fmt", "yuv444p10le"],
    "uneven.mp4": ["-vf", "select='lt(n,2)+gt(n,7)'", "-fps_mode", "vfr"],
    "raw.h265": ["-x265-params", "log-level=none"],
}


@pytest.fixture
def clip(tmp_path):
    return ffmpeg("-i", demo.CLIP, "-frames:v", 12, tmp_path / "clip.mp4")


def test_with_no_display_the_demo_runs_headless_and_says_so():
    done = palletwatch()
    assert "Running headless" in done.stderr
    last = done.stdout.splitlines()[-1]
    assert last.startswith("Simulated warehouse: ") and " fps" in last and "worker" in last


def test_the_wheel_plays_the_demo_outside_the_checkout(tmp_path):
    built = run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path)
    assert built.returncode == 0, built.stderr
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    start = "import engines, realtime.cli.main as m; print(engines.__file__, m.__file__); m.main()"
    done = run(sys.executable, "-c", start, "view", "--duration", 3, cwd=tmp_path / "site")
    assert str(ROOT) not in done.stdout and "pallet" in done.stdout, done.stderr


def test_detect_writes_a_line_for_every_frame_in_the_documented_form(clip, model, tmp_path):
    black = ffmpeg("-f", "lavfi", "-i", "color=black:s=64x48", "-frames:v", 1, tmp_path / "black.png")
    done = palletwatch("detect", clip, black, "--jsonl", tmp_path / "out.jsonl")
    *frames, still = json_lines(tmp_path / "out.jsonl")
    assert still == {"source": str(black), "frame": 0, "time": 0, "width": 64, "height": 48, "detections": []}
    assert [(line["frame"], line["time"]) for line in frames] == [
        (n, pytest.approx(n / 30, abs=1e-6)) for n in range(12)
    ]
    assert all(len(line["detections"]) > 10 for line in frames)
    for found in frames[0]["detections"]:
        x1, y1, x2, y2 = found["xyxy"]
        assert list(found) == ["class", "confidence", "xyxy", "track_id"]
        assert 0 <= x1 < x2 <= 1280 and 0 <= y1 < y2 <= 720
        assert found["confidence"] >= model.spec.thresholds[found["class"]]
    trucks = [box["track_id"] for line in frames for box in line["detections"] if box["class"] == "forklift"]
    assert trucks[0] is not None and trucks.count(trucks[0]) >= 10
    assert "Analysed 13 frames" in done.stderr


def test_min_confidence_replaces_the_models_thresholds(model):
    line = json.loads(palletwatch("detect", PROBE, "--jsonl", "-", "--min-confidence", 0.05).stdout)
    assert 0.05 <= min(found["confidence"] for found in line["detections"]) < min(model.spec.thresholds.values())


def test_the_annotated_video_has_every_frame_whatever_their_sizes(clip, tmp_path):
    odd = ffmpeg("-i", clip, "-frames:v", 3, "-s", "333x501", "-pix_fmt", "yuv444p", tmp_path / "odd.mp4")
    palletwatch("detect", clip, PROBE, odd, "--video", tmp_path / "out.mp4")
    frames = list(read_frames(tmp_path / "out.mp4"))
    assert [frame.time for frame in frames] == pytest.approx([n / 30 for n in (*range(13), 27, 28, 29)], abs=1e-3)
    drawn, plain = (frame.image.rgb((1280, 720)).astype(int) for frame in (frames[0], next(read_frames(clip))))
    drawn, plain = ((np.abs(rgb - class_colour(2)).max(axis=2) < 30).sum() for rgb in (drawn, plain))
    assert plain == 0 < drawn


@pytest.mark.parametrize(("name", "options"), AWKWARD.items())
def test_an_awkward_file_gives_the_same_frames_and_times_with_an_annotated_video(tmp_path, name, options):
    path, video = (
        ffmpeg("-f", "lavfi", "-i", "testsrc=s=160x96:r=10:d=1", *options, tmp_path / name),
        tmp_path / "out.mp4",
    )
    lines = [
        json.loads(line) for line in palletwatch("detect", path, "--jsonl", "-", "--video", video).stdout.splitlines()
    ]
    times = [0, 0.1, 0.8, 0.9] if "uneven" in name else [n / 10 for n in range(10)]
    assert [line["time"] for line in lines] == [frame.time for frame in read_frames(video)] == pytest.approx(times)
    assert lines[0]["source"] == str(path)


def test_one_damaged_picture_is_reported_and_costs_no_other(tmp_path):
    (tmp_path / "a.jpg").write_text("not a picture")
    shutil.copy(PROBE, tmp_path / "b.jpg")
    done = palletwatch("detect", tmp_path, "--jsonl", "-", status=1)
    assert json.loads(done.stdout)["source"].endswith("b.jpg")
    assert "a.jpg is damaged" in done.stderr.splitlines()[-1]


def test_an_interrupted_detect_leaves_whole_lines_and_a_video_that_plays(tmp_path):
    jsonl, video = tmp_path / "out.jsonl", tmp_path / "out.mp4"
    with subprocess.Popen(
        [*PALLETWATCH, "detect", *[demo.CLIP] * 9, "--jsonl", jsonl, "--video", video], env=environment()
    ) as process:
        wait_until(lambda: jsonl.exists() and jsonl.stat().st_size)
        process.send_signal(signal.SIGTERM)
    assert process.returncode == 1
    assert len(list(read_frames(video))) == len(json_lines(jsonl))


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("detect missing.mp4", 2, "missing.mp4 does not exist"),
        ("view missing.mp4", 2, "missing.mp4 does not exist"),
        ("detect text.mp4 --jsonl kept.jsonl", 1, "is not a video"),
        ("view text.mp4", 1, "is not a video"),
        ("view rtps://127.0.0.1/dock", 2, "not a camera's URL"),
        ("view /dev/video99", 1, "not found"),
        ("detect clip.mp4 --model nothing", 2, "nothing is not a model"),
        ("detect clip.mp4 --engine magic", 2, "'magic' is not one of"),
        ("detect clip.mp4 --engine openvino --precision fp16", 1, "fp16 is not supported"),
        ("detect clip.mp4 --min-confidence 50", 2, "from 0 to 1"),
        ("detect clip.mp4 --video ./clip.mp4", 2, "also an input"),
        ("detect --jsonl clip.mp4 text.mp4", 2, "names a video"),
        ("detect clip.mp4 --jsonl no/such.jsonl", 2, "a folder that exists"),
        ("detect clip.mp4 --jsonl /dev/full", 1, "No space left"),
        ("rtsp://admin:secret@127.0.0.1/dock", 2, "rtsp://127.0.0.1#"),
        ("record", 2, "nothing to record"),
        ("record clip.mp4 --config reserve.yaml", 2, "min_free_gb must be at most half"),
        ("view clip.mp4 --config reserve.yaml", 2, "min_free_gb must be at most half"),
        ("record --config missing.yaml", 2, "missing.yaml does not exist"),
        ("detect huge.avi", 1, "larger than 8K"),
        ("train missing.yaml", 2, "missing.yaml does not exist"),
    ],
)
def test_bad_input_gives_one_clear_line_and_loses_nothing(clip, tmp_path, arguments, status, cause):
    (tmp_path / "text.mp4").write_text("not a video")
    (tmp_path / "reserve.yaml").write_text("storage: {min_free_gb: 1e6}")
    (tmp_path / "kept.jsonl").write_text("earlier results")
    if "huge" in arguments:
        ffmpeg("-f", "lavfi", "-i", "color=s=8200x4400", "-frames:v", 1, "-c:v", "mjpeg", tmp_path / "huge.avi")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    assert cause in error_of(*arguments.split(), cwd=tmp_path, status=status)
    assert {file: file.read_bytes() for file in before} == before


@pytest.mark.parametrize(
    ("name", "engine"), [("model.onnx", "auto"), ("weights.safetensors", "torch"), ("model.json", "auto")]
)
def test_a_corrupt_model_gives_one_clear_line(model_copy, name, engine):
    data = bytearray((model_copy / name).read_bytes())
    data[len(data) // 2] ^= 0x80
    (model_copy / name).write_bytes(data)
    assert name in error_of("detect", PROBE, "--model", model_copy, "--engine", engine, status=1)


def test_a_named_engine_that_cannot_start_is_an_error():
    line = error_of("detect", PROBE, "--engine", "tensorrt", status=1, CUDA_VISIBLE_DEVICES="")
    assert "Cannot start tensorrt: no NVIDIA card" in line


@pytest.mark.parametrize(
    ("arguments", "absent"),
    [
        (["--help"], {"numpy", "av"}),
        (["view", "--duration", "1"], {"torch", "PyQt6", "training"}),
        (["record", demo.CLIP, "--duration", "2"], {"torch", "PyQt6", "training"}),
    ],
)
def test_commands_import_only_what_they_need(arguments, absent, tmp_path):
    done = run(sys.executable, "-X", "importtime", *PALLETWATCH[1:], *arguments, cwd=tmp_path, CUDA_VISIBLE_DEVICES="")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported and not absent & imported


@pytest.mark.parametrize("engine", ["openvino", "onnxruntime"])
def test_it_contacts_only_the_camera_that_it_was_given(tmp_path, engine):
    port, trace = free_port(), tmp_path / "trace"
    strace = (program("strace"), "-f", "--seccomp-bpf", "-e", "trace=connect,sendto,sendmsg,sendmmsg", "-o", trace)
    done = run(
        *strace,
        *PALLETWATCH,
        "view",
        demo.CLIP,
        f"rtsp://127.0.0.1:{port}/dock",
        "--engine",
        engine,
        "--duration",
        2,
        HOME=str(tmp_path),
    )
    assert done.returncode == 0, done.stderr
    contacts = [line for line in trace.read_text().splitlines() if "AF_INET" in line]
    assert contacts and all(f"htons({port})" in line for line in contacts)
