"""The recordings folder: its lock, each camera's folder, and the names of segments."""

import json
import re
import threading
from collections.abc import Sequence
from datetime import datetime, timezone
from pathlib import Path

import filelock

from engines.errors import PalletwatchError

FORMAT_VERSION = 1
LOCK_NAME, MARKER_NAME, ANNOTATED = ".recorder.lock", ".palletwatch", "annotated"
# The number keeps names unique and in order whatever the clock does; the time, in UTC, is for people.
SEGMENT_NAME = re.compile(r"(\d{8})_(\d{8}T\d{6}Z)\.(mp4|jsonl|partial)")
TIME_FORMAT = "%Y%m%dT%H%M%SZ"


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._lock = filelock.FileLock(root / LOCK_NAME, timeout=0, thread_local=False)
        self._claiming = threading.Lock()

    def claim(self) -> None:
        """Become the folder's only recorder; again, if it has been removed since."""
        with self._claiming:
            if self._lock.is_locked and (self.root / LOCK_NAME).exists():
                return
            self.release()
            self.root.mkdir(parents=True, exist_ok=True)
            try:
                self._lock.acquire()
            except filelock.Timeout:
                raise PalletwatchError(
                    f"Another recorder is using {self.root}; stop it, or choose another folder."
                ) from None

    def is_taken(self) -> bool:
        """Whether another recorder is using the folder."""
        if not (self.root / LOCK_NAME).exists():
            return False
        try:
            with self._lock:
                return False
        except OSError:  # a timeout, or a lock that belongs to another user
            return True

    def release(self) -> None:
        self._lock.release(force=True)

    def marked_folders(self) -> list[Path]:
        """Those that a recorder made. Any other folder here is the user's own."""
        return [
            marker.parent for depth in ("*", f"*/{ANNOTATED}") for marker in self.root.glob(f"{depth}/{MARKER_NAME}")
        ]


class SegmentNames:
    """Hands out the paths of one folder's segments."""

    def __init__(self, store: Store, folder: str, classes: Sequence[str]) -> None:
        self._store, self._folder, self._classes = store, store.root / folder, classes
        self._number: int | None = None

    def next(self, unix_s: float) -> Path:
        self._store.claim()
        if self._number is None or not (self._folder / MARKER_NAME).exists():
            self._number = self._prepare()
        self._number += 1
        return self._folder / f"{self._number:08}_{datetime.fromtimestamp(unix_s, timezone.utc):{TIME_FORMAT}}.mp4"

    def _prepare(self) -> int:
        """Mark the folder as ours, clear what a killed recorder left, and return the last number in use."""
        self._folder.mkdir(parents=True, exist_ok=True)
        known = recorded_classes(self._folder)
        if known != (classes := list(dict.fromkeys([*known, *self._classes]))):
            partial = self._folder / f"{MARKER_NAME}.partial"
            partial.write_text(json.dumps({"format_version": FORMAT_VERSION, "classes": classes}), encoding="utf-8")
            partial.replace(self._folder / MARKER_NAME)
        numbers = [self._number or 0]
        for file in self._folder.iterdir():
            if match := SEGMENT_NAME.fullmatch(file.name):
                numbers.append(int(match[1]))
                if match[3] == "partial":
                    file.unlink()
        return max(numbers)


def recorded_classes(folder: Path) -> list[str]:
    """Every class that a model recording here has had, in the order that gives them their colours."""
    try:
        return list(json.loads((folder / MARKER_NAME).read_bytes())["classes"])
    except (FileNotFoundError, ValueError):
        return []


def segments_in(folder: Path) -> list[Path]:
    return sorted(file for file in folder.glob("*.mp4") if SEGMENT_NAME.fullmatch(file.name))


def started_at(segment: Path) -> datetime | None:
    match = SEGMENT_NAME.fullmatch(segment.name)
    return datetime.strptime(match[2], TIME_FORMAT).replace(tzinfo=timezone.utc) if match else None
