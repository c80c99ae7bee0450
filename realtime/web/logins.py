"""The password, the sessions that it opens, and the limit on wrong guesses."""

import hashlib
import hmac
import ipaddress
import math
import secrets
import time
from collections import deque

GUESSES, GUESS_WINDOW_S = 10, 60.0
SESSION_S = 30 * 86_400
MAX_SESSIONS, MAX_CLIENTS = 1000, 10_000


class TooManyGuesses(Exception):
    def __init__(self, wait_s: int) -> None:
        super().__init__(f"Too many wrong passwords. Try again in {wait_s} s.")
        self.wait_s = wait_s


class Logins:
    """For one thread. Sessions live in memory, so a restart ends them."""

    def __init__(self, password: str) -> None:
        self._digest = hashlib.sha256(password.encode()).digest()
        self._sessions: dict[bytes, float] = {}
        self._wrong: dict[str, deque[float]] = {}

    def is_right(self, password: bytes, address: str) -> bool:
        """Over the limit even the right one is refused, or the answer would still tell a guesser that it was."""
        now, client = time.monotonic(), _client_of(address)
        wrong = self._wrong.get(client, deque(maxlen=GUESSES))
        if len(wrong) == GUESSES and (wait_s := wrong[0] + GUESS_WINDOW_S - now) > 0:
            raise TooManyGuesses(math.ceil(wait_s))
        if hmac.compare_digest(hashlib.sha256(password).digest(), self._digest):
            return True
        wrong.append(now)
        self._wrong.pop(client, None)
        self._wrong[client] = wrong
        if len(self._wrong) > MAX_CLIENTS:
            del self._wrong[next(iter(self._wrong))]
        return False

    def open_session(self) -> str:
        token = secrets.token_urlsafe(32)
        self._sessions[_key(token)] = time.monotonic() + SESSION_S
        if len(self._sessions) > MAX_SESSIONS:
            del self._sessions[next(iter(self._sessions))]
        return token

    def has_session(self, token: str) -> bool:
        return self._sessions.get(_key(token), -math.inf) > time.monotonic()

    def close_session(self, token: str) -> None:
        self._sessions.pop(_key(token), None)


def _key(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()


def _client_of(address: str) -> str:
    """One computer has a whole /64 of IPv6 addresses to choose from."""
    try:
        ip = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(ip.ipv4_mapped or ipaddress.ip_network((ip.packed, 64), strict=False))
