"""Empty one destination's outbox, on a thread of its own, for as long as it takes."""

import logging
import re
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Protocol

from engines.errors import one_line
from realtime.analytics.event import Event
from realtime.storage import outbox
from realtime.storage.journal import Journal

log = logging.getLogger(__name__)

ERRNO = r"\[Errno -?\d+\] "
FIRST_RETRY_S, LONGEST_RETRY_S = 0.5, 5.0
IDLE_S, REFUSED_RETRY_S, STOP_TIMEOUT_S = 0.25, 30.0, 2.0


class Destination(Protocol):
    name: str

    def prepare(self) -> None:
        """Connect if need be, and send whatever isn't an event. Called several times a second; raises while down."""

    def send(self, messages: Sequence[str]) -> Iterator[str | None]:
        """For each message in turn, None once it has arrived, or why that one was refused. Raises while down."""

    def close(self) -> None: ...


class Courier:
    """A message leaves the outbox only once it has arrived, so after a crash one may arrive twice.

    One that is refused holds up no other, and is tried again later.
    """

    def __init__(self, journal: Journal, destination: Destination) -> None:
        self.destination, self.fault, self.delivered = destination, "", 0
        self._journal = journal
        self._wake, self._closing = threading.Event(), threading.Event()
        journal.listeners.append(self._on_event)
        self.thread = threading.Thread(target=self._run, name="courier", daemon=True)
        self.thread.start()

    def stop(self) -> None:
        self._closing.set()
        self._wake.set()

    def _on_event(self, event: Event) -> None:
        self._wake.set()

    def _run(self) -> None:
        retry_s, after, rewind_at = FIRST_RETRY_S, 0, 0.0
        while True:
            closing = self._closing.is_set()
            self._wake.clear()
            if time.monotonic() >= rewind_at:
                after, rewind_at = 0, time.monotonic() + REFUSED_RETRY_S
            try:
                self.destination.prepare()
                after = self._deliver(after)
            except Exception as error:  # each library has its own, and this thread must live to try again
                self._note(f"{re.sub(ERRNO, '', one_line(error))}; check its address and login, and that it is running")
                self._closing.wait(retry_s)
                retry_s = min(2 * retry_s, LONGEST_RETRY_S)
            else:
                retry_s = FIRST_RETRY_S
                if not closing:
                    self._wake.wait(IDLE_S)
            if closing:
                with suppress(Exception):
                    self.destination.close()
                return

    def _deliver(self, after: int) -> int:
        """All messages beyond that number. Returns the last that was tried."""
        # Once the outbox has been seen to be empty, whatever was wrong is over.
        refusal = self.fault if after else ""
        while batch := self._next_batch(after):
            arrived = []
            try:
                answers = self.destination.send([message for _, message in batch])
                for (after, _), answer in zip(batch, answers, strict=True):
                    arrived += [] if answer else [after]
                    refusal = answer or refusal
            finally:
                with self._journal.transaction() as database:
                    outbox.remove(database, arrived)
                self.delivered += len(arrived)
        self._note(refusal if self._next_batch(0) else "")
        return after

    def _next_batch(self, after: int) -> list[tuple[int, str]]:
        with self._journal.transaction() as database:
            return outbox.oldest(database, self.destination.name, after)

    def _note(self, fault: str) -> None:
        if fault and fault != self.fault:
            log.warning("Events wait for %s: %s.", self.destination.name, fault.rstrip("."))
        elif self.fault and not fault:
            log.info("Events reach %s again.", self.destination.name)
        self.fault = fault


def close_all(couriers: Sequence[Courier]) -> None:
    """What isn't sent in a moment stays in the outbox for the next start."""
    deadline = time.monotonic() + STOP_TIMEOUT_S
    for courier in couriers:
        courier.stop()
    for courier in couriers:
        courier.thread.join(max(0, deadline - time.monotonic()))
