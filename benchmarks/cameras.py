"""Stand-in cameras for benchmarks and tests: a real RTSP server on loopback, and frames that carry their number."""

import base64
import hashlib
import json
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import av
import numpy as np

from engines.images import Rgb
from realtime import demo
from realtime.capture.files import read_frames
from realtime.capture.frame import VideoImage

PASSWORD = "p@s/s#?%+ x"
BITS, LOOP_FRAMES = 8, 120

Found = TypeVar("Found")


def wait_until(
    condition: Callable[[], Found], timeout_s: float = 30, pause: Callable[[float], object] = time.sleep
) -> Found:
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError("it never happened")
        pause(0.02)
    return result


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def numbered_clip(path: Path, size: tuple[int, int] = (640, 360), fps: int = 10, options: Sequence[str] = ()) -> Path:
    """The demo with each frame's number in bars along the bottom, and a keyframe a second."""
    raw = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{size[0]}x{size[1]}", "-r", str(fps), "-i", "-"]
    encode = ["-c:v", "libx264", "-preset", "veryfast", "-pix_fmt", "yuv420p", "-bf", "0", "-g", str(fps), *options]
    with subprocess.Popen(["ffmpeg", "-y", "-loglevel", "error", *raw, *encode, path], stdin=subprocess.PIPE) as ffmpeg:
        assert ffmpeg.stdin is not None
        for number, frame in zip(range(LOOP_FRAMES), read_frames(demo.CLIP), strict=False):
            rgb = frame.image.rgb(size).copy()
            rgb[-size[1] // 9 :] = 255 * (number >> (np.arange(size[0]) * BITS // size[0]) & 1)[:, None]
            ffmpeg.stdin.write(rgb.tobytes())
    return path


def number_of(rgb: Rgb) -> int:
    bars = rgb[-2, rgb.shape[1] // BITS // 2 :: rgb.shape[1] // BITS, 1] > 127
    return int((bars << np.arange(BITS)).sum())


def recorded_frames(segment: Path) -> Iterator[tuple[float, int]]:
    """Each frame's time and number. Any damage raises."""
    with av.open(segment) as container:
        container.streams.video[0].codec_context.options = {"err_detect": "explode"}
        for frame in container.decode(video=0):
            assert frame.time is not None
            yield frame.time, number_of(VideoImage(frame).rgb((160, 90)))


def frames_missing(numbers: Sequence[int]) -> int:
    return int(((np.diff(numbers) - 1) % LOOP_FRAMES).sum())


class RtspServer:
    """mediamtx, with ffmpeg looping each clip into the path named after it. Viewers log in as admin."""

    def __init__(self, folder: Path, clips: dict[str, Path], password: str = PASSWORD, **settings: Any) -> None:
        self.port, self.password = free_port(), password
        self.processes: list[subprocess.Popen[bytes]] = []
        self._clips, self._settings, self._log = clips, folder / f"{self.port}.yml", folder / f"{self.port}.log"
        # The server takes awkward characters only in hashed passwords, and Digest only plain ones.
        stored = (
            "sha256:" + base64.b64encode(hashlib.sha256(password.encode()).digest()).decode()
            if password == PASSWORD
            else password
        )
        rtp_port = free_port() // 2 * 2
        defaults = {
            **dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False),
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtpAddress": f"127.0.0.1:{rtp_port}",
            "rtcpAddress": f"127.0.0.1:{rtp_port + 1}",
            "rtspTransports": ["tcp"],
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                {"user": "admin", "pass": stored, "permissions": [{"action": "read"}]},
            ],
            "paths": {"all_others": {}},
        }
        self._transport = settings.get("rtspTransports", ["tcp"])[-1]
        self._settings.write_text(json.dumps({**defaults, **settings}))

    def url(self, path: str = "dock", login: bool = True) -> str:
        return f"rtsp://{f'admin:{self.password}@' if login else ''}127.0.0.1:{self.port}/{path}"

    def start(self) -> "RtspServer":
        with self._log.open("w") as log:
            self.processes = [subprocess.Popen(["mediamtx", self._settings], stdout=log, cwd=self._log.parent)]
        wait_until(lambda: "listener opened" in self._log.read_text())
        for path, clip in self._clips.items():
            loop = [
                "ffmpeg",
                "-nostdin",
                "-loglevel",
                "quiet",
                "-re",
                "-stream_loop",
                "-1",
                "-i",
                str(clip),
                "-c",
                "copy",
            ]
            self.processes.append(
                subprocess.Popen([*loop, "-f", "rtsp", "-rtsp_transport", self._transport, self.url(path, False)])
            )
        wait_until(lambda: self._log.read_text().count("is publishing") == len(self._clips))
        return self

    def close(self) -> None:
        for process in self.processes:
            process.kill()
            process.wait()
