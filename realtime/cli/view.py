"""`view`, and the demo."""

import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from engines.errors import PalletwatchError
from engines.model_folder import AUTO_MODEL, bundled_models
from engines.stopping import stop_request
from realtime import demo
from realtime.cli import options
from realtime.gui.availability import why_no_window

log = logging.getLogger(__name__)

HEADLESS_DEMO_S = 10
# An engine that can't start fails within this, before a window opens. One that is being built isn't waited for.
ENGINE_WAIT_S = 10


def view(
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SOURCE]...", help="URLs, USB cameras, videos, or a recording. None plays the demo."),
    ] = None,
    config: options.Config = None,
    duration: options.Duration = None,
    min_confidence: options.MinConfidence = None,
    model: options.SiteModel = None,
    engine: options.SiteEngine = None,
    precision: options.SitePrecision = None,
) -> None:
    """Watch cameras or videos with live boxes, or play a recording: in a window, or headless where none can open."""
    # Another process tries the display, while this one is busy importing.
    with ThreadPoolExecutor(1) as pool:
        probe = pool.submit(why_no_window)
        from realtime.cli import watching
    from realtime.gui.selection import LOWEST_CONFIDENCE
    from realtime.outputs.terminal import watch_in_terminal
    from realtime.storage.journal import Journal
    from realtime.storage.layout import Store
    from realtime.storage.playback import recording_at
    from realtime.storage.retention import validate_reserve

    obstacle = probe.result()
    if sources and len(sources) == 1 and not model and recording_at(Path(sources[0])):
        if obstacle:
            raise PalletwatchError(f"Playing a recording needs a window, but {obstacle}.")
        from realtime.gui.application import run_window
        from realtime.gui.playback_window import PlaybackWindow

        with stop_request(duration) as should_stop:
            run_window(lambda: PlaybackWindow(Path(sources[0])), should_stop)
        return

    is_demo = not sources and not config
    site, cameras = watching.read_cameras(sources, demo.SITE if is_demo else config)
    if is_demo and model not in (None, AUTO_MODEL, *bundled_models()):
        site = site.model_copy(update={"cameras": {}})  # the demo's rules name the bundled models' classes
    choices = watching.Choices(model, engine, precision, min_confidence)
    pipeline = watching.build_pipeline(site, cameras, choices, floor=1.0 if obstacle else LOWEST_CONFIDENCE)
    if obstacle:
        log.info("Running headless: %s.", obstacle)
        if is_demo:
            duration = duration or HEADLESS_DEMO_S
            log.info("Playing the demo, a simulated warehouse, for %g seconds.", duration)
    keeps_events = config is not None and not Store(site.storage.path).is_taken()
    if keeps_events:
        validate_reserve(site.storage)
    elif config:
        log.info("A recorder is using %s and stores the events, so this window's are not kept.", site.storage.path)
    with (
        nullcontext(site.storage.path) if keeps_events else TemporaryDirectory(prefix="palletwatch-") as folder,
        closing(Journal(pipeline, site, Path(folder))) as journal,
        closing(pipeline),
    ):
        pipeline.start()
        if not obstacle:  # while the engine starts
            from realtime.gui.application import run_window
            from realtime.gui.live_window import LiveWindow
        pipeline.engine.settled.wait(ENGINE_WAIT_S)
        watching.raise_failure(pipeline, expect_pictures=False)
        with stop_request(duration) as should_stop:
            if obstacle:
                # A mistyped URL ends the command; a site's cameras are waited for.
                watch_in_terminal(
                    pipeline, lambda: should_stop() or (not config and watching.none_ever_answered(pipeline)), 1.0
                )
            else:
                storage = site.storage if config else None
                run_window(
                    lambda: LiveWindow(pipeline, journal, storage, config),
                    lambda: should_stop() or bool(pipeline.engine.failure),
                )
    watching.raise_failure(pipeline, expect_pictures=True)
