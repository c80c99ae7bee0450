"""`serve` as a process, with a real broker, a real webhook receiver and a real browser."""

import hashlib
import hmac
import json
import signal
import socket
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.cameras import PASSWORD, free_port, wait_until
from benchmarks.service import Broker, Service, demo_camera
from realtime.outputs.overlay import class_colour
from tests.support.command import error_of, palletwatch, program

AWKWARD_ZONE = '<img src=x onerror="window.hacked=1">\\"'
WORKER = 2


@pytest.fixture
def broker(tmp_path):
    program("mosquitto")
    with closing(Broker(tmp_path)) as broker:
        yield broker


@pytest.fixture
def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            status = server.answer(json.loads(body))
            server.accepted += [(self.headers, body)] * (status == 200)
            self.send_response(status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.accepted, server.answer = [], lambda event: 200
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def stored(service):
    return json.loads(palletwatch("events", "--config", service.config, "--json").stdout)


def test_no_event_is_lost_to_a_dead_broker_and_a_kill(broker, receiver, numbered, tmp_path):
    broker.stop()
    receiver.answer = lambda event: 503
    hook = {"url": f"http://127.0.0.1:{receiver.server_port}/in?token=hunter2", "secret": "ключ"}
    site = {"name": "one", "mqtt": {"host": "127.0.0.1", "port": broker.port}, "webhooks": {"wms": hook}}
    with closing(Service(tmp_path / "one", site | {"cameras": {"dock": demo_camera(numbered)}})) as service:
        announced = wait_until(lambda: [each for each in service.api.get("/api/events").json() if not each["end"]])
        assert service.metric("outbox_messages") >= 2 and service.metric("outbox_up") == 0
        service.process.kill()
        service.process.wait()
        before = stored(service)
        assert {each["id"] for each in announced} <= {each["id"] for each in before}
        assert all((service.config.parent / "recordings" / each["snapshot"]).stat().st_size for each in before)

        service.start()
        broker.start()
        # One message that the receiver refuses holds up no other.
        receiver.answer = lambda event: 422 if (event["id"], event["end"]) == (before[0]["id"], None) else 200
        ids = {each["id"] for each in before}
        wait_until(lambda: ids <= {each["id"] for each in broker.events() if each["end"]})
        wait_until(lambda: ids <= {each["id"] for _, body in receiver.accepted if (each := json.loads(body))["end"]})
        assert ids <= {each["id"] for each in broker.events() if each["end"] is None}
        assert any(each.get("interrupted") for each in broker.events())
        assert wait_until(lambda: service.api.get("/api/status").json()["faults"]) == [
            "Events wait for webhook wms: it answered 422"
        ]
        service.process.send_signal(signal.SIGTERM)
        assert service.process.wait(20) == 0
    wait_until(lambda: {each["id"] for each in stored(service)} == {e["id"] for e in broker.events() if e["end"]})
    assert broker.latest("palletwatch/one/status") == "offline"
    assert all(secret not in service.log.read_text() for secret in ("hunter2", PASSWORD, "Traceback"))
    for headers, body in receiver.accepted:
        signed = hmac.new("ключ".encode(), f"{headers['X-Palletwatch-Timestamp']}.".encode() + body, hashlib.sha256)
        assert headers["X-Palletwatch-Signature"] == f"sha256={signed.hexdigest()}"


def test_two_boxes_share_a_broker_and_a_prometheus(broker, numbered, tmp_path):
    site = {"mqtt": {"host": "127.0.0.1", "port": broker.port}, "cameras": {"dock+1": demo_camera(numbered)}}
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(address := str(tmp_path / "notify"))
        systemd.settimeout(30)
        with (
            closing(Service(tmp_path / "a", site | {"name": "north"}, NOTIFY_SOCKET=address)) as north,
            closing(Service(tmp_path / "b", site | {"name": 'south/#"'})) as south,
        ):
            assert [systemd.recv(99), systemd.recv(99)] == [b"READY=1", b"WATCHDOG=1"]
            wait_until(lambda: {each["box"] for each in broker.events()} == {"north", 'south/#"'})
            for root in ("palletwatch/north", "palletwatch/south%2F%23%22"):
                camera = f"{root}/cameras/dock%2B1"
                wait_until(lambda at=camera: (broker.latest(f"{at}/counts") or {}).get("in_view"))
                assert broker.latest(f"{camera}/counts")["in_view"]["pallet"] > 5
                assert (broker.latest(f"{root}/status"), broker.latest(f"{camera}/state")["state"]) == (
                    "online",
                    "live",
                )
                assert any(topic.startswith(f"{root}/events/dock%2B1/") for _, topic, _ in broker.messages)
            scraped = [
                sample
                for service in (north, south)
                for family in text_string_to_metric_families(service.api.get("/metrics").text)
                for sample in family.samples
                if sample.name.startswith("palletwatch")
            ]
            assert len({(each.name, *sorted(each.labels.items())) for each in scraped}) == len(scraped)
            rates = {each.labels["box"]: each.value for each in scraped if each.name == "palletwatch_detected_fps"}
            assert rates.keys() == {"north", 'south/#"'} and min(rates.values()) > 0
            south.process.kill()
            wait_until(lambda: broker.latest("palletwatch/south%2F%23%22/status") == "offline")
            assert broker.latest("palletwatch/north/status") == "online"


def test_in_a_browser_one_logs_in_sees_live_boxes_filters_events_and_plays_a_clip(serve, numbered, tmp_path):
    from playwright.sync_api import expect, sync_playwright

    camera = demo_camera(serve({"dock": numbered}).url())
    camera["zones"][AWKWARD_ZONE] = camera["zones"].pop("front")
    cameras = {"Dock #1 & 100%": camera, "yard": {"source": f"rtsp://admin:hunter2@127.0.0.1:{free_port()}/yard"}}
    flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
    with (
        closing(Service(tmp_path / "box", {"cameras": cameras, "events": {"after_s": 1}})) as service,
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program("chromium"), args=flags) as browser,
    ):
        expect.set_options(timeout=40_000)
        page, requested, errors = browser.new_page(), [], []
        page.on("request", lambda request: requested.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(service.url)
        for password, then in (("wrong", "not the password"), (PASSWORD, "Dock #1 & 100%")):
            page.get_by_label("Password").fill(password)
            page.get_by_role("button", name="Log in").click()
            expect(page.locator("body")).to_contain_text(then)

        dock, yard = (page.locator("article").nth(index) for index in range(2))
        expect(dock.locator(".counts")).to_contain_text("pallet")
        expect(yard).to_contain_text("Offline: the connection was refused")
        pixels_of = """(image, colour) => {
            const context = new OffscreenCanvas(640, 360).getContext("2d");
            context.drawImage(image, 0, 0);
            const all = context.getImageData(0, 0, 640, 360).data;
            const near = (at) => colour.every((value, channel) => Math.abs(all[at + channel] - value) < 45);
            return all.filter((_, at) => at % 4 === 0 && near(at)).length;
        }"""
        wait_until(lambda: dock.locator("img").evaluate(pixels_of, list(class_colour(WORKER))) > 100)
        first = dock.locator("img").get_attribute("src")
        expect(dock.locator("img")).not_to_have_attribute("src", first)

        rows = page.locator("#events li")
        page.get_by_label("Type").select_option("camera_offline")
        expect(rows).to_have_count(1)
        expect(rows).to_contain_text("yard")
        page.get_by_label("Camera", exact=True).select_option("Dock #1 & 100%")
        expect(page.get_by_text("No events match.")).to_be_visible()
        page.get_by_label("Type").select_option("zone_entry")
        rows.filter(has_text=f"worker entered {AWKWARD_ZONE}").last.click()
        video = page.locator("video")
        wait_until(
            lambda: video.evaluate("video => video.played.length && video.played.end(0) > video.played.start(0) + 0.5"),
            60,
        )
        assert video.evaluate("video => video.videoWidth") == 640
        page.get_by_role("button", name="Close").click()

        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert not errors and page.evaluate("window.hacked") is None and "hunter2" not in page.content()
        assert all(url.startswith((service.url, "blob:", "data:")) for url in requested)
        page.get_by_role("button", name="Log out").click()
        expect(page.get_by_label("Password")).to_be_visible()


def test_a_port_in_use_is_a_clear_error(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        (site := tmp_path / "site.yaml").write_text(
            f"web: {{port: {taken.getsockname()[1]}}}\ncameras: {{a: {{source: 0}}}}"
        )
        assert "stop what is using it" in error_of("serve", "--config", site, status=1)


def test_doctor_gives_each_failure_its_remedy(rtsp, tmp_path):
    cameras = {
        "good": {"source": rtsp.url()},
        "bad": {"source": rtsp.url(login=False), "username": "a", "password": "hunter2"},
    }
    (site := tmp_path / "site.yaml").write_text(json.dumps({"storage": {"min_free_gb": 1e6}, "cameras": cameras}))
    done = palletwatch("doctor", "--config", site, "--json", status=1)
    findings = {each["subject"].partition(" /")[0]: each for each in json.loads(done.stdout)}
    assert {subject for subject, each in findings.items() if each["verdict"] == "failed"} == {"Camera bad", "Disk"}
    assert "check the user name and password" in findings["Camera bad"]["detail"] and "hunter2" not in done.stdout
    assert findings["Camera good"]["detail"].startswith("h264, 640x360")
    for engine in ("openvino", "onnxruntime", "torch"):
        assert int(findings[f"Engine {engine}"]["detail"].split(", ")[-1].split()[0]) > 30


def test_bench_gives_a_rate_a_latency_and_a_camera_count(numbered):
    done = palletwatch("bench", numbered, "--engine", "onnxruntime", "--seconds", 0.5, "--camera-fps", 0.5, "--json")
    (speed,) = json.loads(done.stdout)
    assert 0 < speed["cameras"] <= 2 * speed["fps"] and 0 < speed["latency_ms"] <= speed["latency_p95_ms"]
