"""The web server on loopback, in this process."""

import mimetypes
import re
import ssl
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import httpx
import pytest

from benchmarks.cameras import free_port, wait_until
from engines.images import decode_image
from realtime.analytics.event import Event
from realtime.capture.source import file_source
from realtime.config.site import Site
from realtime.outputs import terminal
from realtime.pipeline import live
from realtime.storage import events, outbox
from realtime.web.app import STATIC, web_app
from realtime.web.logins import GUESSES
from realtime.web.server import WebServer
from tests.support.command import program, run

PASSWORD = "pä ss"
BEARER = {"Authorization": f"Bearer {PASSWORD}".encode()}


@pytest.fixture
def web(pipeline, journal):
    with ExitStack() as stack:

        def start(verify=True, **settings):
            site = Site.model_validate({"web": {"port": free_port(), **settings}})
            server = stack.enter_context(closing(WebServer(site.web)))
            client = stack.enter_context(httpx.Client(base_url=server.url, trust_env=False, verify=verify, timeout=30))
            client.app = web_app(site, pipeline, journal, [])
            server.start(client.app)
            return client

        yield start


def store(journal, *stored):
    with journal.transaction() as database:
        for event, snapshot in stored:
            events.save(database, event, snapshot)


def test_no_route_but_healthz_and_the_login_answers_without_credentials(web):
    client = web(password=PASSWORD)
    paths = {*client.app.openapi()["paths"], *(route.path for route in client.app.routes if hasattr(route, "path"))}
    paths |= {f"/static/{file.name}" for file in STATIC.iterdir()} | {"/healthz", "/login", "/logout", "/docs"}
    paths |= {"/healthz/", "/healthz/%2e%2e/api/cameras", "/login/%2e%2e/metrics", "/%68ealthz%00"}
    assert {"/", "/metrics", "/api/openapi.json", "/api/events/{id}/clip", "/api/cameras/{name}/stream"} <= paths
    for path in paths:
        for method in ("GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS"):
            answer = client.request(method, re.sub(r"{\w+}", "x", path), headers={"Cookie": "palletwatch=x"})
            expected = {"/healthz": (200, 405), "/login": (200, 401), "/": (303,)}.get(path, (401,))
            assert answer.status_code in expected, (method, path)
    # None of that was a wrong password.
    assert client.get("/api/cameras", headers=BEARER).json() == []


def test_wrong_passwords_are_limited_but_a_session_goes_on(web):
    client = web(password=PASSWORD)
    cookie = client.post("/login", data={"password": PASSWORD}).headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie
    with httpx.Client(base_url=client.base_url, trust_env=False) as guesser:
        for guess in range(GUESSES // 2):
            headers = {"Authorization": f"Bearer {guess}", "X-Forwarded-For": f"10.0.0.{guess}"}
            assert guesser.get("/metrics", headers=headers).status_code == 401
            assert guesser.post("/login", data={"password": str(guess)}).status_code == 401
        assert guesser.post("/login", data={"password": PASSWORD}).status_code == 429
        assert int(guesser.get("/metrics", headers=BEARER).headers["retry-after"]) > 0
        assert guesser.get("/metrics").status_code == 401
        assert guesser.post("/login", content=b"x" * 10_000).status_code == 413
    assert client.get("/metrics").status_code == 200
    client.post("/logout")
    assert client.get("/metrics").status_code == 401


def test_foreign_hosts_and_origins_are_refused(web):
    client = web()
    for host in ("evil.example", "127.0.0.1.evil.example", "localhost.evil.example", "10.0.0.1", "a@localhost", ""):
        assert client.get("/api/cameras", headers={"Host": host}).status_code == 403
    for origin in ("http://evil.example", "null", "http://127.0.0.1:1", f"{client.base_url}.evil.example"):
        assert client.get("/api/cameras", headers={"Origin": origin}).status_code == 403
    for headers in ({"Host": "LocalHost:80"}, {"Host": "[::1]:8700"}, {"Origin": str(client.base_url)}):
        assert client.get("/api/cameras", headers=headers).status_code == 200
    named = web(password=PASSWORD, allowed_hosts=["box.example"])
    assert named.get("/api/cameras", headers=BEARER | {"Host": "box.example"}).status_code == 200


def test_only_the_events_own_files_are_served(web, journal):
    client = web()
    (media := journal.folder / "events.media").mkdir(parents=True)
    (media / "own.jpg").write_bytes(b"picture")
    (secret := journal.folder / "site.yaml").write_text("hunter2")
    (media / "link.jpg").symlink_to(secret)
    names = ["events.media/own.jpg", "events.media/link.jpg", "events.media/../site.yaml", str(secret), None]
    store(
        journal,
        *(
            (Event(str(index), "camera_offline", "a", 1, 2, (), {"reason": ""}), name)
            for index, name in enumerate(names)
        ),
    )
    assert [client.get(f"/api/events/{index}/snapshot").status_code for index in range(6)] == [200] + [404] * 5
    assert [bool(each["snapshot"]) for each in client.get("/api/events").json()] == [False] * 4 + [True]
    for path in ("/static/%2e%2e/app.py", "/static/..%2fapp.py", "/api/events/..%2f..%2fsite.yaml/clip"):
        assert client.get(path).status_code == 404


def test_events_are_filtered_and_paged(web, journal):
    client = web()
    details = {"speed_mps": 3, "position": [0.5, 0.5]}
    store(
        journal, *((Event(f"e{n}", "speeding", "ab"[n % 2], 1e9 + n // 4, None, (), details), None) for n in range(9))
    )

    def ids(**query):
        return [each["id"] for each in client.get("/api/events", params=query).json()]

    assert ids(limit=3) + ids(limit=3, before="e6") + ids(before="e3") == [f"e{n}" for n in range(8, -1, -1)]
    assert ids(camera="a", since="1000000001", until="1000000002") == ["e6", "e4"]
    assert ids(type="near_miss") == ids(camera="' OR 1=1 --") == []
    for query in ({"since": "soon"}, {"type": "x"}, {"limit": 0}, {"limit": 10**6}, {"since": "9" * 400 + "h"}):
        assert client.get("/api/events", params=query).status_code == 422
    assert len(client.get("/api/events.csv").text.splitlines()) == 10
    assert "<b>9</b>Speeding" in client.get("/api/report").text


def test_a_picture_is_encoded_only_while_someone_watches_and_once_for_all(web, pipeline, numbered):
    feed = pipeline.add(file_source(numbered, "dock"))
    pipeline.start()
    client = web()

    def encoded():
        return float(re.search(r'count\{.*stage="web_picture"\} (.*)', client.get("/metrics").text)[1])

    wait_until(lambda: feed.analysed > 3)
    assert encoded() == 0
    with ThreadPoolExecutor(10) as pool:
        answers = list(pool.map(lambda _: client.get("/api/cameras/dock/picture"), range(30)))
    assert all(answer.content.startswith(b"\xff\xd8") for answer in answers)
    assert encoded() == len({answer.headers["x-frame"] for answer in answers}) < 30
    before, both, sizes = encoded(), client.get("/api/pictures?large=dock&small=dock").content, []
    while both:
        index, length = struct.unpack(">II", both[:8])
        sizes.append((index, decode_image(both[8 : 8 + length], "picture").shape))
        both = both[8 + length :]
    assert set(sizes) == {(0, (360, 640, 3)), (1, (360, 640, 3))} and 2 < len(sizes) <= encoded() - before + 2
    with client.stream("GET", "/api/cameras/dock/stream") as stream:
        assert next(stream.iter_bytes()).startswith(b"--frame\r\nContent-Type: image/jpeg")


def test_healthz_fails_while_the_engine_hangs_but_not_for_a_dead_camera(web, pipeline, numbered, monkeypatch):
    from realtime.capture.source import parse_source

    dead = pipeline.add(parse_source(f"rtsp://127.0.0.1:{free_port()}/"))
    feed = pipeline.add(file_source(numbered))
    pipeline.start()
    client, released = web(), threading.Event()
    wait_until(lambda: feed.analysed and dead.camera.status.state == "offline")
    assert client.get("/healthz").json() == {"status": "ok"}
    monkeypatch.setattr(live, "STUCK_S", 0.5)
    monkeypatch.setattr(pipeline.engine, "detect", lambda images: released.wait() and None)
    wait_until(lambda: client.get("/healthz").status_code == 503)
    released.set()
    wait_until(lambda: client.get("/healthz").status_code == 200)


def test_a_hung_engine_is_reported_without_the_service_too(pipeline, numbered, monkeypatch):
    said, released = [], threading.Event()
    monkeypatch.setattr(terminal.log, "warning", lambda text, *values: said.append(text % values))
    monkeypatch.setattr(live, "STUCK_S", 0.3)
    monkeypatch.setattr(pipeline.engine, "detect", lambda images: released.wait() and None)
    pipeline.add(file_source(numbered))
    pipeline.start()
    deadline = time.monotonic() + 20
    terminal.watch_in_terminal(pipeline, lambda: said or time.monotonic() > deadline, 60)
    released.set()
    assert said[0].startswith("NOT DETECTING: a frame has been in the engine")


def test_it_serves_tls(web, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    subject = ["-subj", "/CN=box", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    run(program("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes", *subject)
    trust = ssl.create_default_context(cafile=certificate)
    client = web(trust, password=PASSWORD, tls_certificate=certificate, tls_key=key)
    assert client.base_url.scheme == "https"
    assert "Secure" in client.post("/login", data={"password": PASSWORD}).headers["set-cookie"]


def test_a_full_outbox_drops_only_its_own_oldest(journal, monkeypatch):
    monkeypatch.setattr(outbox, "MAX_WAITING", 3)
    with journal.transaction() as database:
        assert (outbox.add(database, "a", "12"), outbox.add(database, "b", "3"), outbox.add(database, "a", "456")) == (
            0,
            0,
            2,
        )
        assert [[message for _, message in outbox.oldest(database, each)] for each in "ab"] == [list("456"), ["3"]]


def test_scripts_have_their_media_type_whatever_the_system_says(web):
    mimetypes.add_type("text/plain", ".js")
    assert web().get("/static/page.js").headers["content-type"].startswith("text/javascript")


def test_event_counters_start_at_zero(web, pipeline, numbered):
    pipeline.add(file_source(numbered, "dock"))
    assert re.search(r'events_total{.*camera="dock",type="near_miss"} 0\.0', web().get("/metrics").text)
