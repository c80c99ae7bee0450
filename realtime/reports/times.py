"""Times as people type and read them, in the computer's time zone."""

import re
from datetime import datetime, time, timedelta

from engines.errors import SettingsError

CLOCK = r"\d\d?:\d\d(:\d\d)?"
UNITS_S = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}


def parse_time(text: str, now: datetime | None = None, end_of_day: bool = False) -> float:
    """Unix time. A clock time alone is its latest occurrence. With `end_of_day`, a date alone includes that day."""
    now, text = now or datetime.now(), text.strip()
    try:
        if ago := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?(s|min|m|h|d|w)(?: ago)?", text.lower()):
            return max(0, now.timestamp() - float(ago[1]) * UNITS_S[ago[2]])
        if re.fullmatch(r"\d{9,11}(\.\d+)?|0", text):
            return float(text)
        if re.fullmatch(CLOCK, text):
            moment = datetime.combine(now, time(*map(int, text.split(":"))))  # type: ignore[arg-type]
            return (moment - timedelta(days=moment > now)).timestamp()
        if text.lower() in ("today", "yesterday"):
            text = str(now.date() - timedelta(days=text.lower() == "yesterday"))
        moment = datetime.fromisoformat(re.sub(r"Z$", "+00:00", re.sub(r"[ T](\d):", r" 0\1:", text)))
        return (moment + timedelta(days=end_of_day and len(text) <= 10)).timestamp()
    except (ValueError, OverflowError):
        raise SettingsError(
            f"{text!r} is not a time; write 2027-01-31, '2027-01-31 06:00', 06:00, 8h or today."
        ) from None


def parse_span(since: str | None, until: str | None, now: datetime | None = None) -> tuple[float | None, float | None]:
    """From 06:00 until 14:00 is the latest such shift, also while it is still going on."""
    now = now or datetime.now()
    start = None if since is None else parse_time(since, now)
    end = None if until is None else parse_time(until, now, end_of_day=True)
    if start is not None and end is not None and end < start:
        if not re.fullmatch(CLOCK, str(until).strip()):
            raise SettingsError(f"{since!r} is later than {until!r}; give the earlier time first.")
        end = parse_time(str(until), datetime.fromtimestamp(start) + timedelta(days=1))
    return start, end


def local_time(unix_s: float) -> str:
    return f"{datetime.fromtimestamp(unix_s):%Y-%m-%d %H:%M:%S}"


def iso_time(unix_s: float) -> str:
    return datetime.fromtimestamp(unix_s).astimezone().isoformat(" ", "milliseconds")


def duration(start: float, end: float | None) -> str:
    if end is None:
        return "ongoing"
    return f"{end - start:.1f} s" if end - start < 60 else str(timedelta(seconds=round(end - start)))
