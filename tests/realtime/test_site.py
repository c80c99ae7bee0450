from urllib.parse import unquote, urlsplit

import pytest

from engines.errors import SettingsError
from realtime.config.site import read_site, read_sources
from tests.support.command import ROOT

DOCK = "cameras:\n  dock:\n    source: rtsp://cam.example/1\n    username: admin\n"
MERGE_BOMB = "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}, *a{n}]}}\n" for n in range(30))


def read(tmp_path, text):
    (tmp_path / "site.yaml").write_text(text, encoding="utf-8")
    site = read_site(tmp_path / "site.yaml")
    return site, read_sources(tmp_path / "site.yaml", site)


@pytest.mark.parametrize("file", sorted(ROOT.glob("configs/site-*.yaml")), ids=lambda file: file.name)
def test_each_example_loads(file, monkeypatch):
    for name in ("DOCK", "CAMERA", "GATE", "WEB", "MQTT"):
        monkeypatch.setenv(f"{name}_PASSWORD", "hunter2")
    site = read_site(file)
    cameras = read_sources(file, site)
    assert "hunter2" in cameras[0].address and "hunter2" not in repr((site, cameras))


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("007", "007"),
        ("1e3", "1e3"),
        ("no", "no"),
        ("2020-01-01", "2020-01-01"),
        ("a%40b", "a%40b"),
        ("'#: x'", "#: x"),
        ("${SECRET}", "${HOME} ü"),
        ("$${SECRET}", "${SECRET}"),
        ("pa$$word", "pa$$word"),
    ],
)
def test_a_password_is_taken_as_typed(tmp_path, monkeypatch, typed, meant):
    monkeypatch.setenv("SECRET", "${HOME} ü")
    _, (camera,) = read(tmp_path, f"{DOCK}    password: {typed}\n")
    assert unquote(urlsplit(camera.address).password) == meant


def test_paths_are_relative_to_the_file_and_numbers_can_be_names(tmp_path):
    (tmp_path / "clip.mp4").touch()
    site, (camera,) = read(
        tmp_path, "storage: {path: kept}\ndetector: {model: mine}\ncameras: {01: {source: clip.mp4}}"
    )
    assert (site.storage.path, site.detector.model) == (tmp_path / "kept", str(tmp_path / "mine"))
    assert (camera.name, camera.address) == ("01", f"file:{tmp_path}/clip.mp4")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (DOCK + "    pasword: hunter2", r"cameras.dock.pasword: unknown key \(did you mean password\?\)"),
        ("storage: {keep_day: 3}", "did you mean keep_days"),
        ("storage: {keep_days: 0}", "storage.keep_days: Input should be greater than 0"),
        ("storage: {max_gb: 10 GB}", "storage.max_gb: expected a number"),
        (DOCK + "    password: ${UNSET_HERE}", "password: the environment variable UNSET_HERE is not set"),
        (DOCK + "    password: @hunter2", "line 5: not valid YAML"),
        (DOCK + "    password: *hunter2", "line 5: not valid YAML"),
        (DOCK + "    password: !hunter2", "line 5: not valid YAML"),
        (DOCK + "    password: [hunter2]", "put it in quotes"),
        (DOCK + "    password: #hunter2", "put it in quotes"),
        (DOCK + "    password: hunter2\n    password: hunter2", "line 6: a key is given twice"),
        ("cameras: {dock: {source: 'rtps://admin:hunter2@cam.example'}}", "cameras.dock: .* not a camera's URL"),
        ("cameras: {dock: {source: 0, password: hunter2}}", "no username"),
        ("cameras: {../up: {source: 0}}", "also its folder's"),
        ("cameras: {Dock: {source: 0}, dock: {source: 1}}", "differ only in case"),
        (DOCK + "    near_miss: {distance_m: 2}", "`near_miss` works in metres, so it needs `floor`"),
        (DOCK + "    speed_limit_mps: 2", "`speed_limit_mps` works in metres"),
        (DOCK + "    near_miss:", "near_miss: it has no value"),
        (DOCK + "    zones: {a: {polygon: [[0, 0], [640, 0], [640, 480]]}}", "run from 0 to 1; divide pixels"),
        (DOCK + "    zones: {a: {polygon: [[0, 0], [1, 1], [1, 0], [0, 1]]}}", "its edges cross"),
        (DOCK + "    zones: {a: {polygon: [[0, 0], [1, 1]]}}", "three or more"),
        (DOCK + "    lines: {a: {from: [0, 0], to: [0, 0]}}", "the same point"),
        (DOCK + "    lines: {a: {form: [0, 0], to: [0, 1]}}", "did you mean from"),
        ("web: {host: 0.0.0.0}", "needs a `password`"),
        ("web: {allowed_hosts: [box.example]}", "needs a `password`"),
        ("web: {host: 0.0.0.0, password: ''}", "the password is empty"),
        ("mqtt: {host: 'mqtt://a:hunter2@broker'}", "mqtt.host"),
        ("webhooks: {a: {url: 'ftp://a:hunter2@b', secret: hunter2}}", "write it as https"),
        ("cameras: {events.db: {source: 0}}", "events are stored under that name"),
        ("web: {password:hunter2}", r"web.<the key at line 1, column 7>: unknown key \(put a space after `password:`"),
        ("web:\n  {password: a,hunter2}", "web.<the key at line 2, column 16>: unknown key"),
        ("web: {password hunter2}", "line 1, column 7>: unknown key"),
        ("cameras:\n  rtsp://a:hunter2@cam.example/1: {source: 0}", "cameras.<the key at line 2, column 3>: a camera"),
        (DOCK + '    zones: {"a\\nb": {polygon: [[0, 0], [1, 0], [1, 1]]}}', "line 5, column 13>: .* line break"),
        pytest.param(MERGE_BOMB, "aliases expand to over 1,000,000 values", id="merge bomb"),
        ("cameras: &a {dock: *a}", "not valid YAML"),
        ("cameras: [dock]", "cameras: expected keys with values"),
    ],
)
def test_a_wrong_site_file_is_refused_by_key_and_quotes_no_password(tmp_path, text, cause):
    with pytest.raises(SettingsError, match=cause) as raised:
        read(tmp_path, text)
    assert "hunter2" not in str(raised.value)


def test_tilde_with_unknown_user_is_a_literal_name(tmp_path):
    site, _ = read(tmp_path, "storage: {path: ~recordings}")
    assert site.storage.path == tmp_path / "~recordings"
