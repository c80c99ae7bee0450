"""`events`: stored events as a table, JSON, CSV or a shift report."""

import io
import logging
import sys
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from engines.errors import SettingsError
from realtime.cli import options

log = logging.getLogger(__name__)

TABLE_ROWS = 100


class Format(str, Enum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


def events(
    folder: Annotated[
        Path | None, typer.Argument(help="A recordings folder.", show_default="the site file's, or ./recordings")
    ] = None,
    config: options.Config = None,
    since: Annotated[str | None, typer.Option(help="2027-01-31, '2027-01-31 06:00', 06:00, 8h or today.")] = None,
    until: Annotated[str | None, typer.Option(help="Likewise. A date alone includes that day.")] = None,
    camera: Annotated[list[str] | None, typer.Option(help="Only this camera; can be repeated.")] = None,
    type: Annotated[list[str] | None, typer.Option(help="Only this type, such as near_miss; can be repeated.")] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, max=10**12, help="Only the newest.", show_default=f"{TABLE_ROWS} in a table")
    ] = None,
    format: Annotated[Format, typer.Option(case_sensitive=False)] = Format.TABLE,
    as_json: Annotated[bool, typer.Option("--json", help="Short for --format json.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Short for --format csv.")] = False,
    report: Annotated[Path | None, typer.Option(help="Write a shift report to this .html file instead.")] = None,
) -> None:
    """List stored events, or make a shift report of them."""
    from realtime.analytics.event import EVENT_TYPES
    from realtime.reports import listing
    from realtime.reports.times import parse_span
    from realtime.storage.database import DATABASE_NAME, reading
    from realtime.storage.events import Filter, cameras_in, find

    box, configured = "", list[str]()
    if config:
        from realtime.config.site import read_site

        site = read_site(config, offline=True)
        folder, box, configured = folder or site.storage.path, site.name, list(site.cameras)
    folder = folder or Path("recordings")
    path = folder if folder.is_file() else folder / DATABASE_NAME
    if not path.is_file():
        raise SettingsError(f"{path} does not exist; give the folder that `record` or `serve` writes to, or --config.")
    wanted = Filter(
        *parse_span(since, until),
        camera or (),
        [each.strip().lower().replace("-", "_") for typed in type or () for each in typed.split(",")],
    )
    if unknown := sorted(set(wanted.types) - set(EVENT_TYPES)):
        raise SettingsError(f"{unknown[0]!r} is not a type of event; they are {', '.join(EVENT_TYPES)}.")
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise SettingsError(f"--report {report} is not an HTML file; give a name such as shift.html.")

    with reading(path) as database:
        for name in set(wanted.cameras) - set(configured):
            if not any(find(database, Filter(cameras=[name]), 1)):
                log.warning("There are no events from %r, only from: %s.", name, ", ".join(cameras_in(database)))
        if report:
            from realtime.reports.page import report_html
            from realtime.reports.shift import summarise

            report.write_text(
                report_html(summarise(database, wanted), box, wanted.describe(), path.parent), encoding="utf-8"
            )
            log.info("The report is in %s.", report)
            return
        format = Format.JSON if as_json else Format.CSV if as_csv else format
        shown = limit or (TABLE_ROWS if format == Format.TABLE else None)
        newest = list(find(database, wanted, shown + 1)) if shown else []
        if format == Format.CSV and isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        write = {Format.TABLE: listing.write_table, Format.JSON: listing.write_json, Format.CSV: listing.write_csv}
        write[format](newest[:shown][::-1] if shown else find(database, wanted, newest_first=False), sys.stdout)
        if not limit and len(newest) > TABLE_ROWS:
            log.info("These are the newest %d; --limit shows more.", TABLE_ROWS)
