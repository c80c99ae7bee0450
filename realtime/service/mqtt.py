"""Events, counts and camera states to an MQTT broker, with a last will."""

import hashlib
import json
import re
import ssl
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import quote

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from engines.errors import SettingsError, one_line
from realtime.config.service import MqttSettings
from realtime.pipeline.live import Pipeline
from realtime.service.state import camera_counts, camera_state

TIMEOUT_S, KEEPALIVE_S, STATE_EVERY_S = 10.0, 15, 1.0


def topic_level(name: str) -> str:
    """A name as one level of a topic. Wildcards, slashes and what brokers forbid are percent-encoded."""
    return re.sub(r"[^\w .,:;()&'-]", lambda match: quote(match[0], safe=""), name)


class Mqtt:
    name = "mqtt"

    def __init__(self, settings: MqttSettings, box: str, pipeline: Pipeline) -> None:
        self._settings, self._pipeline = settings, pipeline
        self._root = f"{settings.topic.rstrip('/')}/{topic_level(box)}"
        self._client: Client | None = None
        self._published: dict[str, str] = {}
        self._state_due = 0.0
        try:
            self._tls = ssl.create_default_context(cafile=settings.ca_certificate) if settings.tls else None
        except OSError as error:
            raise SettingsError(f"Cannot use {settings.ca_certificate} ({one_line(error)}); give a PEM file.") from None

    def prepare(self) -> None:
        client = self._client if self._client and self._client.is_connected() else self._connect()
        if time.monotonic() < self._state_due:
            return
        self._state_due = time.monotonic() + STATE_EVERY_S
        for feed in self._pipeline.feeds:
            for leaf, state in (("state", camera_state(feed)), ("counts", camera_counts(feed))):
                topic, payload = f"{self._root}/cameras/{topic_level(feed.name)}/{leaf}", json.dumps(state)
                if self._published.get(topic) != payload:
                    client.publish(topic, payload, retain=True)
                    self._published[topic] = payload

    def send(self, messages: Sequence[str]) -> Iterator[None]:
        client = self._client
        assert client is not None
        sent = [
            client.publish(f"{self._root}/events/{topic_level(event['camera'])}/{event['type']}", message, qos=1)
            for message, event in zip(messages, map(json.loads, messages), strict=True)
        ]
        deadline = time.monotonic() + TIMEOUT_S
        for receipt in sent:
            while not receipt.is_published():
                if not client.is_connected() or time.monotonic() > deadline:
                    self._drop()
                    raise ConnectionError("the broker stopped answering")
                receipt.wait_for_publish(0.1)
            yield None

    def close(self) -> None:
        if self._client and self._client.is_connected():
            self._client.publish(f"{self._root}/status", "offline", qos=1, retain=True).wait_for_publish(1)
        self._drop()

    def _connect(self) -> Client:
        """A new client each time: the outbox does the retrying, so the library must keep nothing to send again."""
        self._drop()
        settings, answered, answers = self._settings, threading.Event(), list[Any]()
        client_id = f"palletwatch{hashlib.sha256(self._root.encode()).hexdigest()[:12]}"
        client = Client(CallbackAPIVersion.VERSION2, client_id, reconnect_on_failure=False)
        client.will_set(f"{self._root}/status", "offline", qos=1, retain=True)
        if settings.username is not None:
            client.username_pw_set(
                settings.username, settings.password.get_secret_value() if settings.password else None
            )
        if self._tls:
            client.tls_set_context(self._tls)

        def on_answer(client: Client, userdata: Any, flags: Any, reason: Any, properties: Any) -> None:
            answers.append(reason)
            answered.set()

        client.on_connect = client.on_disconnect = on_answer
        client.connect(settings.host, settings.port or (8883 if settings.tls else 1883), KEEPALIVE_S)
        self._client = client
        client.loop_start()
        if not answered.wait(TIMEOUT_S) or answers[0].is_failure:
            self._drop()
            raise ConnectionError(f"the broker refused the connection ({answers[0] if answers else 'no answer'})")
        client.publish(f"{self._root}/status", "online", qos=1, retain=True)
        self._published, self._state_due = {}, 0.0
        return client

    def _drop(self) -> None:
        if self._client:
            self._client.disconnect()
            self._client.loop_stop()
            self._client = None
