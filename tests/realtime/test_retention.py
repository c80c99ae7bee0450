import os
from types import SimpleNamespace

import pytest

from realtime.config.site import StorageSettings
from realtime.storage.layout import SegmentNames, Store, segments_in
from realtime.storage.retention import DAY_S, prune

NOW_S = 2e9
FOREIGN = (
    "a/notes.txt",
    "a/incident.mp4",
    "a/00000001_20200101T000000Z copy.mp4",
    "kept/00000001_20200101T000000Z.mp4",
    "kept/00000002_20200101T000000Z.mp4",
)


@pytest.fixture
def store(tmp_path, monkeypatch):
    """Two cameras with segments of 1,000 bytes from 9, 7, 5, 3 and from 8, 6, 4, 2 days ago, and 5,000 bytes free."""
    store = Store(tmp_path)
    for camera, oldest in (("a", 9), ("b", 8)):
        names = SegmentNames(store, camera, ["pallet"])
        for days in range(oldest, 1, -2):
            segment = names.next(NOW_S - days * DAY_S)
            for file in (segment, segment.with_suffix(".jsonl")):
                file.write_bytes(bytes(500))
                os.utime(file, (NOW_S - days * DAY_S,) * 2)
    for name in FOREIGN:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(bytes(9000))
        os.utime(tmp_path / name, (0, 0))
    monkeypatch.setattr("shutil.disk_usage", lambda path: SimpleNamespace(total=50_000, free=5000))
    return store


@pytest.mark.parametrize(
    ("settings", "days_left"),
    [
        ({}, [2, 3, 4, 5, 6, 7, 8, 9]),
        ({"keep_days": 6.5}, [2, 3, 4, 5, 6]),
        ({"max_gb": 3.5e-6}, [2, 3, 4]),
        ({"min_free_gb": 6.5e-6}, [2, 3, 4, 5, 6, 7]),
        ({"keep_days": 0.1, "min_free_gb": 1000}, [2, 3]),
    ],
)
def test_the_oldest_go_first_and_never_a_cameras_newest_or_anyone_elses_file(store, settings, days_left):
    prune(store, StorageSettings(**settings), NOW_S)
    left = [segment for camera in "ab" for segment in segments_in(store.root / camera)]
    assert sorted(round((NOW_S - each.stat().st_mtime) / DAY_S) for each in left) == days_left
    assert len(list(store.root.glob("*/*.jsonl"))) == len(left)
    assert all((store.root / name).exists() for name in FOREIGN)
