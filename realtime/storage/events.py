"""Events in the database: saving them, and finding them again."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from realtime.analytics.event import Event

COLUMNS = 'id, type, camera, start, "end", track_ids, details, snapshot, clip, clip_start'


@dataclass(frozen=True, slots=True)
class StoredEvent:
    """`snapshot` and `clip` are paths below the storage folder. Retention may have deleted the files since."""

    event: Event
    snapshot: str | None = None
    clip: str | None = None
    clip_start: float | None = None

    @classmethod
    def from_row(cls, row: Sequence[Any]) -> "StoredEvent":
        id, type, camera, start, end, track_ids, details, *media = row
        return cls(Event(id, type, camera, start, end, tuple(json.loads(track_ids)), json.loads(details)), *media)

    def record(self) -> dict[str, Any]:
        return {**self.event.record(), "snapshot": self.snapshot, "clip": self.clip, "clip_start": self.clip_start}


@dataclass(frozen=True, slots=True)
class Filter:
    """Events that start from `since` and before `until`. No cameras, or no types, means all."""

    since: float | None = None
    until: float | None = None
    cameras: Sequence[str] = ()
    types: Sequence[str] = ()
    # The (start, id) that the previous page ended on.
    before: tuple[float, str] | None = None

    def describe(self) -> str:
        return ", ".join([*self.cameras, *self.types])

    def sql(self) -> tuple[str, list[Any]]:
        terms: list[tuple[str, Sequence[Any]]] = [
            ("start >= ?", () if self.since is None else [self.since]),
            ("start < ?", () if self.until is None else [self.until]),
            (f"camera IN ({', '.join('?' * len(self.cameras))})", self.cameras),
            (f"type IN ({', '.join('?' * len(self.types))})", self.types),
            ("(start, id) < (?, ?)", self.before or ()),
        ]
        where = " AND ".join(term for term, values in terms if values)
        return where or "1", [value for _, values in terms for value in values]


def save(database: sqlite3.Connection, event: Event, snapshot: str | None = None) -> None:
    """A new event, or an update to one. The caller commits."""
    database.execute(
        f"INSERT INTO events ({COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL) ON CONFLICT (id) DO UPDATE "
        'SET "end" = excluded."end", track_ids = excluded.track_ids, details = excluded.details',
        (
            *(event.id, event.type, event.camera, event.start, event.end),
            *(json.dumps(event.track_ids), json.dumps(event.details), snapshot),
        ),
    )


def attach_clip(database: sqlite3.Connection, ids: Sequence[str], clip: str, start: float) -> None:
    database.executemany(
        "UPDATE events SET clip = ?, clip_start = ? WHERE id = ?", [(clip, round(start, 3), id) for id in ids]
    )


def interrupted(database: sqlite3.Connection) -> list[Event]:
    """What a killed process left open, closed. Nobody knows when those ended."""
    rows = database.execute(f'SELECT {COLUMNS} FROM events WHERE "end" IS NULL')
    events = (StoredEvent.from_row(row).event for row in rows)
    return [replace(event, end=event.start, details={**event.details, "interrupted": True}) for event in events]


def find(
    database: sqlite3.Connection, wanted: Filter, limit: int | None = None, newest_first: bool = True
) -> Iterator[StoredEvent]:
    where, values = wanted.sql()
    order = "start DESC, id DESC" if newest_first else "start, id"
    query = f"SELECT {COLUMNS} FROM events WHERE {where} ORDER BY {order} LIMIT ?"
    return map(StoredEvent.from_row, database.execute(query, [*values, -1 if limit is None else limit]))


def find_one(database: sqlite3.Connection, id: str) -> StoredEvent | None:
    row = database.execute(f"SELECT {COLUMNS} FROM events WHERE id = ?", [id]).fetchone()
    return row and StoredEvent.from_row(row)


def cameras_in(database: sqlite3.Connection) -> list[str]:
    return sorted(camera for (camera,) in database.execute("SELECT DISTINCT camera FROM events"))
