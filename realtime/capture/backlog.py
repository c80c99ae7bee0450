"""A queue of packets between two threads, bounded in bytes."""

import threading
import time
from collections import deque
from typing import Generic, TypeVar

from realtime.capture.packets import Packet

Other = TypeVar("Other")
# What anything that is not a packet is taken to weigh.
OVERHEAD_BYTES = 4096


class Backlog(Generic[Other]):
    """When it is full, packets are dropped up to the next keyframe that fits, and None marks the break."""

    def __init__(self, max_bytes: int) -> None:
        self.dropped = 0
        self._room = max_bytes
        self._items: deque[tuple[float, Packet | Other | None]] = deque()
        self._skipping = self._closed = False
        self._changed = threading.Condition()

    def put(self, item: Packet | Other | None) -> None:
        with self._changed:
            full = self._room <= 0
            if isinstance(item, Packet):
                was_skipping, self._skipping = self._skipping, full or (self._skipping and not item.is_keyframe)
                if self._skipping:
                    self.dropped += 1
                    if was_skipping:
                        return
                    item = None
            elif full and (item is not None or self._items[-1][1] is None):
                return
            if not self._closed:
                self._room -= _weight(item)
                self._items.append((time.monotonic(), item))
                self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()

    def __iter__(self) -> "Backlog[Other]":
        return self

    def __next__(self) -> tuple[float, Packet | Other | None]:
        """The seconds that the next item waited, and the item. Ends when closed and empty."""
        with self._changed:
            self._changed.wait_for(lambda: self._items or self._closed)
            if not self._items:
                raise StopIteration
            queued_at, item = self._items.popleft()
            self._room += _weight(item)
            return time.monotonic() - queued_at, item


def _weight(item: object) -> int:
    return OVERHEAD_BYTES + (len(item.data) if isinstance(item, Packet) else 0)
