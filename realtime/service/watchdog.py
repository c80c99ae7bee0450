"""Tell systemd that the service is up, and that it still is. Outside a unit of `Type=notify` it does nothing."""

import os
import re
import socket
import time
from contextlib import suppress

EVERY_S = 1.0


class Watchdog:
    def __init__(self) -> None:
        self._due = 0.0
        _notify("READY=1")

    def report(self, fault: str) -> None:
        """Call it often. While there is a fault systemd hears nothing, and in the end restarts the service."""
        if not fault and time.monotonic() >= self._due:
            self._due = time.monotonic() + EVERY_S
            _notify("WATCHDOG=1")

    def close(self) -> None:
        _notify("STOPPING=1")


def _notify(message: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.sendto(message.encode(), socket.MSG_DONTWAIT, re.sub("^@", "\0", address))
