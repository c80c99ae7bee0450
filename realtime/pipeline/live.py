"""The live pipeline: each camera's newest frame goes through the engine, in turn, and then through its rules."""

import itertools
import logging
import threading
import time
from collections.abc import Callable, Iterable

import supervision as sv

from engines.backends.protocol import LANES
from engines.errors import one_line
from realtime.analytics.analyser import Analyser
from realtime.analytics.event import Event
from realtime.capture.camera import Camera
from realtime.capture.frame import Frame
from realtime.capture.source import Source, folder_name
from realtime.config.rules import Roles, Rules
from realtime.pipeline.engine import Engine
from realtime.pipeline.feed import Feed, Result
from realtime.pipeline.tracking import analyse
from realtime.stopwatch import Stopwatch

log = logging.getLogger(__name__)

STOP_TIMEOUT_S, WATCH_EVERY_S = 1.0, 0.2
# The full network takes a few seconds a frame on a slow processor. This long is a hang.
STUCK_S = 30.0
# How long a result waits for the same camera's earlier frame in the other lane, which would be lost if it came second.
OVERTAKE_S = 0.03


class Pipeline:
    """Add cameras and listeners, `start`, and `close`. Listeners run on the pipeline's threads, and must not block.

    `event_listeners` hear of each event as it opens and as it closes, with the camera's latest result.

    With a GPU, a frame that the engine is not ready for goes to a fallback engine on the CPU. That has its own queue
    and worker, so a build delays no other camera and never counts as a hang.
    """

    def __init__(self, engine: Engine, roles: Roles | None = None) -> None:
        self.engine, self.roles = engine, roles or Roles()
        self.listeners: list[Callable[[Feed, Result], None]] = []
        self.event_listeners: list[Callable[[Feed, Event, Result | None], None]] = []
        self.detecting, self.analysing = Stopwatch(), Stopwatch()
        self._feeds: dict[Camera, Feed] = {}
        self._fallback_engine = engine.create_fallback()
        self._engines = [engine, self._fallback_engine] if self._fallback_engine else [engine]
        # A newer frame replaces its camera's waiting one but keeps its place, so turns are fair.
        self._waiting: dict[Engine, dict[Feed, Frame]] = {each: {} for each in self._engines}
        self._fallback_feeds: set[Feed] = set()
        # Set once each camera's last frame to enter a lane has left it.
        self._delivered: dict[Feed, threading.Event] = {}
        self._changed, self._delivering = threading.Condition(), threading.Lock()
        self._started, self._stopping = False, threading.Event()
        self._reported: set[str] = set()
        self._busy_since: dict[int, float] = {}
        worker_engines = [engine] * LANES + self._engines[1:]
        self._threads = [
            threading.Thread(target=self._work, args=(each,), name="detect", daemon=True) for each in worker_engines
        ]
        self._threads.append(threading.Thread(target=self._watch, name="watch", daemon=True))

    @property
    def feeds(self) -> list[Feed]:
        return list(self._feeds.values())

    @property
    def fault(self) -> str:
        """Why frames aren't getting through, where that isn't a camera's doing."""
        if any(time.monotonic() - since > STUCK_S for since in list(self._busy_since.values())):
            return f"a frame has been in the engine for over {STUCK_S:.0f} s"
        if self._started and not all(thread.is_alive() for thread in self._threads):
            return "the pipeline has stopped"
        if any(feed.camera.has_crashed for feed in self.feeds):
            return "a camera's decoder has stopped"
        has_fallback = self._fallback_engine is not None and self._fallback_engine.is_running
        is_down = self.engine.status == "failed" or (self.engine.status == "restarting" and not has_fallback)
        return "the engine is down" if is_down else ""

    @property
    def engine_status(self) -> str:
        if self._fallback_engine is None or not self._fallback_feeds:
            return self.engine.status
        return f"{self.engine.status}; {self._fallback_engine.status} for {len(self._fallback_feeds)} of the cameras"

    def add(self, source: Source, rules: Rules | None = None) -> Feed:
        camera, name = Camera(source, self._offer), folder_name(source)
        analyser = Analyser(source.name, self.engine.spec.classes, rules or Rules(), self.roles)
        taken = {feed.folder.casefold() for feed in self.feeds}
        names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
        with self._changed:
            folder = next(each for each in names if each.casefold() not in taken)
            feed = self._feeds[camera] = Feed(camera, folder, analyser)
        if self._started:
            camera.start()
        return feed

    def remove(self, feed: Feed) -> None:
        feed.camera.stop()
        with self._changed:
            del self._feeds[feed.camera]
            for queue in self._waiting.values():
                queue.pop(feed, None)
            self._fallback_feeds.discard(feed)
            self._delivered.pop(feed, None)
        self._close_events(feed)

    def set_rules(self, feed: Feed, rules: Rules) -> None:
        with self._delivering:
            self._announce(feed, feed.analyser.set_rules(rules))

    def start(self) -> None:
        for thread in (*(engine.thread for engine in self._engines), *self._threads):
            thread.start()
        for camera in self._feeds:
            camera.start()
        self._started = True

    def close(self) -> None:
        """A camera that is silent, or an engine that is being built, is not waited for."""
        if self._stopping.is_set() or not self._started:
            return
        for camera in self._feeds:
            camera.stop()
        with self._changed:
            self._stopping.set()
            self._changed.notify_all()
        deadline = time.monotonic() + STOP_TIMEOUT_S
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        for engine in self._engines:
            engine.stop()
        for feed in self.feeds:
            self._close_events(feed)
            feed.camera.join(deadline)
        for engine in self._engines:
            engine.thread.join(STOP_TIMEOUT_S)

    def _offer(self, camera: Camera, frame: Frame) -> None:
        with self._changed:
            if feed := self._feeds.get(camera):
                queue = self._waiting[self._select_engine(feed, frame)]
                feed.skipped += feed in queue
                queue[feed] = frame
                self._changed.notify_all()

    def _select_engine(self, feed: Feed, frame: Frame) -> Engine:
        if self._fallback_engine is None or self.engine.request_size(frame.image.size):
            self._fallback_feeds.discard(feed)
            return self.engine
        self._fallback_feeds.add(feed)
        return self._fallback_engine

    def _work(self, engine: Engine) -> None:
        while True:
            batch, earlier = self._take(engine, done := threading.Event())
            if not batch:
                return
            self._busy_since[threading.get_ident()] = time.monotonic()
            try:
                with self.detecting.timing(len(batch)):
                    found = engine.detect([frame.image for frame in batch.values()])
                for each in earlier:
                    each.wait(OVERTAKE_S)
                for index, (feed, frame) in enumerate(batch.items()):
                    self._deliver(engine, feed, frame, found[index] if found else None)
            except Exception as error:  # one camera's odd frame must not end detection on all
                if (message := f"A frame was lost: {one_line(error)}") not in self._reported:
                    self._reported.add(message)
                    log.error(message)
            done.set()
            del self._busy_since[threading.get_ident()]

    def _take(self, engine: Engine, done: threading.Event) -> tuple[dict[Feed, Frame], set[threading.Event]]:
        queue = self._waiting[engine]
        with self._changed:
            self._changed.wait_for(lambda: queue or self._stopping.is_set())
            turn = [] if self._stopping.is_set() else list(itertools.islice(queue, engine.max_batch))
            earlier = {self._delivered[feed] for feed in turn if feed in self._delivered}
            self._delivered.update(dict.fromkeys(turn, done))
            return {feed: queue.pop(feed) for feed in turn}, earlier

    def _deliver(self, engine: Engine, feed: Feed, frame: Frame, candidates: sv.Detections | None) -> None:
        with self._delivering:
            # The other lane may have finished a later frame first.
            if feed.closed or (feed.latest and feed.latest.frame.index > frame.index):
                feed.skipped += 1
                return
            result = Result(frame, None, None)
            if candidates is not None:
                with self.analysing.timing():
                    result = analyse(feed.analyser, frame, feed.unix_time(frame), candidates, engine.thresholds)
                feed.count_analysed()
            feed.previous, feed.latest = feed.latest, result
            self._announce(feed, result.analysis.changes if result.analysis else [])
            for listener in tuple(self.listeners):
                listener(feed, result)

    def _watch(self) -> None:
        while not self._stopping.wait(WATCH_EVERY_S):
            with self._delivering:
                for feed in self.feeds:
                    self._announce(feed, feed.outage_changes())

    def _close_events(self, feed: Feed) -> None:
        with self._delivering:
            feed.closed = True
            self._announce(feed, feed.outage_changes())

    def _announce(self, feed: Feed, changes: Iterable[Event]) -> None:
        for event in changes:
            for listener in tuple(self.event_listeners):
                listener(feed, event, feed.latest)
