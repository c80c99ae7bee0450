"""How long a stage takes in all, and how often it has run."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Stopwatch:
    def __init__(self) -> None:
        self.seconds, self.count = 0.0, 0
        self._lock = threading.Lock()

    @contextmanager
    def timing(self, count: int = 1) -> Iterator[None]:
        started = time.perf_counter()
        yield
        with self._lock:
            self.seconds += time.perf_counter() - started
            self.count += count
