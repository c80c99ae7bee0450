"""The service's state as plain data, for the API and for MQTT."""

import time
from typing import Any

import numpy as np

from realtime.pipeline.feed import Feed
from realtime.pipeline.live import Pipeline
from realtime.storage.journal import Journal


def health_fault(pipeline: Pipeline, journal: Journal) -> str:
    """What a restart might mend. A camera that is offline, or a full disk, is no reason for one."""
    return pipeline.fault or ("" if journal.thread.is_alive() else "events are no longer being stored")


def camera_state(feed: Feed) -> dict[str, Any]:
    status = feed.camera.status
    return {
        "name": feed.name,
        "state": status.state,
        "reason": status.reason or None,
        "rules_degraded": feed.degraded,
        "recording_fault": (feed.recorder and feed.recorder.fault) or None,
    }


def camera_counts(feed: Feed) -> dict[str, Any]:
    """What is in view and in each zone, or None where the camera can't tell; and each line's totals."""
    latest = feed.latest
    lines = [
        {"line": line, "class": name, "direction": direction, "count": count}
        for line, totals in feed.analyser.crossings.items()
        for (name, direction), count in sorted(totals.items())
    ]
    if not latest or latest.analysis is None or latest.detections is None or feed.camera.status.state != "live":
        return {"in_view": None, "zones": None, "lines": lines}
    names = latest.analysis.scene.kinds.names.tolist()
    counts = np.bincount(np.asarray(latest.detections.class_id), minlength=len(names)).tolist()
    return {"in_view": dict(zip(names, counts, strict=True)), "zones": latest.analysis.occupancy, "lines": lines}


def camera_details(feed: Feed) -> dict[str, Any]:
    now, latest, state = time.monotonic(), feed.latest, camera_state(feed)
    analysis = latest.analysis if latest and state["state"] == "live" else None
    return {
        **state,
        "fps": round(feed.rate.per_second(now), 1),
        "frame_age_s": latest and round(now - latest.frame.decoded_at, 3),
        **camera_counts(feed),
        "alerts": [{**event.record(), "summary": event.summary} for event in analysis.open] if analysis else [],
    }
