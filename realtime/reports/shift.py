"""The figures of a shift report."""

import sqlite3
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from datetime import datetime

from realtime.storage.events import COLUMNS, Filter, StoredEvent

WORST = 6
HEAT_COLUMNS, HEAT_ROWS = 48, 27
# Beyond this the counts are by day.
MAX_HOURS = 72
# Every time zone's hours begin on one of these.
SLOT_S = 900


@dataclass(frozen=True, slots=True)
class Shift:
    """`periods` maps each hour's or day's label to its counts by type, in order and without gaps."""

    since: float
    until: float
    by_day: bool
    periods: dict[str, Counter[str]]
    crossings: dict[tuple[str, str, str], Counter[str]]
    worst: list[StoredEvent]
    heat: dict[str, Counter[tuple[int, int]]]
    backdrops: dict[str, list[str]]


def summarise(database: sqlite3.Connection, wanted: Filter) -> Shift:
    where, values = wanted.sql()
    slots = database.execute(
        f"SELECT CAST(start / {SLOT_S} AS INT), type, count(*), min(start), max(start) FROM events "
        f"WHERE {where} GROUP BY 1, 2",
        values,
    ).fetchall()
    now = datetime.now().timestamp()
    first, last = min((row[3] for row in slots), default=now), max((row[4] for row in slots), default=now)
    since = first if wanted.since is None else wanted.since
    until = wanted.until if wanted.until is not None else last if wanted.since is None else max(now, last)
    # Quiet hours at either end are shown, but not quiet years.
    shown = (since, min(until, max(now, last))) if until - since <= MAX_HOURS * 3600 else (first, last)
    by_day = shown[1] - shown[0] > MAX_HOURS * 3600

    def label(slot: int) -> str:
        return f"{datetime.fromtimestamp(slot * SLOT_S):{'%Y-%m-%d' if by_day else '%Y-%m-%d %H:00'}}"

    span = range(int(shown[0] // SLOT_S), int(max(shown[0], shown[1] - 1e-3) // SLOT_S) + 1, 4 if by_day else 1)
    periods = defaultdict[str, Counter[str]](Counter, {label(slot): Counter() for slot in span})
    for slot, type, count, *_ in slots:
        periods[label(slot)][type] += count

    crossings = defaultdict[tuple[str, str, str], Counter[str]](Counter)
    for camera, line, name, direction, loaded, count in database.execute(
        f"SELECT camera, {_details('line', 'class', 'direction', 'loaded')}, count(*) FROM events "
        f"WHERE type = 'line_crossing' AND {where} GROUP BY 1, 2, 3, 4, 5",
        values,
    ):
        crossings[camera, line, name + {None: "", 0: ", empty", 1: ", loaded"}[loaded]][direction] += count

    worst = database.execute(
        f"SELECT {COLUMNS} FROM events WHERE type = 'near_miss' AND {where} ORDER BY {_details('distance_m')} LIMIT ?",
        [*values, WORST],
    )
    heat = defaultdict[str, Counter[tuple[int, int]]](Counter)
    for camera, column, row, count in database.execute(
        f"SELECT camera, CAST({_details('position[0]')} * {HEAT_COLUMNS} AS INT), "
        f"CAST({_details('position[1]')} * {HEAT_ROWS} AS INT), count(*) FROM events "
        f"WHERE type NOT IN ('line_crossing', 'camera_offline') AND {where} GROUP BY 1, 2, 3",
        values,
    ):
        heat[camera][min(column, HEAT_COLUMNS - 1), min(row, HEAT_ROWS - 1)] += count
    backdrops = {camera: _latest_snapshots(database, replace(wanted, cameras=[camera])) for camera in heat}
    return Shift(since, until, by_day, periods, crossings, list(map(StoredEvent.from_row, worst)), heat, backdrops)


def _details(*keys: str) -> str:
    return ", ".join(f"json_extract(details, '$.{key}')" for key in keys)


def _latest_snapshots(database: sqlite3.Connection, wanted: Filter) -> list[str]:
    where, values = wanted.sql()
    query = f"SELECT snapshot FROM events WHERE {where} AND snapshot IS NOT NULL ORDER BY start DESC LIMIT 5"
    return [snapshot for (snapshot,) in database.execute(query, values)]
