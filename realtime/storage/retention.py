"""Delete the oldest segments by age, by total size and by free space. Nothing else is ever touched."""

import contextlib
import heapq
import os
import shutil
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from engines.errors import SettingsError
from realtime.config.site import StorageSettings
from realtime.storage.layout import SEGMENT_NAME, Store

GB, DAY_S = 1e9, 86_400
# Kept free unless the settings say otherwise: the smaller of these.
RESERVE_GB, RESERVE_SHARE = 2, 0.05
MAX_RESERVE_FRACTION = 0.5


@dataclass(slots=True)
class Stored:
    """A segment's video with its detections."""

    paths: list[str] = field(default_factory=list)
    size: int = 0
    modified_s: float = 0.0


def reserve_bytes(settings: StorageSettings, disk_bytes: int) -> float:
    default = min(RESERVE_GB * GB, RESERVE_SHARE * disk_bytes)
    return default if settings.min_free_gb is None else settings.min_free_gb * GB


def validate_reserve(settings: StorageSettings) -> None:
    """Pruning towards a reserve that the disk can hardly hold would delete all the footage."""
    path = settings.path.absolute()
    disk_bytes = shutil.disk_usage(next(filter(Path.exists, (path, *path.parents)))).total
    if reserve_bytes(settings, disk_bytes) > MAX_RESERVE_FRACTION * disk_bytes:
        raise SettingsError(
            f"storage.min_free_gb must be at most half of the {disk_bytes / GB:.3g} GB disk of {settings.path}, "
            f"got {settings.min_free_gb:g}. Lower it, or check that the right disk is mounted."
        )


def prune(store: Store, settings: StorageSettings, now_s: float) -> Counter[str]:
    """Returns how many segments each setting cost. A folder's newest always stays: it may be being written."""
    folders = [_stored_in(folder) for folder in store.marked_folders()]
    total = sum(each.size for stored in folders for each in stored)
    disk = shutil.disk_usage(store.root)
    reserve, free, deleted = reserve_bytes(settings, disk.total), disk.free, Counter[str]()
    # Within a folder the numbers give the order, since the clock may have been changed.
    for oldest in heapq.merge(*(stored[:-1] for stored in folders), key=lambda each: each.modified_s):
        if settings.keep_days is not None and now_s - oldest.modified_s > settings.keep_days * DAY_S:
            reason = "keep_days"
        elif settings.max_gb is not None and total > settings.max_gb * GB:
            reason = "max_gb"
        elif free < reserve:
            reason = "min_free_gb"
        else:
            continue
        # One that a player holds open on Windows gets its turn next time.
        with contextlib.suppress(OSError):
            for path in oldest.paths:
                Path(path).unlink(missing_ok=True)
            total, free = total - oldest.size, free + oldest.size
            deleted[reason] += 1
    return deleted


def _stored_in(folder: Path) -> list[Stored]:
    found: dict[tuple[str, str], Stored] = {}
    with os.scandir(folder) as entries:
        for entry in entries:
            if (
                (match := SEGMENT_NAME.fullmatch(entry.name))
                and match[3] != "partial"
                and entry.is_file(follow_symlinks=False)
            ):
                with contextlib.suppress(FileNotFoundError):
                    facts = entry.stat()
                    stored = found.setdefault((match[1], match[2]), Stored())
                    stored.paths.append(entry.path)
                    stored.size, stored.modified_s = stored.size + facts.st_size, max(stored.modified_s, facts.st_mtime)
    return [found[key] for key in sorted(found)]
