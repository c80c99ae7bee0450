"""Events as signed HTTP requests."""

import hashlib
import hmac
import ssl
import time
from collections.abc import Iterator, Sequence

import httpx

from realtime.config.service import WebhookSettings

TIMEOUT_S = 10.0
# These may be about one message. Any other failure is the receiver's, so the rest wait their turn behind it.
REFUSALS = (400, 409, 413, 415, 422)


def signature(secret: str, timestamp: str, body: bytes) -> str:
    """The time is signed too, so that a receiver can refuse an old request that is played again."""
    return "sha256=" + hmac.new(secret.encode(), f"{timestamp}.".encode() + body, hashlib.sha256).hexdigest()


class Webhook:
    """It follows no redirect and uses no proxy, so it talks to the configured address alone."""

    def __init__(self, name: str, settings: WebhookSettings) -> None:
        self.name, self._settings = f"webhook {name}", settings
        self._client = httpx.Client(timeout=TIMEOUT_S, trust_env=False, verify=ssl.create_default_context())

    def prepare(self) -> None:
        """Each request connects for itself."""

    def send(self, messages: Sequence[str]) -> Iterator[str | None]:
        for body in map(str.encode, messages):
            timestamp = str(int(time.time()))
            headers = {
                "Content-Type": "application/json",
                "User-Agent": "Palletwatch",
                "X-Palletwatch-Timestamp": timestamp,
                "X-Palletwatch-Signature": signature(self._settings.secret.get_secret_value(), timestamp, body),
            }
            with self._client.stream(
                "POST", self._settings.url.get_secret_value(), content=body, headers=headers
            ) as answer:
                problem = None if answer.is_success else f"it answered {answer.status_code}"
            if problem and answer.status_code not in REFUSALS:
                raise ConnectionError(problem)
            yield problem

    def close(self) -> None:
        self._client.close()
