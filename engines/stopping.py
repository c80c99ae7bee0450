"""When a long-running command should finish in good order."""

import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def stop_request(after_s: float | None = None) -> Iterator[Callable[[], bool]]:
    """Gives a test that turns true at Ctrl-C, SIGTERM, SIGHUP or the deadline. A second Ctrl-C interrupts."""
    deadline = time.monotonic() + (float("inf") if after_s is None else after_s)

    def stop(number: int, frame: object) -> None:
        nonlocal deadline
        deadline = 0
        signal.signal(signal.SIGINT, signal.default_int_handler)

    numbers = [signal.SIGINT, signal.SIGTERM]
    # Under nohup SIGHUP is ignored, and must stay so.
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield lambda: time.monotonic() >= deadline
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
