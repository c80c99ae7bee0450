"""`serve`: the recorder as an unattended service."""

import logging
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

import typer

from engines.errors import PalletwatchError
from engines.stopping import stop_request
from realtime.cli import options

log = logging.getLogger(__name__)

FIGURES_EVERY_S = 600.0


def serve(
    config: Annotated[Path, typer.Option(help="The site file.")],
    min_confidence: options.MinConfidence = None,
    model: options.SiteModel = None,
    engine: options.SiteEngine = None,
    precision: options.SitePrecision = None,
) -> None:
    """Record cameras and run their rules, with a web page, an API, MQTT, webhooks and metrics, until stopped."""
    with stop_request() as told_to_stop, ExitStack() as stack:
        from realtime.cli import watching
        from realtime.config.service import is_loopback
        from realtime.outputs.terminal import watch_in_terminal
        from realtime.service.courier import Courier, Destination, close_all
        from realtime.service.mqtt import Mqtt
        from realtime.service.state import health_fault
        from realtime.service.watchdog import Watchdog
        from realtime.service.webhook import Webhook
        from realtime.storage.journal import Journal
        from realtime.storage.recording import Recording
        from realtime.web.app import web_app
        from realtime.web.server import WebServer

        site, cameras = watching.read_cameras(None, config)
        pipeline = watching.build_pipeline(site, cameras, watching.Choices(model, engine, precision, min_confidence))
        destinations: list[Destination] = [Webhook(name, settings) for name, settings in site.webhooks.items()]
        destinations += [Mqtt(site.mqtt, site.name, pipeline)] if site.mqtt else []
        server = stack.enter_context(closing(WebServer(site.web)))
        stack.enter_context(closing(Recording(pipeline, site.storage)))
        journal = Journal(pipeline, site, site.storage.path, [each.name for each in destinations])
        couriers = [Courier(journal, each) for each in destinations]
        # In reverse: the pipeline closes its open events, the journal stores those, and the couriers send them.
        stack.callback(journal.disconnect)
        stack.callback(close_all, couriers)
        stack.callback(journal.close)
        stack.callback(pipeline.close)
        pipeline.start()
        server.start(web_app(site, pipeline, journal, couriers))
        log.info("Serving %s, and recording to %s.", server.url, site.storage.path)
        if not is_loopback(site.web.host) and not site.web.tls_certificate:
            log.warning("The password and the pictures cross the network unencrypted; set web.tls_certificate.")
        watchdog = stack.enter_context(closing(Watchdog()))

        def should_stop() -> bool:
            if not server.is_running:
                raise PalletwatchError("The web server has stopped; start the service again.")
            watchdog.report(health_fault(pipeline, journal))
            return told_to_stop()

        watch_in_terminal(pipeline, should_stop, FIGURES_EVERY_S)
    watching.raise_failure(pipeline, expect_pictures=False)
