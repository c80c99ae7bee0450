"""Messages that wait for a broker or a webhook. They are stored with their event, in one transaction."""

import sqlite3
from collections.abc import Sequence

# For each destination. Beyond it, the oldest are dropped.
MAX_WAITING = 100_000
BATCH = 100


def add(database: sqlite3.Connection, destination: str, messages: Sequence[str]) -> int:
    """Returns how many older ones had to go. The caller commits."""
    database.executemany(
        "INSERT INTO outbox (destination, message) VALUES (?, ?)", [(destination, each) for each in messages]
    )
    return database.execute(
        "DELETE FROM outbox WHERE destination = ?1 AND number <= "
        "(SELECT number FROM outbox WHERE destination = ?1 ORDER BY number DESC LIMIT 1 OFFSET ?2)",
        (destination, MAX_WAITING),
    ).rowcount


def oldest(database: sqlite3.Connection, destination: str, after: int = 0) -> list[tuple[int, str]]:
    query = "SELECT number, message FROM outbox WHERE destination = ? AND number > ? ORDER BY number LIMIT ?"
    return database.execute(query, (destination, after, BATCH)).fetchall()


def remove(database: sqlite3.Connection, numbers: Sequence[int]) -> None:
    database.executemany("DELETE FROM outbox WHERE number = ?", [(number,) for number in numbers])


def waiting(database: sqlite3.Connection) -> dict[str, int]:
    return dict(database.execute("SELECT destination, count(*) FROM outbox GROUP BY destination"))
