"""Watch the pipeline with no window: each change of a camera's state at once, and its figures now and then."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from realtime.analytics.analyser import MIN_FPS
from realtime.pipeline.feed import Feed
from realtime.pipeline.live import Pipeline

log = logging.getLogger(__name__)

POLL_S, WARN_EVERY_S = 0.05, 600


def watch_in_terminal(pipeline: Pipeline, should_stop: Callable[[], bool], figures_every_s: float) -> None:
    """Returns when told to, or when the engine can't start. Changes go to the log, figures to standard output."""
    figures_at = time.monotonic() + min(1.0, figures_every_s)
    states: dict[Feed, str] = {}
    faults: dict[Feed, str] = {}
    warned_at: dict[Feed, float] = {}
    stuck = ""
    while not should_stop() and not pipeline.engine.failure:
        if (fault := pipeline.fault) != stuck and not pipeline.engine.failure:
            stuck = fault
            log.warning("%s.", f"NOT DETECTING: {fault}" if fault else "Detecting again")
        for feed in pipeline.feeds:
            status = feed.camera.status
            state = f"{status.state}: {status.reason}" if status.reason else status.state
            if feed.degraded and feed.analysed > 5 and time.monotonic() >= warned_at.get(feed, 0):
                warned_at[feed] = time.monotonic() + WARN_EVERY_S
                log.warning("%s has DEGRADED RULES: they need %g analysed frames a second.", feed.name, MIN_FPS)
            if state != states.get(feed, "connecting"):
                log.info("%s is %s.", feed.name, state)
            fault = feed.recorder.fault if feed.recorder else ""
            if fault != faults.get(feed, ""):
                log.warning("%s is %s.", feed.name, f"NOT RECORDING: {fault}" if fault else "recording again")
            states[feed], faults[feed] = state, fault
        if time.monotonic() >= figures_at and (lines := list(filter(None, map(figures, pipeline.feeds)))):
            figures_at = time.monotonic() + figures_every_s
            # Output that goes to a full disk or a closed pipe must not stop the cameras.
            with suppress(OSError):
                print(*lines, sep="\n", flush=True)
        time.sleep(POLL_S)


def figures(feed: Feed) -> str | None:
    latest, now = feed.latest, time.monotonic()
    if feed.camera.status.state != "live" or latest is None or latest.detections is None or feed.analysed < 5:
        return None
    counts = Counter(map(str, latest.detections.data["class_name"]))
    found = ", ".join(f"{name} {count}" for name, count in sorted(counts.items())) or "nothing found"
    age_ms = (now - latest.frame.decoded_at) * 1000
    return f"{feed.name}: {feed.rate.per_second(now):.1f} fps, frame age {age_ms:.0f} ms, {found}"
