"""`serve` with real neighbours on loopback, for tests and benchmarks.  python -m benchmarks.service JOB"""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import psutil
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from benchmarks.cameras import PASSWORD, free_port, wait_until
from realtime import demo
from realtime.config.saving import plain_rules
from realtime.config.site import read_site

RUN = Path(__file__).parents[1] / "run.py"


def demo_camera(source: object = demo.CLIP) -> dict[str, Any]:
    """The demo's rules, and a zone that its walkers set off from the first second."""
    rules = plain_rules(read_site(demo.SITE).cameras[demo.NAME])
    rules["zones"]["front"] = {"polygon": [[0.2, 0.7], [0.62, 0.7], [0.62, 0.99], [0.2, 0.99]], "forbid": ["worker"]}
    return {"source": str(source), **rules}


class Broker:
    """mosquitto. It keeps `listener`'s subscription, and what comes for it, across a restart."""

    def __init__(self, folder: Path) -> None:
        self.port, self.messages = free_port(), list[tuple[float, str, Any]]()
        self._config = folder / "mosquitto.conf"
        user = "user root\n" if os.geteuid() == 0 else ""
        keep = f"persistence true\npersistence_location {folder}/\n"
        self._config.write_text(
            f"listener {self.port} 127.0.0.1\nallow_anonymous true\nset_tcp_nodelay true\n{user}{keep}"
        )
        self.start()
        self._listener = Client(CallbackAPIVersion.VERSION2, "listener", clean_session=False)
        self._listener.reconnect_delay_set(1, 1)
        self._listener.on_message = self._note
        subscribed = threading.Event()
        self._listener.on_subscribe = lambda *_: subscribed.set()
        self._listener.connect("127.0.0.1", self.port)
        self._listener.subscribe("#", qos=1)
        self._listener.loop_start()
        wait_until(subscribed.is_set)

    def start(self) -> None:
        self.process = subprocess.Popen(["mosquitto", "-c", self._config], stderr=subprocess.DEVNULL)
        wait_until(lambda: is_listening(self.port))

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()

    def close(self) -> None:
        self._listener.disconnect()
        self._listener.loop_stop()
        self.stop()

    def events(self) -> list[dict[str, Any]]:
        return [payload for _, topic, payload in self.messages if "/events/" in topic]

    def latest(self, topic: str) -> Any:
        return next((payload for _, each, payload in reversed(self.messages) if each == topic), None)

    def _note(self, client: Client, userdata: Any, message: MQTTMessage) -> None:
        text = message.payload.decode()
        self.messages.append((time.time(), message.topic, json.loads(text) if text.startswith("{") else text))


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Service:
    """The real command. `api` is logged in."""

    def __init__(self, folder: Path, site: dict[str, Any], **environment: str) -> None:
        folder.mkdir(exist_ok=True)
        self.port, self.config, self.log = free_port(), folder / "site.yaml", folder / "serve.log"
        self.url, self._environment = f"http://127.0.0.1:{self.port}", environment
        self.config.write_text(json.dumps({"web": {"port": self.port, "password": PASSWORD}, **site}))
        self.api = httpx.Client(
            base_url=self.url, headers={"Authorization": f"Bearer {PASSWORD}"}, trust_env=False, timeout=30
        )
        self.start()

    def start(self) -> None:
        with self.log.open("a") as log:
            command = [sys.executable, str(RUN), "serve", "--config", str(self.config)]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | self._environment)
        wait_until(lambda: is_listening(self.port) or self.process.poll() is not None)

    def metric(self, name: str) -> float:
        """Summed over its labels."""
        lines = self.api.get("/metrics").text.splitlines()
        return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(f"palletwatch_{name}{{"))

    def close(self) -> None:
        self.api.close()
        self.process.kill()
        self.process.wait()


def _watch(service: Service, cameras: list[str], stop: threading.Event) -> None:
    """As the page does, with as little of this machine's time as may be: a browser would be on another."""

    def pull(path: str, pause_s: float) -> None:
        with closing(HTTPConnection("127.0.0.1", service.port)) as connection:
            while not stop.wait(pause_s):
                connection.request("GET", path, headers={"Authorization": f"Bearer {PASSWORD}"})
                if (answer := connection.getresponse()).status != 200 or not answer.read():
                    raise AssertionError(f"{path} gave nothing")

    pictures = "/api/pictures?" + "&".join(f"small={name}" for name in cameras)
    jobs = [(pictures, 0), ("/api/cameras", 1), ("/api/status", 1)]
    for job in jobs:
        threading.Thread(target=pull, args=job, daemon=True).start()


def viewers(folder: Path, rounds: int = 5, seconds: float = 3) -> None:
    """Four cameras keep the processor full, so whatever viewers take comes off the detection rate.

    The viewers themselves run here too. The rate for each second of the service's own processor time leaves them out.
    """
    cameras = [f"camera{number}" for number in range(4)]
    with closing(Service(folder, {"cameras": dict.fromkeys(cameras, demo_camera())})) as service:
        wait_until(lambda: service.metric("frames_analysed_total") > 300)
        rates: dict[int, list[list[float]]] = {0: [], 1: [], 10: []}
        process = psutil.Process(service.process.pid)

        def counters() -> list[float]:
            return [service.metric("frames_analysed_total"), time.perf_counter(), sum(process.cpu_times()[:2])]

        for count in [*rates] * rounds:
            stop = threading.Event()
            for _ in range(min(count, 9)):
                _watch(service, cameras, stop)
            with socket.create_connection(("127.0.0.1", service.port)) as stalled:
                if count == 10:
                    request = f"GET /api/cameras/{cameras[0]}/stream?size=small HTTP/1.1\r\nHost: localhost\r\n"
                    stalled.sendall(f"{request}Authorization: Bearer {PASSWORD}\r\n\r\n".encode())
                time.sleep(1.6)  # the last round's viewers finish their answers
                before = counters()
                time.sleep(seconds)
                frames, wall_s, processor_s = np.subtract(counters(), before)
                rates[count].append([frames / wall_s, frames / processor_s])
            stop.set()
        for count, own in rates.items():
            (fps, per_processor_s), spread = np.median(own, axis=0), ", ".join(f"{each[0]:.0f}" for each in own)
            print(f"{count} viewers: {fps:.1f} fps detected ({spread}); {per_processor_s:.1f} a processor second")
        for path in ("/api/cameras", "/api/events", "/metrics", "/api/report"):
            took = [service.api.get(path).elapsed.total_seconds() for _ in range(20)]
            print(f"{path}: {1000 * np.median(took):.0f} ms")


def latency(folder: Path, seconds: float = 50) -> None:
    """A crossing's `end` is the time of the frame that raised it, so crossings time the whole way."""
    camera = demo_camera()
    camera["lines"] = {
        str(x): {"from": [x, 0.3], "to": [x, 1], "count": ["worker", "forklift"]} for x in (0.3, 0.5, 0.7)
    }
    with closing(Broker(folder)) as broker:
        site = {"mqtt": {"host": "127.0.0.1", "port": broker.port}, "cameras": {"dock": camera}}
        with closing(Service(folder, site)):
            time.sleep(seconds)
        delays = [
            1000 * (at - each["end"])
            for at, topic, each in broker.messages
            if topic.endswith("crossing") and each["end"]
        ]
    print(
        f"{len(delays)} events: median {np.median(delays):.0f} ms, worst {max(delays):.0f} ms from frame to subscriber"
    )


if __name__ == "__main__":
    jobs = {"viewers": viewers, "latency": latency}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    with tempfile.TemporaryDirectory() as scratch, suppress(KeyboardInterrupt):
        jobs[parser.parse_args().job](Path(scratch))  # type: ignore[operator]
