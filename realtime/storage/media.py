"""Events' snapshots and clips. They lie apart from ordinary footage, and outlive it."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import NamedTuple

from engines.errors import one_line
from realtime.analytics.event import Event
from realtime.config.site import Site
from realtime.outputs.annotation import event_picture, jpeg
from realtime.outputs.privacy import Whereabouts, people_in
from realtime.pipeline.feed import Feed, Result
from realtime.pipeline.live import Pipeline
from realtime.storage.appending import append_whole
from realtime.storage.clip_buffer import Clip, ClipBuffer
from realtime.storage.clip_file import write_clip
from realtime.storage.database import MEDIA_NAME
from realtime.storage.media_retention import MediaRetention

log = logging.getLogger(__name__)

POLL_S, PRUNE_EVERY_S = 0.25, 30.0
MAX_WAITING_CLIPS = 32


class WrittenClip(NamedTuple):
    event_ids: Sequence[str]
    path: str
    start: float


class EventMedia:
    """Paths are below `folder`. `on_clip` is called on this object's thread."""

    def __init__(self, pipeline: Pipeline, site: Site, folder: Path, on_clip: Callable[[WrittenClip], None]) -> None:
        self._pipeline, self._site, self._folder, self._on_clip = pipeline, site, folder, on_clip
        self._buffers: dict[Feed, ClipBuffer] = {}
        self._whereabouts: dict[Feed, Whereabouts] = {}
        self._finished: deque[tuple[Clip, Whereabouts | None]] = deque()
        self._closing, self._reported = threading.Event(), ""
        self._follow_feeds()
        if site.events.blur_people:
            pipeline.listeners.append(self._note_people)
        self._thread = threading.Thread(target=self._run, name="clips", daemon=True)
        self._thread.start()

    def follow(self, feed: Feed, event: Event) -> None:
        if buffer := self._buffers.get(feed):
            buffer.follow(event)

    def snapshot(self, event: Event, result: Result | None) -> str | None:
        """Its path. Whatever goes wrong with a picture must not cost its event."""
        if result is None:
            return None
        try:
            rgb = event_picture(result, event, self._site.roles.people if self._site.events.blur_people else None)
            name = self._place(event.start, f"{event.id}.jpg")
            append_whole(self._folder / name, jpeg(rgb), new=True)
        except Exception as error:
            self._report(f"Cannot save a snapshot: {one_line(error)}.")
            return None
        return name

    def close(self) -> None:
        """Clips that are under way are written as far as they have got."""
        self._closing.set()
        self._thread.join()
        if self._site.events.blur_people:
            self._pipeline.listeners.remove(self._note_people)

    def _note_people(self, feed: Feed, result: Result) -> None:
        if feed in self._whereabouts and (boxes := people_in(result, self._site.roles.people)) is not None:
            self._whereabouts[feed].add(feed.camera.footage_tick(result.frame), boxes)

    def _follow_feeds(self) -> None:
        feeds = [] if self._closing.is_set() else self._pipeline.feeds
        for feed in feeds:
            if feed not in self._buffers:
                if self._site.events.blur_people:
                    self._whereabouts[feed] = Whereabouts()
                self._buffers[feed] = ClipBuffer(self._site.events)
                feed.camera.main.subscribe(self._buffers[feed].put)
        for feed, buffer in list(self._buffers.items()):
            self._finished += [(clip, self._whereabouts.get(feed)) for clip in buffer.take_finished(feed not in feeds)]
            if feed not in feeds:
                feed.camera.main.unsubscribe(self._buffers.pop(feed).put)
                self._whereabouts.pop(feed, None)
        while len(self._finished) > MAX_WAITING_CLIPS:
            self._finished.popleft()
            self._report("Events come faster than their clips can be written, so some have none.")

    def _run(self) -> None:
        retention, pruned_at = MediaRetention(self._folder / MEDIA_NAME, self._site), -PRUNE_EVERY_S
        while True:
            closing = self._closing.wait(0 if self._finished else POLL_S)
            self._follow_feeds()
            if self._finished:
                self._write(*self._finished.popleft())
            elif closing:
                return
            if time.monotonic() - pruned_at > PRUNE_EVERY_S:
                pruned_at = time.monotonic()
                with suppress(OSError):
                    retention.prune(time.time())

    def _write(self, clip: Clip, whereabouts: Whereabouts | None) -> None:
        try:
            name = self._place(clip.opened_s, f"{clip.event_ids[0]}.mp4")
            write_clip(self._folder / name, clip.packets, whereabouts.blur if whereabouts else None)
        except Exception as error:  # this thread must live to write the next
            self._report(f"Cannot save a clip: {one_line(error)}.")
        else:
            self._on_clip(WrittenClip(clip.event_ids, name, clip.packets[0].received_unix_s))

    def _place(self, unix_s: float, name: str) -> str:
        moment = datetime.fromtimestamp(unix_s, timezone.utc)
        day = f"{MEDIA_NAME}/{moment:%Y-%m-%d}"
        (self._folder / day).mkdir(parents=True, exist_ok=True)
        return f"{day}/{moment:%H%M%S}Z_{name}"

    def _report(self, message: str) -> None:
        kind = message.partition(":")[0]
        if kind != self._reported:
            self._reported = kind
            log.error(message)
