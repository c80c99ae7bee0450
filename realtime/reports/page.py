"""A shift report as one HTML file that needs no other."""

import base64
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from pathlib import Path

from realtime.analytics.event import EVENT_TYPES, EventType
from realtime.reports.shift import HEAT_COLUMNS, HEAT_ROWS, Shift
from realtime.reports.times import local_time

TITLES = dict(
    zip(
        EVENT_TYPES,
        ("Near misses", "Speeding", "Zone entries", "Blocked zones", "Crowded zones", "Crossings", "Outages"),
        strict=True,
    )
)
STYLE = Path(__file__).with_name("report.css")


def report_html(shift: Shift, box: str, scope: str, folder: Path) -> str:
    """`folder` is where the snapshots' paths start. `scope` words the filter."""
    period = f"{local_time(shift.since)[:-3]} to {local_time(shift.until)[:-3]}"
    totals = sum(shift.periods.values(), Counter[str]())
    types = [each for each in EVENT_TYPES if totals[each]]
    tiles = "".join(f"<div><b>{totals[each]:,}</b>{TITLES[each]}</div>" for each in types)
    sections = {
        "Counts per day" if shift.by_day else "Counts per hour": _counts(shift, types) if types else "",
        "Line counts": _crossings(shift),
        "The worst near misses": "".join(_near_misses(shift, folder)),
        "Where alerts happened": "".join(_heat_maps(shift, folder)),
    }
    body = "".join(f"<h2>{title}</h2><section>{html}</section>" for title, html in sections.items() if html)
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Shift report, {period}</title><style>{STYLE.read_text(encoding="utf-8")}</style>
<h1>Shift report</h1><p>{escape(" · ".join(filter(None, (box, period, scope))))}</p>
<div class="totals">{tiles or "No events."}</div>{body}
<footer>Made by Palletwatch, a monitoring aid and not a certified safety device. Times are local.</footer></html>
"""


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The rows' cells are HTML already."""
    lines = "".join(f"<tr>{''.join(f'<td>{cell}' for cell in row)}" for row in rows)
    return f"<table><thead><tr>{''.join(f'<th>{each}' for each in headings)}<tbody>{lines}</table>"


def _counts(shift: Shift, types: Sequence[EventType]) -> str:
    most = {each: max(counts[each] for counts in shift.periods.values()) for each in types}

    def bar(type: EventType, count: int) -> str:
        return f'<span class="bar {type}" style="width:{60 * count / most[type]:.0f}%"></span>{count or "·"}'

    return _table(
        ["Day" if shift.by_day else "Hour", *(TITLES[each] for each in types)],
        ([label, *(bar(each, counts[each]) for each in types)] for label, counts in sorted(shift.periods.items())),
    )


def _crossings(shift: Shift) -> str:
    rows = [[*map(escape, key), f"{n['in']:,}", f"{n['out']:,}"] for key, n in sorted(shift.crossings.items())]
    return _table(["Camera", "Line", "What", "In", "Out"], rows) if rows else ""


def _near_misses(shift: Shift, folder: Path) -> Iterator[str]:
    for stored in shift.worst:
        event = stored.event
        contact = event.details.get("time_to_contact_s")
        facts = [event.camera, local_time(event.start), *([f"{contact:.1f} s to contact"] if contact else [])]
        yield (
            f"<figure>{_picture(folder, [stored.snapshot or ''])}<figcaption>"
            f"<b>{event.details['distance_m']:.1f} m</b> {escape(' · '.join(facts))}</figcaption></figure>"
        )


def _heat_maps(shift: Shift, folder: Path) -> Iterator[str]:
    for camera, cells in sorted(shift.heat.items()):
        most = max(cells.values())
        spots = "".join(
            f'<circle cx="{x + 0.5}" cy="{y + 0.5}" r="1.1" fill="hsl({55 - 55 * count / most:.0f} 100% 50%)" '
            f'opacity="{0.5 + 0.45 * count / most:.2f}"><title>{count}</title></circle>'
            for (x, y), count in reversed(cells.most_common())
        )
        yield (
            f'<figure><div class="heat">{_picture(folder, shift.backdrops[camera])}'
            f'<svg viewBox="0 0 {HEAT_COLUMNS} {HEAT_ROWS}" preserveAspectRatio="none">{spots}</svg></div>'
            f"<figcaption><b>{escape(camera)}</b> {cells.total():,} in all; red is {most:,} in one spot"
            "</figcaption></figure>"
        )


def _picture(folder: Path, snapshots: Sequence[str]) -> str:
    for path in (folder / each for each in snapshots):
        if path.is_file():
            return f'<img alt="Snapshot" src="data:image/jpeg;base64,{base64.b64encode(path.read_bytes()).decode()}">'
    return '<div class="missing">No snapshot</div>'
