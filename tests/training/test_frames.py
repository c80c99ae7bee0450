import cv2
import numpy as np
import pytest

from benchmarks.cameras import free_port
from engines.agreement import PROBE
from engines.errors import PalletwatchError
from engines.images import ArrayImage, read_image
from realtime.cli.frames import frames
from tests.support.command import ffmpeg
from training.datasets.splitting import video_of
from training.frame_picking import FramePicker


@pytest.fixture(scope="module")
def scene():
    return cv2.resize(read_image(PROBE), (640, 360))


def noisy(rgb):
    return (rgb + np.random.default_rng(0).normal(0, 3, rgb.shape)).clip(0, 255).astype(np.uint8)


def painted(rgb, x1, y1, x2, y2, level):
    return cv2.rectangle(rgb.copy(), (x1, y1), (x2, y2), (level,) * 3, cv2.FILLED)


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda rgb: rgb, "repeated"),
        (lambda rgb: rgb * 0.85, "repeated"),
        (lambda rgb: cv2.GaussianBlur(rgb, (0, 0), 3), "blurred"),
        (lambda rgb: cv2.blur(rgb, (17, 1)), "blurred"),
        (lambda rgb: rgb * 0 + 15, "blocked"),
        (lambda rgb: painted(rgb, 0, 0, 450, 360, 40), "blocked"),
        (lambda rgb: painted(rgb, 300, 250, 314, 290, 250), None),
        (lambda rgb: rgb[:, ::-1] * 0.3, None),
    ],
    ids=["noise", "exposure", "defocus", "motion", "lens cap", "carton in front", "far worker", "dim"],
)
def test_a_frame_is_passed_over_only_for_a_fault(scene, change, fault):
    picker = FramePicker()
    assert picker.fault_of(ArrayImage(scene)) is None
    assert picker.fault_of(ArrayImage(noisy(change(scene)))) == fault


def clip(path, source="testsrc2=160x90:10:3"):
    path.parent.mkdir(exist_ok=True)
    return str(ffmpeg("-f", "lavfi", "-i", source, path))


def milliseconds(folder):
    return sorted(int(file.stem.rpartition("_")[2]) for file in folder.iterdir())


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0, 1000, 2000]),
        ({"every": 0.7}, [0, 700, 1400, 2100, 2800]),
        ({"every_frames": 12}, [0, 1200, 2400]),
        ({"limit": 2}, [0, 1000]),
        ({"duration": 2}, [0, 1000]),
    ],
)
def test_pictures_are_evenly_spaced(tmp_path, options, expected):
    frames([clip(tmp_path / "a.mp4")], tmp_path / "out", keep_all=True, **options)
    assert milliseconds(tmp_path / "out") == expected


def test_videos_with_one_name_stay_apart_and_a_second_run_replaces_nothing(tmp_path):
    clip(tmp_path / "a/dock.mp4"), clip(tmp_path / "b/dock.mp4", "smptebars=160x90:10:3")
    (tmp_path / "a/bad.mp4").write_text("rubbish")
    for run in range(2):
        with pytest.raises(PalletwatchError, match=r"bad\.mp4"):
            frames([str(tmp_path)], tmp_path / "out", keep_all=True)
        files = sorted((tmp_path / "out").iterdir())
        assert (len(files), len({video_of(file.name) for file in files})) == (6, 2)
        assert (files[0].read_bytes() == b"mine") == bool(run)
        files[0].write_bytes(b"mine")


def test_a_live_camera_is_sampled_and_a_dead_one_is_an_error(rtsp, tmp_path):
    frames([rtsp.url("dock")], tmp_path / "out", every=0.3, keep_all=True, limit=3)
    assert len(milliseconds(tmp_path / "out")) == 3
    with pytest.raises(PalletwatchError, match="connection was refused"):
        frames([f"rtsp://127.0.0.1:{free_port()}/dock"], tmp_path / "none")
