"""Stored events, their snapshots and clips, and the shift report."""

import io
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query, Response
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse

from realtime.analytics.event import EventType
from realtime.reports.listing import write_csv
from realtime.reports.page import report_html
from realtime.reports.shift import summarise
from realtime.reports.times import parse_span
from realtime.storage.database import DATABASE_NAME, MEDIA_NAME, reading
from realtime.storage.events import Filter, StoredEvent, find, find_one

MAX_PAGE, MAX_CSV_ROWS = 1000, 100_000


def event_routes(folder: Path, box: str) -> APIRouter:
    router, database_path = APIRouter(), folder / DATABASE_NAME

    def stored_event(id: str) -> StoredEvent:
        with reading(database_path) as database:
            if (stored := find_one(database, id)) is None:
                raise HTTPException(404, "There is no such event.")
        return stored

    def filtered(
        since: str | None = None,
        until: str | None = None,
        camera: Annotated[list[str] | None, Query(max_length=256)] = None,
        type: Annotated[list[EventType] | None, Query(max_length=16)] = None,
        before: str | None = None,
    ) -> Filter:
        last = stored_event(before).event if before else None
        return Filter(
            *parse_span(since or None, until or None),
            camera or (),
            type or (),
            (last.start, last.id) if last else None,
        )

    def media_file(name: str | None) -> Path | None:
        """Files are found by event, never by a path from a request, and only in the events' own folder."""
        path = (folder / name).resolve() if name else None
        return path if path and path.is_relative_to((folder / MEDIA_NAME).resolve()) and path.is_file() else None

    def record(stored: StoredEvent) -> dict[str, Any]:
        links = {
            kind: f"/api/events/{stored.event.id}/{kind}" if media_file(name) else None
            for kind, name in (("snapshot", stored.snapshot), ("clip", stored.clip))
        }
        return {**stored.record(), **links, "box": box, "summary": stored.event.summary}

    def served(name: str | None, media_type: str) -> Response:
        if (path := media_file(name)) is None:
            raise HTTPException(404, "It isn't written yet, or has been deleted.")
        return FileResponse(path, media_type=media_type)

    @router.get("/api/events")
    def events(
        wanted: Annotated[Filter, Depends(filtered)], limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 100
    ) -> Response:
        """Newest first. For the next page, give the last one's id as `before`."""
        with reading(database_path) as database:
            return JSONResponse([record(each) for each in find(database, wanted, limit)])

    @router.get("/api/events.csv")
    def spreadsheet(wanted: Annotated[Filter, Depends(filtered)]) -> Response:
        """Oldest first."""
        with reading(database_path) as database:
            found = list(find(database, wanted, MAX_CSV_ROWS + 1, newest_first=False))
        if len(found) > MAX_CSV_ROWS:
            raise HTTPException(413, f"That is over {MAX_CSV_ROWS:,} events; narrow it, or use `palletwatch events`.")
        write_csv(found, text := io.StringIO())
        headers = {"Content-Disposition": 'attachment; filename="events.csv"'}
        return Response(text.getvalue().encode("utf-8-sig"), media_type="text/csv", headers=headers)

    @router.get("/api/report")
    def report(wanted: Annotated[Filter, Depends(filtered)]) -> Response:
        """The shift report, as HTML."""
        with reading(database_path) as database:
            return HTMLResponse(report_html(summarise(database, wanted), box, wanted.describe(), folder))

    @router.get("/api/events/{id}")
    def event(id: str) -> dict[str, Any]:
        return record(stored_event(id))

    @router.get("/api/events/{id}/snapshot")
    def snapshot(id: str) -> Response:
        return served(stored_event(id).snapshot, "image/jpeg")

    @router.get("/api/events/{id}/clip")
    def clip(id: str) -> Response:
        return served(stored_event(id).clip, "video/mp4")

    return router
