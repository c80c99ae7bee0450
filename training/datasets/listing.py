"""What a label file says of one picture, before that is held against the picture itself."""

import math
from dataclasses import dataclass, field
from pathlib import Path

from training.datasets.labels import Box, Format, Problem

MAX_LABEL_BYTES = 10_000_000
# A line of the file, or for COCO, whose files are often a single line, the entry's id.
Place = int | str | None


@dataclass(slots=True)
class Listing:
    """YOLO's boxes run from 0 to 1. Other formats' are in pixels of `size`, if the file states one."""

    file: Path
    format: Format
    picture: str = ""
    size: tuple[int, int] | None = None
    size_place: Place = None
    origin: str = ""
    boxes: list[tuple[Box, Place]] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def warn(self, kind: str, place: Place, message: str) -> None:
        self.problems.append(Problem("warning", kind, str(self.file), *_located(place, message)))

    def fail(self, kind: str, place: Place, message: str) -> None:
        self.problems.append(Problem("error", kind, str(self.file), *_located(place, message)))


def _located(place: Place, message: str) -> tuple[int | None, str]:
    return (None, f"{place}: {message}") if isinstance(place, str) else (place, message)


def read_limited(file: Path, max_bytes: int = MAX_LABEL_BYTES) -> bytes:
    if file.stat().st_size > max_bytes:
        raise ValueError(f"it is larger than {max_bytes // 10**6:,} MB")
    return file.read_bytes()


def read_lines(file: Path) -> list[str]:
    try:
        return read_limited(file).decode("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise ValueError("it is not saved as UTF-8") from None


def number(value: str | float) -> float:
    try:
        if math.isfinite(parsed := float(value)):
            return parsed
    except (ValueError, TypeError, OverflowError):
        pass
    raise ValueError(f"{str(value)[:40]!r} is not a number such as 12.5")


def stated_size(width: str | float | None, height: str | float | None) -> tuple[int, int] | None:
    """None where a tool left the size out, or wrote 0."""
    size = round(number(width or 0)), round(number(height or 0))
    return size if min(size) > 0 else None


def flag(value: object) -> bool:
    text = str(value or 0).strip().lower()
    if text not in ("0", "0.0", "false", "no", "unspecified", "1", "1.0", "true", "yes"):
        raise ValueError(f"{text[:40]!r} is neither 0 nor 1")
    return text in ("1", "1.0", "true", "yes")
