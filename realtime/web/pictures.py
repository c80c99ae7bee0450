"""Live pictures with their boxes. One is encoded only when it is asked for, and then once for all who ask."""

import asyncio
import struct
import time
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from realtime.outputs.annotation import annotate, fitted_size, jpeg
from realtime.outputs.markings import all_shapes
from realtime.pipeline.feed import Feed, Result
from realtime.stopwatch import Stopwatch

# The longer side in pixels.
SIZES = {"small": 640, "large": 1280}
# For each camera, and for all that are being watched together.
MAX_FPS, MAX_TOTAL_FPS = 8, 32
QUALITY, POLL_S, WATCHED_S, SPELL_S = 75, 0.03, 2.0, 1.5


@dataclass(frozen=True, slots=True)
class Picture:
    frame: int
    made_at: float
    jpeg: "asyncio.Future[bytes]"


class Pictures:
    """For the server's event loop. Viewers pull at their own pace, so a stalled one holds nothing up."""

    def __init__(self) -> None:
        self.encoding = Stopwatch()
        self._latest: dict[tuple[Feed, str], Picture] = {}
        self._encoder = ThreadPoolExecutor(1, "picture")

    async def next(self, feed: Feed, size: str, after: int | None, timeout_s: float) -> tuple[int, bytes] | None:
        """A frame's number and its JPEG, other than frame `after`. None if the camera isn't live, or has no other."""
        deadline = time.monotonic() + timeout_s
        while (now := time.monotonic()) < deadline and feed.camera.status.state == "live":
            if (picture := self._newest(feed, size, now)) and picture.frame != after:
                return picture.frame, await asyncio.shield(picture.jpeg)
            await self._until_due([picture], deadline)
        return None

    async def spell(self, wanted: Sequence[tuple[Feed, str]]) -> AsyncIterator[bytes]:
        """Several cameras' pictures in one answer, which costs far less than a request for each.

        Each JPEG follows its place in `wanted` and its length, as big-endian 32-bit numbers. The answer soon ends,
        so that pictures can't queue up on a slow network.
        """
        deadline, sent = time.monotonic() + SPELL_S, set[Picture]()
        while (now := time.monotonic()) < deadline:
            newest = [self._newest(feed, size, now) for feed, size in wanted]
            parts = []
            for index, picture in enumerate(newest):
                if picture and picture not in sent:
                    sent.add(picture)
                    data = await asyncio.shield(picture.jpeg)
                    parts += [struct.pack(">II", index, len(data)), data]
            if parts:
                yield b"".join(parts)
            await self._until_due(newest, deadline)

    async def _until_due(self, pictures: Sequence[Picture | None], deadline: float) -> None:
        now = time.monotonic()
        due_at = max((each.made_at + self._interval_s(now) for each in pictures if each), default=now)
        await asyncio.sleep(max(POLL_S, min(due_at, deadline) - now))

    def _newest(self, feed: Feed, size: str, now: float) -> Picture | None:
        if feed.camera.status.state != "live" or (result := feed.latest) is None:
            return None
        picture = self._latest.get((feed, size))
        if picture is None or (picture.frame != result.frame.index and now >= picture.made_at + self._interval_s(now)):
            encoded = asyncio.get_running_loop().run_in_executor(self._encoder, self._encode, result, SIZES[size])
            picture = self._latest[feed, size] = Picture(result.frame.index, now, encoded)
        return picture

    def _interval_s(self, now: float) -> float:
        watched = sum(now - picture.made_at < WATCHED_S for picture in self._latest.values())
        return max(1 / MAX_FPS, watched / MAX_TOTAL_FPS)

    def _encode(self, result: Result, side_px: int) -> bytes:
        with self.encoding.timing():
            image, shapes = result.frame.image, all_shapes(result.analysis) if result.analysis else []
            return jpeg(annotate(image, result.detections, fitted_size(image.size, side_px), shapes), QUALITY)
