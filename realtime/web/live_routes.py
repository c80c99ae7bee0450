"""The box's state and its cameras."""

from collections.abc import AsyncIterator, Sequence
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.responses import JSONResponse, StreamingResponse

from realtime.analytics.event import EVENT_TYPES
from realtime.config.site import Site
from realtime.outputs.overlay import class_colour
from realtime.pipeline.feed import Feed
from realtime.pipeline.live import Pipeline
from realtime.service.courier import Courier
from realtime.service.state import camera_details, health_fault
from realtime.storage.journal import Journal
from realtime.web.pictures import Pictures

PICTURE_WAIT_S = 5.0

Size = Literal["small", "large"]
Names = Annotated[list[str] | None, Query(max_length=256)]


def live_routes(
    site: Site, pipeline: Pipeline, journal: Journal, couriers: Sequence[Courier], pictures: Pictures
) -> APIRouter:
    router = APIRouter()

    def feed_named(name: str) -> Feed:
        if (feed := next((each for each in pipeline.feeds if each.name == name), None)) is None:
            raise HTTPException(404, "There is no such camera; see /api/cameras.")
        return feed

    @router.api_route("/healthz", methods=["GET", "HEAD"], include_in_schema=False)
    async def healthz() -> Response:
        fault = health_fault(pipeline, journal)
        return JSONResponse({"status": "stuck", "detail": fault} if fault else {"status": "ok"}, 503 if fault else 200)

    @router.get("/api/status")
    async def status() -> dict[str, Any]:
        """The box, its engine, and whatever is wrong beyond the cameras."""
        faults = {
            "The pipeline is stuck": health_fault(pipeline, journal),
            "Events are not being stored": journal.fault,
            "The GPU is not in use": pipeline.engine.gpu_error,
        }
        faults |= {f"Events wait for {each.destination.name}": each.fault for each in couriers}
        colours = {
            name: "#{:02x}{:02x}{:02x}".format(*class_colour(index))
            for index, name in enumerate(pipeline.engine.spec.classes)
        }
        return {
            "box": site.name,
            "engine": pipeline.engine_status,
            "classes": colours,
            "event_types": EVENT_TYPES,
            "event_changes": journal.changes,
            "has_password": site.web.password is not None,
            "faults": [f"{what}: {why}" for what, why in faults.items() if why],
        }

    @router.get("/api/cameras")
    async def cameras() -> Response:
        """Each camera's state, counts and open alerts."""
        return JSONResponse([camera_details(feed) for feed in pipeline.feeds])

    @router.get("/api/pictures")
    async def spell(small: Names = None, large: Names = None) -> Response:
        """For the page: a moment's pictures of these cameras, the small ones numbered first."""
        by_size = {"small": small or (), "large": large or ()}
        wanted = [(feed_named(name), size) for size, names in by_size.items() for name in names]
        return StreamingResponse(pictures.spell(wanted), media_type="application/octet-stream")

    @router.get("/api/cameras/{name}/picture")
    async def picture(name: str, size: Size = "large", after: int | None = None) -> Response:
        """The latest frame with its boxes, as a JPEG. With `after`, an earlier answer's X-Frame, waits for the next."""
        if (found := await pictures.next(feed_named(name), size, after, PICTURE_WAIT_S)) is None:
            raise HTTPException(503, "The camera has no new picture; see its state in /api/cameras.")
        return Response(found[1], media_type="image/jpeg", headers={"X-Frame": str(found[0])})

    @router.get("/api/cameras/{name}/stream")
    async def stream(name: str, size: Size = "large") -> Response:
        """The same pictures as Motion JPEG. It ends when the camera goes offline."""
        feed = feed_named(name)

        async def parts() -> AsyncIterator[bytes]:
            found = None
            while found := await pictures.next(feed, size, found and found[0], PICTURE_WAIT_S):
                yield b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (
                    len(found[1]),
                    found[1],
                )

        return StreamingResponse(parts(), media_type="multipart/x-mixed-replace; boundary=frame")

    return router
