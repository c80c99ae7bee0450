"""`record`: the headless recorder."""

import logging
import sys
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from engines.errors import PalletwatchError, SettingsError
from engines.stopping import stop_request
from realtime.cli import options

log = logging.getLogger(__name__)

# A person at a terminal wants figures often; a service's journal doesn't.
FIGURES_EVERY_S = {True: 5.0, False: 60.0}


def record(
    sources: Annotated[
        list[str] | None, typer.Argument(metavar="[SOURCE]...", help="URLs, USB cameras or videos.")
    ] = None,
    config: options.Config = None,
    out: Annotated[
        Path | None, typer.Option(help="The recordings folder.", show_default="the site file's, or ./recordings")
    ] = None,
    duration: options.Duration = None,
    annotated: Annotated[bool, typer.Option("--annotated", help="Also keep a copy with the boxes drawn in.")] = False,
    min_confidence: options.MinConfidence = None,
    model: options.SiteModel = None,
    engine: options.SiteEngine = None,
    precision: options.SitePrecision = None,
) -> None:
    """Record cameras in segments, with their detections and events, until stopped."""
    with stop_request() as told_to_stop:
        from realtime.cli import watching
        from realtime.outputs.terminal import watch_in_terminal
        from realtime.storage.journal import Journal
        from realtime.storage.recording import Recording

        site, cameras = watching.read_cameras(sources, config)
        if not cameras:
            raise SettingsError("There is nothing to record; give a SOURCE, or a site file with --config.")
        # Nobody wants one file recorded over and over until the disk is full.
        cameras = [replace(camera, loops=camera.named or duration is not None) for camera in cameras]
        storage = site.storage.model_copy(
            update={"path": out or site.storage.path, "annotated": annotated or site.storage.annotated}
        )
        pipeline = watching.build_pipeline(site, cameras, watching.Choices(model, engine, precision, min_confidence))
        deadline = time.monotonic() + (duration or float("inf"))

        only_loose_files = all(camera.kind == "file" and not camera.named for camera in cameras)

        def should_stop() -> bool:
            return (
                told_to_stop()
                or time.monotonic() >= deadline
                or (only_loose_files and watching.none_ever_answered(pipeline))
                or all(feed.camera.ended for feed in pipeline.feeds)
            )

        with closing(Recording(pipeline, storage)), closing(Journal(pipeline, site, storage.path)), closing(pipeline):
            log.info("Recording to %s.", storage.path)
            pipeline.start()
            watch_in_terminal(pipeline, should_stop, FIGURES_EVERY_S[sys.stdout.isatty()])
            faults = [
                (feed.name, feed.recorder.fault) for feed in pipeline.feeds if feed.recorder and feed.recorder.fault
            ]
        watching.raise_failure(pipeline, expect_pictures=not told_to_stop())
        log.info("Frames analysed: %s.", ", ".join(f"{feed.name} {feed.analysed}" for feed in pipeline.feeds))
        if faults and not told_to_stop():
            raise PalletwatchError(f"{faults[0][0]} was not being recorded to {storage.path}: {faults[0][1]}.")
