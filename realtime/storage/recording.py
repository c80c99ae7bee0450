"""Record all of a pipeline's cameras into one folder, and keep that folder within its limits."""

import contextlib
import logging
import threading
import time

from engines.errors import PalletwatchError
from realtime.config.site import StorageSettings
from realtime.pipeline.feed import Feed, Result
from realtime.pipeline.live import Pipeline
from realtime.storage.layout import Store
from realtime.storage.recorder import Recorder
from realtime.storage.retention import prune, validate_reserve

log = logging.getLogger(__name__)

SHORTEST_PRUNE_GAP_S = 2.0
# Looking through a large folder takes a while, and gets this share of the time at most.
PRUNE_DUTY = 0.01


class Recording:
    """Runs from when it is made until it is closed. Each feed's `recorder` tells how its own part is going."""

    def __init__(self, pipeline: Pipeline, settings: StorageSettings) -> None:
        self._pipeline, self._settings = pipeline, settings
        self._store = Store(settings.path)
        self._recorders: dict[Feed, Recorder] = {}
        # A folder that can't be written to yet is each recorder's fault to report, and to outlast.
        with contextlib.suppress(OSError):
            validate_reserve(settings)
            self._store.claim()
        self._closing = threading.Event()
        self._pruner = threading.Thread(target=self._keep_pruning, name="prune", daemon=True)
        self._pruner.start()
        pipeline.listeners.append(self._add_result)
        self.follow_feeds()

    def follow_feeds(self) -> None:
        """Call it after adding or removing cameras."""
        feeds = self._pipeline.feeds
        self._finish([feed for feed in self._recorders if feed not in feeds])
        for feed in feeds:
            if feed not in self._recorders:
                recorder = Recorder(
                    feed.camera, feed.folder, self._store, self._settings, self._pipeline.engine.spec.classes
                )
                feed.recorder = self._recorders[feed] = recorder

    def close(self) -> None:
        self._pipeline.listeners.remove(self._add_result)
        self._closing.set()
        self._finish(list(self._recorders))
        self._pruner.join()
        self._store.release()

    def _finish(self, feeds: list[Feed]) -> None:
        for feed in feeds:
            self._recorders[feed].stop()
            feed.recorder = None
        for feed in feeds:
            self._recorders.pop(feed).join()

    def _add_result(self, feed: Feed, result: Result) -> None:
        if recorder := self._recorders.get(feed):
            recorder.add(result)

    def _keep_pruning(self) -> None:
        gap_s, warned = 0.0, False
        while not self._closing.wait(gap_s):
            started = time.monotonic()
            # The recorders report a folder that is out of reach.
            with contextlib.suppress(OSError, PalletwatchError):
                self._store.claim()
                if prune(self._store, self._settings, time.time())["min_free_gb"] and not warned:
                    log.warning("The disk of %s is nearly full; the oldest segments are making room.", self._store.root)
                    warned = True
            gap_s = max(SHORTEST_PRUNE_GAP_S, (time.monotonic() - started) / PRUNE_DUTY)
