import logging

import av
import cv2
import numpy as np
import PIL.Image
import pytest

from benchmarks.cameras import wait_until
from realtime.capture.camera import Camera
from realtime.capture.files import expand_inputs, read_frames
from realtime.capture.frame import VideoImage
from realtime.capture.source import file_source
from tests.support.command import ffmpeg

# Ten frames a second for two seconds: dark grey, with a red corner at the top left.
PICTURE = "color=0x303030:s=160x96:r=10:d=2,drawbox=0:0:40:40:0xC81414:fill"
STEADY = [n / 10 for n in range(20)]


def clip(path, *options):
    return ffmpeg("-f", "lavfi", "-i", PICTURE, *options, path)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("plain é: #1.mp4", []),
        ("latin-1 title.mkv", ["-metadata", "title=Entr\udce9e"]),
        ("ten-bit.mkv", ["-pix_fmt", "yuv420p10le"]),
        ("h265.mp4", ["-c:v", "libx265", "-x265-params", "log-level=none"]),
        ("full-range.mkv", ["-c:v", "ffv1", "-vf", "scale=out_range=pc", "-color_range", "pc"]),
        ("bt709.mp4", ["-vf", "scale=out_color_matrix=bt709", "-colorspace", "bt709"]),
        ("mjpeg.avi", ["-c:v", "mjpeg", "-q:v", "2"]),
        ("late-start.ts", ["-c:v", "libx264"]),
        ("raw.h264", []),
    ],
)
def test_every_frame_comes_with_its_time_and_true_colours(tmp_path, caplog, name, options):
    frames = list(read_frames(clip(tmp_path / name, *options)))
    assert [frame.time for frame in frames] == pytest.approx(STEADY, abs=0.002)
    assert [frame.index for frame in frames] == list(range(20))
    rgb = frames[-1].image.rgb((80, 48))
    np.testing.assert_allclose([rgb[5, 5], rgb[40, 70]], [(200, 20, 20), (48, 48, 48)], atol=8)
    assert not caplog.messages


def test_uneven_frames_keep_their_own_times(tmp_path):
    path = clip(tmp_path / "uneven.mkv", "-vf", "select='lt(n,3)+gt(n,16)'", "-fps_mode", "vfr")
    assert [frame.time for frame in read_frames(path)] == pytest.approx([0, 0.1, 0.2, 1.7, 1.8, 1.9])


def test_joined_streams_change_size_and_time_keeps_rising(tmp_path):
    parts = [clip(tmp_path / f"{size}.ts", "-s", size, "-c:v", "libx264").read_bytes() for size in ("160x96", "96x64")]
    (tmp_path / "joined.ts").write_bytes(b"".join(parts))
    frames = list(read_frames(tmp_path / "joined.ts"))
    assert [frame.image.size for frame in frames] == [(160, 96)] * 20 + [(96, 64)] * 20
    assert [frame.time for frame in frames] == pytest.approx([n / 10 for n in range(40)])


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_phone_video_is_upright_as_ffmpeg_shows_it(tmp_path, degrees):
    with av.open(tmp_path / "phone.mp4", "w") as container:
        stream = container.add_stream("libx264", rate=10, width=160, height=96)
        stream.set_display_rotation(degrees)
        picture = next(read_frames(clip(tmp_path / "plain.mp4"))).image.rgb((160, 96))
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(picture)), *stream.encode(None)])
    ours, theirs = (
        next(read_frames(path)).image
        for path in (tmp_path / "phone.mp4", ffmpeg("-i", tmp_path / "phone.mp4", tmp_path / "shown.png"))
    )
    assert ours.size == theirs.size == ((160, 96) if degrees == 180 else (96, 160))
    live = []
    camera = Camera(file_source(tmp_path / "phone.mp4"), lambda _, frame: live.append(frame.image))
    camera.start()
    wait_until(lambda: live)
    camera.stop()
    for image in (ours, live[0]):
        assert np.abs(image.rgb(image.size).astype(int) - theirs.rgb(theirs.size)).mean() < 3


def test_a_photo_is_turned_as_its_exif_says(tmp_path):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.new("RGB", (60, 40)).save(tmp_path / "photo.JPG", exif=exif)
    assert next(read_frames(tmp_path / "photo.JPG")).image.size == (40, 60)


def test_a_truncated_video_gives_the_frames_that_are_there_and_says_so(tmp_path, caplog):
    path = ffmpeg("-f", "lavfi", "-i", "testsrc2=s=320x240:r=10:d=4", "-movflags", "faststart", tmp_path / "cut.mp4")
    with av.open(path) as container:
        cut_into = list(container.demux(video=0))[17]
    path.write_bytes(path.read_bytes()[: cut_into.pos + cut_into.size // 2])
    with caplog.at_level(logging.WARNING):
        assert len(list(read_frames(path))) == 17
    assert "cut short" in caplog.text


def test_a_folder_is_read_in_natural_order_without_hidden_or_other_files(tmp_path):
    (tmp_path / "sub").mkdir()
    for name in ("f10.png", "f2.JPG", "._f2.JPG", "notes.txt", "sub/a.mp4"):
        (tmp_path / name).touch()
    assert [path.name for path in expand_inputs([str(tmp_path)])] == ["f2.JPG", "f10.png", "a.mp4"]


@pytest.mark.parametrize("colour_range", [1, 2], ids=["limited", "full"])
@pytest.mark.parametrize("colour_space", [1, 2, 6, 9], ids=["709", "untagged", "601", "2020"])
def test_a_shrunk_frame_has_the_colours_that_ffmpeg_gives_it(colour_space, colour_range):
    blotches = np.random.default_rng(0).integers(40, 215, (3, 4, 3), np.uint8)
    frame = av.VideoFrame.from_ndarray(cv2.resize(blotches, (642, 362)), "rgb24").reformat(format="yuv420p")
    frame.colorspace, frame.color_range = colour_space, colour_range
    image = VideoImage(frame)
    whole = cv2.resize(image.rgb(image.size), (201, 113), interpolation=cv2.INTER_AREA)
    assert np.abs(image.rgb((201, 113)).astype(int) - whole).mean() < 1.5
