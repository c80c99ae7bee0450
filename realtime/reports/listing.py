"""Events as a table, JSON or CSV."""

import csv
import json
from collections.abc import Iterable
from typing import TextIO

from engines.spreadsheet import as_text
from realtime.reports.times import duration, iso_time, local_time
from realtime.storage.events import StoredEvent

CSV_COLUMNS = (
    *("id", "type", "camera", "start", "end", "duration_s", "track_ids", "zone", "line", "class", "direction"),
    *("loaded", "distance_m", "time_to_contact_s", "speed_mps", "count", "reason", "interrupted", "snapshot", "clip"),
)


def write_table(found: Iterable[StoredEvent], file: TextIO) -> None:
    rows = [("Start", "Lasted", "Camera", "Type", "What")] + [
        (local_time(event.start), duration(event.start, event.end), event.camera, event.type, event.summary)
        for event in (each.event for each in found)
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        print("".join(letter if letter.isprintable() else " " for letter in line), file=file)


def write_json(found: Iterable[StoredEvent], file: TextIO) -> None:
    file.write("[")
    file.writelines(f"{',' * bool(index)}\n{json.dumps(each.record())}" for index, each in enumerate(found))
    file.write("\n]\n")


def write_csv(found: Iterable[StoredEvent], file: TextIO) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(CSV_COLUMNS)
    for stored in found:
        event = stored.event
        record = stored.record() | {"start": iso_time(event.start), "track_ids": " ".join(map(str, event.track_ids))}
        if event.end is not None:
            record |= {"end": iso_time(event.end), "duration_s": round(event.end - event.start, 3)}
        writer.writerow([as_text(cell) if isinstance(cell, str) else cell for cell in map(record.get, CSV_COLUMNS)])
