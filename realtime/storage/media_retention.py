"""Delete the oldest snapshots and clips. The events themselves are kept for ever."""

import logging
import re
import shutil
from contextlib import suppress
from pathlib import Path

from realtime.config.site import Site
from realtime.storage.retention import DAY_S, GB, reserve_bytes

log = logging.getLogger(__name__)

MEDIA_FILE = re.compile(r"\d{6}Z_[0-9a-f]{20}\.(jpg|mp4|partial)")
DISK_SHARE = 0.25
# Footage is deleted to keep the whole reserve free, so free space falls this far only once no footage is left.
LAST_RESORT_SHARE = 0.5


class MediaRetention:
    def __init__(self, folder: Path, site: Site) -> None:
        self._folder, self._site = folder, site
        self._sizes: dict[Path, tuple[int, int]] = {}
        self._warned = False

    def prune(self, now_s: float) -> None:
        settings, disk = self._site.events, shutil.disk_usage(self._folder)
        days = sorted(self._folder.glob("????-??-??"))
        allowed = DISK_SHARE * disk.total if settings.max_gb is None else settings.max_gb * GB
        shortage = LAST_RESORT_SHARE * reserve_bytes(self._site.storage, disk.total) - disk.free
        excess = max(sum(map(self._size_of, days)) - allowed, shortage)
        if excess > 0 and days and not self._warned:
            self._warned = True
            log.warning("The oldest snapshots and clips in %s are making room.", self._folder)
        for day in days:
            for file in _files_in(day):
                facts = file.stat()
                if excess <= 0 and (settings.keep_days is None or now_s - facts.st_mtime <= settings.keep_days * DAY_S):
                    return
                file.unlink()
                excess -= facts.st_size
            if day != days[-1]:
                with suppress(OSError):  # the user may keep something of their own there
                    day.rmdir()
                    del self._sizes[day]

    def _size_of(self, day: Path) -> int:
        """A day is measured again only when its folder has changed."""
        changed = day.stat().st_mtime_ns
        if self._sizes.get(day, (0, 0))[0] != changed:
            self._sizes[day] = (changed, sum(file.stat().st_size for file in _files_in(day)))
        return self._sizes[day][1]


def _files_in(day: Path) -> list[Path]:
    return sorted(file for file in day.glob("*") if MEDIA_FILE.fullmatch(file.name))
