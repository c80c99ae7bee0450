import logging
import re
import threading
import time
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import unquote, urlsplit

import av
import numpy as np
import pytest

from benchmarks.cameras import wait_until
from engines.errors import SettingsError
from realtime.capture import reader
from realtime.capture.container import SourceError, open_video
from realtime.capture.source import folder_name, parse_source


def test_any_typed_password_reaches_the_camera_and_never_the_name():
    rng = np.random.default_rng(0)
    for _ in range(500):
        password = "Z" + "".join(rng.choice(list("@/#?%+ :&=[]\\ü'\"Z"), rng.integers(1, 9)))
        source = parse_source(f"rtsp://admin:{password}@camera.example:554/stream?channel=1")
        parts = urlsplit(source.address)
        assert (unquote(parts.password), parts.hostname, parts.path) == (password, "camera.example", "/stream")
        assert source.name == parse_source("rtsp://camera.example:554/stream?channel=1").name
        assert "Z" not in repr(source)


@pytest.mark.parametrize(
    ("typed", "origin", "address"),
    [
        ("rtsp://admin:hunter%402@cam.example/1", "rtsp://cam.example", None),
        (" RTSP://cam.example/1 ", "rtsp://cam.example", "rtsp://cam.example/1"),
        ("rtsp://hunter2@[::1]:554/1", "rtsp://[::1]:554", None),
        ("http://cam.example/feed@2x", "http://cam.example", None),
        ("http://a:hunter2@cam.example/feed@2x", "http://cam.example", None),
        ("http://cam.example/cgi?user=a&loginpas=hunter2&n=1", "http://cam.example", None),
        ("http://cam.example?password=a&hunter2", "http://cam.example", None),
        ("http://cam1:8080/flv?password=Dock@hunter2", "http://cam1:8080", None),
        ("http://a:b@cam1/flv?password=Dock@hunter2", "http://cam1", None),
        ("rtsp://cam1:554/user=a_password=b@hunter2_channel=1", "rtsp://cam1:554", None),
        ("rtsps://10.0.0.1:7441/hunter2?enableSrtp", "rtsps://10.0.0.1:7441", None),
        ("rtsp://admin:123/hunter2@cam.example/1", "rtsp://cam.example", "rtsp://admin:123%2Fhunter2@cam.example/1"),
    ],
)
def test_url_reaches_its_host_and_is_named_by_origin_only(typed, origin, address):
    source = parse_source(typed)
    assert source.address == (address or typed)
    assert re.fullmatch(re.escape(origin) + "#[0-9a-f]{4}", source.name)
    assert "hunter" not in folder_name(source)


def test_name_tells_streams_apart_and_does_not_depend_on_the_password():
    def get_name(channel, password):
        return parse_source(f"http://a:{password}@nvr.example/cgi?pwd={password}&channel={channel}").name

    assert len({get_name(channel, "a") for channel in range(32)}) == 32
    assert get_name(1, "old") == get_name(1, "new")


@pytest.fixture
def start_http_server():
    """Start a loopback server that answers 401. Returns its URL, and the list of paths that it is asked for."""
    with ExitStack() as stack:

        def start():
            paths = []

            class Handler(BaseHTTPRequestHandler):
                def do_GET(self):
                    paths.append(self.path)
                    self.send_error(401)

            server = stack.enter_context(HTTPServer(("127.0.0.1", 0), Handler))
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            stack.callback(server.shutdown)
            return f"http://127.0.0.1:{server.server_port}", paths

        yield start


def test_http_camera_is_contacted_directly_despite_proxy(start_http_server, monkeypatch):
    camera_url, camera_paths = start_http_server()
    proxy_url, proxy_paths = start_http_server()
    monkeypatch.setenv("http_proxy", proxy_url)
    monkeypatch.delenv("no_proxy", raising=False)
    with pytest.raises(SourceError, match="login was refused"), open_video(parse_source(f"{camera_url}/video")):
        pass
    assert camera_paths == ["/video"] and proxy_paths == []


def test_refused_login_is_not_retried_soon(start_http_server, monkeypatch):
    monkeypatch.setattr(reader, "FIRST_RETRY_S", 0.01)
    camera_url, camera_paths = start_http_server()
    stream_reader = reader.Reader(parse_source(f"{camera_url}/video"))
    stream_reader.thread.start()
    wait_until(lambda: stream_reader.fault)
    time.sleep(0.5)
    stream_reader.stop()
    stream_reader.thread.join()
    assert camera_paths == ["/video"]


@pytest.mark.parametrize(
    "typed",
    [
        "rtps://admin:secret@cam.example",
        "rtsp://",
        "rtsp://admin:secret@cam:port/1",
        "admin:secret@cam.example/1",
        "cam.example/cgi?login=secret",
        "cam1:8080/flv?password=a@secret",
        "rtsp://admin:secret/1",
        "rtsp:/admin:secret@cam.example/1",
    ],
)
def test_a_malformed_url_is_refused_without_its_password(typed):
    with pytest.raises(SettingsError) as raised:
        parse_source(typed)
    assert "secret" not in str(raised.value)


def test_a_usb_index_names_its_device(monkeypatch):
    monkeypatch.setattr("sys.platform", "linux")
    assert (parse_source("2").address, parse_source("2").format) == ("/dev/video2", "v4l2")


@pytest.mark.parametrize("has_mjpeg", [True, False])
def test_a_usb_camera_is_asked_for_mjpeg_first_and_what_it_gives_is_reported(monkeypatch, caplog, numbered, has_mjpeg):
    """A file stands in for the device."""
    asked, real_open = [], av.open

    def open_device(address, mode, format, container_options, **_):
        asked.append(container_options.get("input_format"))
        if asked[-1] and not has_mjpeg:
            raise av.InvalidDataError(1, "unsupported")
        return real_open(numbered)

    monkeypatch.setattr(av, "open", open_device)
    with caplog.at_level(logging.INFO), open_video(parse_source("/dev/video0")):
        assert asked == (["mjpeg"] if has_mjpeg else ["mjpeg", None])
    assert caplog.messages == ["USB /dev/video0 gives h264 at 640x360 and 10 fps."]
