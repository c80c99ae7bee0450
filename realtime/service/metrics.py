"""The service's figures for Prometheus, read only when it asks."""

import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import product

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from engines.errors import PalletwatchError
from realtime.analytics.event import EVENT_TYPES
from realtime.pipeline.feed import Feed
from realtime.pipeline.live import Pipeline
from realtime.service.courier import Courier
from realtime.service.state import camera_counts, health_fault
from realtime.stopwatch import Stopwatch
from realtime.storage import outbox
from realtime.storage.database import reading
from realtime.storage.journal import Journal

Samples = Iterable[tuple[dict[str, str], float]]

PER_CAMERA: dict[str, tuple[str, Callable[[Feed], float | None]]] = {
    "camera_up": ("1 while the camera is live.", lambda feed: feed.camera.status.state == "live"),
    "detected_fps": ("Frames a second that the network runs on.", lambda feed: feed.rate.per_second(time.monotonic())),
    "frame_age_seconds": (
        "Since the latest result's frame was decoded.",
        lambda feed: time.monotonic() - feed.latest.frame.decoded_at if feed.latest else None,
    ),
    "rules_degraded": ("1 while too few frames are analysed for the rules.", lambda feed: feed.degraded),
    "recording_up": (
        "1 unless footage can't be written.",
        lambda feed: bool(feed.recorder and not feed.recorder.fault),
    ),
    "frames_analysed_total": ("Frames that the network ran on.", lambda feed: feed.analysed),
    "frames_dropped_total": (
        "Frames that were recorded but not analysed, since newer ones had come.",
        lambda feed: feed.skipped + feed.camera.undecoded,
    ),
    "reconnects_total": ("Attempts to connect again.", lambda feed: feed.camera.reconnects),
}


class Metrics(Collector):
    def __init__(
        self, box: str, pipeline: Pipeline, journal: Journal, couriers: Sequence[Courier], encoding: Stopwatch
    ) -> None:
        self._box, self._pipeline, self._journal = box, pipeline, journal
        self._couriers, self._encoding = couriers, encoding
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def collect(self) -> Iterator[Metric]:
        yield self._metric("healthy", "As /healthz.", [({}, not health_fault(self._pipeline, self._journal))])
        yield self._metric(
            "gpu_fault", "1 if a GPU is present but not in use.", [({}, bool(self._pipeline.engine.gpu_error))]
        )
        for name, (text, read) in PER_CAMERA.items():
            values = [({"camera": feed.name}, read(feed)) for feed in self._pipeline.feeds]
            yield self._metric(name, text, [(labels, value) for labels, value in values if value is not None])
        yield from self._counts()
        yield self._stages()
        yield from self._storage()

    def _counts(self) -> Iterator[Metric]:
        counts = {feed.name: camera_counts(feed) for feed in self._pipeline.feeds}
        in_view, zones, lines = list[tuple[dict[str, str], float]](), [], []
        for camera, own in counts.items():
            in_view += [({"camera": camera, "class": name}, n) for name, n in (own["in_view"] or {}).items()]
            for zone, within in (own["zones"] or {}).items():
                zones += [({"camera": camera, "zone": zone, "class": name}, n) for name, n in within.items()]
            lines += [
                ({"camera": camera, **{k: v for k, v in line.items() if k != "count"}}, line["count"])
                for line in own["lines"]
            ]
        yield self._metric("objects", "In view.", in_view)
        yield self._metric("zone_objects", "Standing in a zone.", zones)
        yield self._metric("line_crossings_total", "Since the service started.", lines)
        # Every series starts at 0, or Prometheus's increase() would miss its first event.
        event_counts = dict.fromkeys(product(counts, EVENT_TYPES), 0) | dict(self._journal.raised)
        raised = [({"camera": camera, "type": type}, count) for (camera, type), count in event_counts.items()]
        yield self._metric("events_total", "Since the service started.", raised)

    def _stages(self) -> Metric:
        metric = Metric("palletwatch_stage_seconds", "Wall time a frame, by stage.", "summary")
        stages = {
            "decode": [feed.camera.decoding for feed in self._pipeline.feeds],
            "detect": [self._pipeline.detecting],
            "rules": [self._pipeline.analysing],
            "web_picture": [self._encoding],
        }
        for stage, watches in stages.items():
            labels = {"box": self._box, "stage": stage}
            metric.add_sample(f"{metric.name}_count", labels, sum(each.count for each in watches))
            metric.add_sample(f"{metric.name}_sum", labels, sum(each.seconds for each in watches))
        return metric

    def _storage(self) -> Iterator[Metric]:
        journal = self._journal
        with suppress(OSError):
            disk = shutil.disk_usage(journal.folder)
            yield self._metric("disk_free_bytes", "On the recordings' disk.", [({}, disk.free)])
            yield self._metric("disk_size_bytes", "Of the recordings' disk.", [({}, disk.total)])
        yield self._metric("events_stored_up", "1 unless events can't be stored.", [({}, not journal.fault)])

        def each(read: Callable[[Courier], float]) -> Samples:
            return [({"destination": courier.destination.name}, read(courier)) for courier in self._couriers]

        with suppress(PalletwatchError), reading(journal.path) as database:
            waiting = outbox.waiting(database)
            yield self._metric("outbox_messages", "Waiting.", each(lambda c: waiting.get(c.destination.name, 0)))
        yield self._metric("outbox_up", "1 unless deliveries fail.", each(lambda courier: not courier.fault))
        yield self._metric("outbox_delivered_total", "Messages that arrived.", each(lambda courier: courier.delivered))
        dropped = [
            *each(lambda c: journal.dropped[c.destination.name]),
            ({"destination": "database"}, journal.dropped["database"]),
        ]
        yield self._metric("outbox_dropped_total", "Messages lost to a full queue.", dropped)

    def _metric(self, name: str, text: str, samples: Samples) -> Metric:
        family = f"palletwatch_{name.removesuffix('_total')}"
        metric = Metric(family, text, "counter" if name.endswith("_total") else "gauge")
        for labels, value in samples:
            metric.add_sample(f"palletwatch_{name}", {"box": self._box, **labels}, float(value))
        return metric
