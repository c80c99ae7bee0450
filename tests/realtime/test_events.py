import csv
import io
import json
import os
import shutil
import sqlite3
import time
from contextlib import closing
from datetime import datetime

import av
import numpy as np
import pytest
from typer.testing import CliRunner

from benchmarks.cameras import frames_missing, numbered_clip, recorded_frames, wait_until
from benchmarks.service import demo_camera
from engines.errors import PalletwatchError, SettingsError
from engines.images import read_image
from realtime.analytics.event import Event
from realtime.capture.source import file_source, parse_source
from realtime.cli.main import app
from realtime.config.site import CameraSettings, Site
from realtime.reports.times import parse_span, parse_time
from realtime.storage import database, events
from realtime.storage.journal import Journal
from realtime.storage.media_retention import MediaRetention
from tests.support.command import json_lines
from tests.support.stage import FLOOR, box, driven, stored_lines

SITE = {
    "web": {"password": "${NOT_SET}"},
    "cameras": {
        "dock": {
            "source": "rtsp://camera.example/1",
            "floor": FLOOR,
            "lines": {"door": {"from": [0.2, 0.7], "to": [0.8, 0.7], "count": ["pallet"]}},
            "near_miss": {"distance_m": 2},
        }
    },
}


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def cast(t):
    return [*driven(0.5 + 2 * t, 7), box("worker", 5, 6), box("pallet", 2, 6 - 1.2 * t)]


@pytest.fixture
def replay(tmp_path):
    def run(text, *options, site=SITE):
        (tmp_path / "site.yaml").write_text(json.dumps(site))
        (tmp_path / "in.jsonl").write_bytes(text.encode())
        invoke(
            "replay",
            tmp_path / "in.jsonl",
            "--config",
            tmp_path / "site.yaml",
            "--events",
            tmp_path / "events.jsonl",
            *options,
        )
        return json_lines(tmp_path / "events.jsonl")

    return run


def as_text(lines):
    return "".join(json.dumps(line) + "\n" for line in lines)


def test_replay_writes_one_final_line_an_incident_and_the_track_ids(replay, tmp_path):
    lines = [line | {"segment": "a.mp4"} for line in stored_lines(cast, 4)]
    near_miss, crossing = replay(as_text(lines), "--jsonl", tmp_path / "tracks.jsonl")
    assert (near_miss["type"], near_miss["camera"], near_miss["distance_m"]) == (
        "near_miss",
        "dock",
        pytest.approx(1, abs=0.3),
    )
    assert (crossing["line"], crossing["class"], crossing["direction"]) == ("door", "pallet", "in")
    assert near_miss["start"] < near_miss["end"] and crossing["start"] <= crossing["end"]
    tracked = json_lines(tmp_path / "tracks.jsonl")
    pallets = {each["track_id"] for line in tracked for each in line["detections"] if each["class"] == "pallet"}
    assert pallets - {None} == set(crossing["track_ids"])
    for line in tracked:
        for each in line["detections"]:
            each["track_id"] = None
    assert tracked == lines


def test_replay_takes_files_as_they_are_really_saved(replay):
    text = as_text(stored_lines(cast, 4))
    clean = replay(text)
    assert replay("\ufeff" + text.replace("\n", "\r\n\r\n")) == replay(text + text[:50]) == clean
    assert replay(text.replace('"dock"', '"C:\\\\clips\\\\monday.mp4"')) == clean
    assert replay(text.replace('"dock"', '"gate"'), "--camera", "dock") == clean
    mixed = sorted(stored_lines(cast, 4) + stored_lines(cast, 4, source="yard", seed=1), key=lambda line: line["time"])
    assert replay(as_text(mixed)) == clean
    assert len(replay(text + text)) == 2 * len(clean) == len({each["id"] for each in replay(text + text)})


def test_a_failed_replay_names_the_cause_and_keeps_the_old_events(replay, tmp_path):
    text = as_text(stored_lines(cast, 4))
    kept = replay(text)
    with pytest.raises(PalletwatchError, match=r"line 2: detections\.0\.xyxy: "):
        replay(text.splitlines(True)[0] + text.replace('"xyxy": [', '"xyxy": [0, '))
    with pytest.raises(SettingsError, match="no camera for 'gate'; choose one with --camera"):
        replay(text.replace('"dock"', '"gate"'))
    with pytest.raises(SettingsError, match="no class 'pallets'; try pallet"):
        replay(text, site=json.loads(json.dumps(SITE).replace('"pallet"', '"pallets"')))
    with pytest.raises(SettingsError, match="also an input"):
        replay(text, "--jsonl", tmp_path / "in.jsonl")
    assert json_lines(tmp_path / "events.jsonl") == kept


def test_roles_say_which_classes_are_people_and_vehicles(replay):
    text = as_text(stored_lines(cast, 4)).replace("worker", "person").replace("forklift", "truck")
    found = replay(text, site=SITE | {"roles": {"people": ["person"], "vehicles": ["truck"]}})
    assert [each["type"] for each in found] == ["near_miss", "line_crossing"]


def stored_in(folder):
    with database.reading(folder / database.DATABASE_NAME) as connection:
        return list(events.find(connection, events.Filter(), newest_first=False))


def detail_left(picture, original, event):
    """The share of the person's strongest edges that remains. Drawn lines cover too few of them to matter."""
    x, y = (np.array(event.details["position"]) * original.shape[1::-1]).astype(int)
    now, before = (
        np.abs(np.diff(each[y - 110 : y - 30, x - 20 : x + 20].astype(int), axis=1)).max(axis=2)
        for each in (picture, original)
    )
    edges = before >= np.percentile(before, 90)
    return np.median(now[edges] / before[edges])


@pytest.mark.parametrize(("codec", "blur"), [("libx264", False), ("libx265", False), ("libx264", True)])
def test_an_event_has_a_snapshot_and_an_h264_clip_that_starts_before_it(pipeline, numbered, tmp_path, codec, blur):
    options = ["-c:v", codec, "-preset", "ultrafast", "-x265-params", "log-level=none"]
    clip = numbered if codec == "libx264" else numbered_clip(tmp_path / "clip.mp4", options=options)
    feed, site = (
        pipeline.add(file_source(clip, "dock")),
        Site.model_validate({"events": {"blur_people": blur, "before_s": 1}}),
    )
    with closing(Journal(pipeline, site, tmp_path)) as journal, closing(pipeline):
        announced, raised_on = [], {}
        journal.listeners.append(
            lambda event: announced.append(event.id in [each.event.id for each in stored_in(tmp_path)])
        )
        pipeline.event_listeners.append(lambda feed, event, result: raised_on.setdefault(event.id, result))
        pipeline.start()
        wait_until(lambda: feed.analysed > 5 and feed.latest.frame.time > 1.5)
        zone = demo_camera()["zones"]["front"]
        pipeline.set_rules(feed, CameraSettings.model_validate({"source": "", "zones": {"front": zone}}))
        wait_until(lambda: announced and time.time() > stored_in(tmp_path)[0].event.start + 1)
    stored = stored_in(tmp_path)[0]
    assert all(announced) and stored.event.end > stored.event.start >= stored.clip_start + 1
    with av.open(tmp_path / stored.clip) as container:
        assert container.streams.video[0].codec_context.name == "h264"
        times = [frame.time for frame in container.decode(video=0)]
    assert times[0] == 0 and times[-1] > stored.event.start - stored.clip_start + 0.5
    if not blur:
        assert frames_missing([number for _, number in recorded_frames(tmp_path / stored.clip)]) == 0
    frame = raised_on[stored.event.id].frame
    with av.open(tmp_path / stored.clip) as container:
        at_s = feed.unix_time(frame) - stored.clip_start
        in_clip = min(container.decode(video=0), key=lambda each: abs(each.time - at_s)).to_ndarray(format="rgb24")
    for picture in (read_image(tmp_path / stored.snapshot), in_clip):
        assert (detail_left(picture, frame.image.rgb((640, 360)), stored.event) < 0.3) == blur


def test_an_outage_is_one_event_and_closes_the_others(rtsp, pipeline, journal):
    feed = pipeline.add(parse_source(rtsp.url()), CameraSettings.model_validate(demo_camera()))
    pipeline.start()
    wait_until(lambda: feed.latest and feed.latest.analysis and feed.latest.analysis.open)
    rtsp.close()
    (outage,) = wait_until(
        lambda: [each for each in stored_in(journal.folder) if each.event.type == "camera_offline" and each.clip]
    )
    assert [each.event.id for each in stored_in(journal.folder) if each.event.end is None] == [outage.event.id]
    assert (
        outage.snapshot
        and outage.event.camera.startswith("rtsp://127.0.0.1:")
        and "check" in outage.event.details["reason"]
    )
    rtsp.start()
    wait_until(
        lambda: (
            [each.event.end is not None for each in stored_in(journal.folder) if each.event.type == "camera_offline"]
            == [True]
        )
    )


def test_events_wait_while_the_folder_is_out_of_reach(pipeline, journal, numbered):
    feed, heard = pipeline.add(file_source(numbered)), []
    journal.listeners.append(heard.append)
    wait_until(journal.path.exists)
    with journal.transaction():
        shutil.rmtree(journal.folder)
        journal.folder.touch()
    journal.add(feed, event := Event("a", "camera_offline", "dock", 1, 2, (), {"reason": "x"}), None)
    wait_until(lambda: journal.fault)
    assert not heard
    journal.folder.unlink()
    assert wait_until(lambda: heard) == [event] == [each.event for each in stored_in(journal.folder)]


def test_a_database_is_migrated_and_a_newer_or_foreign_one_is_left_alone(tmp_path, monkeypatch):
    path, event = tmp_path / "events.db", Event("a", "camera_offline", "dock", 1, 2, (), {"reason": "x"})
    with closing(database.connect(path)) as connection, connection:
        events.save(connection, event)
        assert connection.execute("PRAGMA journal_mode").fetchone() == ("wal",)
    with monkeypatch.context() as later:
        later.setattr(database, "MIGRATIONS", [*database.MIGRATIONS, "ALTER TABLE events ADD COLUMN note TEXT;"])
        assert stored_in(tmp_path)[0].event == event
    with pytest.raises(PalletwatchError, match="format version 2, not 1; upgrade"):
        database.connect(path)
    with closing(sqlite3.connect(other := tmp_path / "other.db")) as connection:
        connection.execute("CREATE TABLE mine (a)")
    with pytest.raises(PalletwatchError, match="another program's"):
        database.connect(other)


def test_clips_outlive_footage_and_go_oldest_first_by_their_own_limits(tmp_path):
    files = [tmp_path / f"2027-01-0{day}" / f"120000Z_{'a' * 20}.mp4" for day in (1, 2, 3)]
    for age_days, file in zip((30, 20, 10), files, strict=True):
        file.parent.mkdir()
        file.write_bytes(bytes(1000))
        os.utime(file, (0, time.time() - age_days * 86_400))
    (mine := files[0].with_name("mine.mp4")).touch()
    for settings, left in (
        ({"storage": {"keep_days": 1, "max_gb": 1e-9}}, 3),
        ({"events": {"keep_days": 25}}, 2),
        ({"events": {"max_gb": 1.5e-6}}, 1),
    ):
        MediaRetention(tmp_path, Site.model_validate(settings)).prune(time.time())
        assert [file for file in files if file.exists()] == files[-left:] and mine.exists()


@pytest.fixture
def folder(tmp_path):
    nine, name = datetime(2027, 1, 4, 9).timestamp(), '=1+1 <b>"ü"\x1b'
    place = {"position": [0.5, 0.5]}
    with closing(database.connect(tmp_path / "events.db")) as connection, connection:
        for minute, kind, camera, details in [
            (0, "near_miss", "dock", {"distance_m": 1.5, **place}),
            (5, "near_miss", "dock", {"distance_m": 0.4, **place}),
            (10, "zone_entry", "@yard", {"zone": name, "class": "worker", **place}),
            (
                130,
                "line_crossing",
                "dock",
                {"line": name, "class": "pallet", "direction": "in", "loaded": True, **place},
            ),
            (2000, "camera_offline", "dock", {"reason": "it timed out"}),
        ]:
            events.save(
                connection, Event(str(minute), kind, camera, nine + 60 * minute, nine + 60 * minute + 2, (1,), details)
            )
    return tmp_path


@pytest.mark.parametrize(
    ("options", "ids"),
    [
        ([], "0 5 10 130 2000"),
        (["--camera", "dock", "--type", "near_miss", "--type", "Line-Crossing"], "0 5 130"),
        (["--since", "2027-01-04 9:05", "--until", "2027-01-04"], "5 10 130"),
        (["--limit", "2"], "130 2000"),
        (["--camera", "nowhere"], ""),
    ],
)
def test_events_are_filtered(folder, options, ids):
    assert [each["id"] for each in json.loads(invoke("events", folder, "--json", *options))] == ids.split()


def test_users_text_stays_text_in_the_table_the_csv_and_the_report(folder):
    assert "\x1b" not in (table := invoke("events", folder)) and "Near miss at 0.4 m" in table
    row = list(csv.DictReader(io.StringIO(invoke("events", folder, "--csv"))))[2]
    assert (row["camera"], row["zone"], row["duration_s"]) == ("'@yard", '\'=1+1 <b>"ü"\x1b', "2.0")
    invoke(
        "events", folder, "--since", "2027-01-04 08:00", "--until", "2027-01-04 12:00", "--report", folder / "a.html"
    )
    html = (folder / "a.html").read_text()
    assert "=1+1 &lt;b&gt;" in html and "pallet, loaded" in html and "http:" not in html and "Outages" not in html
    assert html.index("0.4 m") < html.index("1.5 m") and html.count("<circle") == 2
    assert [hour for hour in range(24) if f"<td>2027-01-04 {hour:02}:00" in html] == [8, 9, 10, 11]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("8h", "2027-01-03 23:30"),
        ("6:00", "2027-01-04 06:00"),
        ("22:00", "2027-01-03 22:00"),
        ("Yesterday", "2027-01-03"),
        ("2027-01-01T05:00Z", "2027-01-01 05:00+00:00"),
    ],
)
def test_times_are_read_as_typed(typed, meant):
    assert parse_time(typed, datetime(2027, 1, 4, 7, 30)) == datetime.fromisoformat(meant).timestamp()


@pytest.mark.parametrize("typed", ["01/02/2027", "8", "25:00", ""])
def test_an_unclear_time_is_refused(typed):
    with pytest.raises(SettingsError, match="is not a time"):
        parse_time(typed)


@pytest.mark.parametrize(
    ("since", "until", "hour", "days"),
    [(6, 14, 5, (9, 9)), (6, 14, 10, (10, 10)), (6, 14, 15, (10, 10)), (22, 6, 23, (10, 11)), (22, 6, 3, (9, 10))],
)
def test_two_clock_times_mean_the_latest_shift_even_while_it_lasts(since, until, hour, days):
    span = parse_span(f"{since}:00", f"{until}:00", datetime(2027, 3, 10, hour))
    assert span == (datetime(2027, 3, days[0], since).timestamp(), datetime(2027, 3, days[1], until).timestamp())
