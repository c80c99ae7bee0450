"""All routes, behind the guard."""

import mimetypes
from collections.abc import Sequence
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from engines.errors import PalletwatchError, SettingsError
from realtime.config.site import Site
from realtime.pipeline.live import Pipeline
from realtime.service.courier import Courier
from realtime.service.metrics import Metrics
from realtime.storage.journal import Journal
from realtime.web.event_routes import event_routes
from realtime.web.guard import Guard
from realtime.web.live_routes import live_routes
from realtime.web.pictures import Pictures

STATIC = Path(__file__).with_name("static")
MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".html": "text/html"}


def web_app(site: Site, pipeline: Pipeline, journal: Journal, couriers: Sequence[Courier]) -> FastAPI:
    # The Windows registry can map .js to text/plain, which browsers refuse to run.
    for suffix, media_type in MEDIA_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    # FastAPI's own documentation pages load scripts from the internet.
    app = FastAPI(title="Palletwatch", openapi_url="/api/openapi.json", docs_url=None, redoc_url=None)
    app.add_middleware(Guard, settings=site.web)
    pictures = Pictures()
    figures = Metrics(site.name, pipeline, journal, couriers, pictures.encoding)
    app.include_router(live_routes(site, pipeline, journal, couriers, pictures))
    app.include_router(event_routes(journal.folder, site.name))
    app.mount("/static", StaticFiles(directory=STATIC))

    @app.get("/", include_in_schema=False)
    def page() -> Response:
        return FileResponse(STATIC / "index.html")

    @app.get("/metrics")
    def metrics() -> Response:
        """For Prometheus."""
        return Response(generate_latest(figures.registry), media_type=CONTENT_TYPE_LATEST)

    @app.exception_handler(PalletwatchError)
    def explain(request: Request, error: PalletwatchError) -> Response:
        return JSONResponse({"detail": str(error)}, 422 if isinstance(error, SettingsError) else 503)

    return app
