"""Store each event with its snapshot and clip, and only then announce it."""

import json
import logging
import queue
import sqlite3
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from engines.errors import PalletwatchError, one_line
from realtime.analytics.event import Event
from realtime.config.site import Site
from realtime.pipeline.feed import Feed, Result
from realtime.pipeline.live import Pipeline
from realtime.storage import events, outbox
from realtime.storage.database import DATABASE_NAME, connect
from realtime.storage.media import EventMedia, WrittenClip

log = logging.getLogger(__name__)

FAILURES = (OSError, sqlite3.Error, PalletwatchError)
# While the disk is out of reach this many changes wait in memory, and this many of them with their pictures.
MAX_WAITING, MAX_PICTURES = 10_000, 32
RETRY_S = 1.0


class Change(NamedTuple):
    event: Event
    result: Result | None


class Journal:
    """Runs from when it is made until it is closed, which comes after the pipeline's close.

    `listeners` hear of each change on the journal's thread. Each of the `destinations` gets it through the outbox.
    """

    def __init__(self, pipeline: Pipeline, site: Site, folder: Path, destinations: Sequence[str] = ()) -> None:
        self.folder, self.path = folder, folder / DATABASE_NAME
        self.listeners: list[Callable[[Event], None]] = [_log]
        self.fault, self.changes = "", 0
        self.raised, self.dropped = Counter[tuple[str, str]](), Counter[str]()
        self._pipeline, self._box, self._destinations = pipeline, site.name, destinations
        self._database: sqlite3.Connection | None = None
        self._writing = threading.Lock()
        self._waiting: queue.Queue[Change | WrittenClip | None] = queue.Queue()
        self._closing = threading.Event()
        self._media = EventMedia(pipeline, site, folder, self._waiting.put)
        self.thread = threading.Thread(target=self._run, name="journal", daemon=True)
        pipeline.event_listeners.append(self.add)
        self.thread.start()

    def add(self, feed: Feed, event: Event, result: Result | None) -> None:
        """Never blocks."""
        if (backlog := self._waiting.qsize()) >= MAX_WAITING:
            self.dropped["database"] += 1
            return
        self._waiting.put(Change(event, result if event.end is None and backlog < MAX_PICTURES else None))
        self._media.follow(feed, event)

    def close(self) -> None:
        self._pipeline.event_listeners.remove(self.add)
        self._media.close()
        self._closing.set()
        self._waiting.put(None)
        self.thread.join()
        self.disconnect()

    def disconnect(self) -> None:
        """Until the next transaction."""
        with self._writing:
            self._disconnect()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """For any thread. Raises one of `FAILURES`."""
        with self._writing:
            try:
                # SQLite would go on writing to a file that someone has deleted.
                if self._database is None or not self.path.exists():
                    self._disconnect()
                    self._database = connect(self.path)
                with self._database:
                    yield self._database
            except FAILURES:
                self._disconnect()
                raise

    def _disconnect(self) -> None:
        if self._database is not None:
            self._database.close()
            self._database = None

    def _run(self) -> None:
        recovered = False
        changes: list[tuple[Event, str | None]] = []
        clips: list[WrittenClip] = []
        while True:
            try:
                with self.transaction() as database:
                    closed = [] if recovered else events.interrupted(database)
                    self._store(database, [(event, None) for event in closed] + changes)
                    for clip in clips:
                        events.attach_clip(database, *clip)
            except FAILURES as error:
                self._report(error)
                if self._closing.is_set():
                    lost = [event for event, _ in changes] + [
                        each.event for each in self._take() if isinstance(each, Change)
                    ]
                    for event in lost:
                        log.error("Not stored: %s", json.dumps(event.record()))
                    return
                self._closing.wait(RETRY_S)
                continue
            recovered, self.fault = True, ""
            self.changes += len(changes) + len(clips)
            for event, _ in changes:
                self.raised[event.camera, event.type] += event.end is None
                for listener in tuple(self.listeners):
                    listener(event)
            if self._closing.is_set() and self._waiting.empty():
                return
            taken = [self._waiting.get(), *self._take()]
            changes = [(each.event, self._media.snapshot(*each)) for each in taken if isinstance(each, Change)]
            clips = [each for each in taken if isinstance(each, WrittenClip)]

    def _take(self) -> list[Change | WrittenClip | None]:
        return [self._waiting.get() for _ in range(self._waiting.qsize())]

    def _store(self, database: sqlite3.Connection, changes: list[tuple[Event, str | None]]) -> None:
        for event, snapshot in changes:
            events.save(database, event, snapshot)
        messages = [json.dumps({**event.record(), "box": self._box}) for event, _ in changes]
        for destination in self._destinations if messages else ():
            if dropped := outbox.add(database, destination, messages):
                if not self.dropped[destination]:
                    log.error("The outbox for %s is full; its oldest messages are being dropped.", destination)
                self.dropped[destination] += dropped

    def _report(self, error: Exception) -> None:
        fault = (getattr(error, "strerror", None) or one_line(error)).rstrip(".")
        if fault != self.fault:
            log.error("EVENTS ARE NOT BEING STORED in %s: %s. They wait in memory.", self.path, fault)
        self.fault = fault


def _log(event: Event) -> None:
    if event.end is None and event.type != "camera_offline":
        log.info("%s: %s.", event.camera, event.summary)
