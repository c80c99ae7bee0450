"""The event database: its schema, its migrations and its connections."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from engines.errors import PalletwatchError

DATABASE_NAME, MEDIA_NAME = "events.db", "events.media"

# A database's `user_version` is how many of these it has had. Add to the end; never change one.
MIGRATIONS = [
    """
    CREATE TABLE events (
        id TEXT NOT NULL UNIQUE, type TEXT NOT NULL, camera TEXT NOT NULL, start REAL NOT NULL, "end" REAL,
        track_ids TEXT NOT NULL, details TEXT NOT NULL, snapshot TEXT, clip TEXT, clip_start REAL
    );
    CREATE INDEX events_by_time ON events (start, id, camera, type);
    CREATE INDEX open_events ON events (id) WHERE "end" IS NULL;
    CREATE TABLE outbox (number INTEGER PRIMARY KEY AUTOINCREMENT, destination TEXT NOT NULL, message TEXT NOT NULL);
    CREATE INDEX outbox_by_destination ON outbox (destination, number);
    """,
]


def connect(path: Path) -> sqlite3.Connection:
    """For writing: made or migrated as needed. A commit outlives a kill, and a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    database = sqlite3.connect(path, timeout=5, check_same_thread=False)
    try:
        version = _version(database, path)
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("PRAGMA synchronous = FULL")
        for number, script in enumerate(MIGRATIONS[version:], version + 1):
            database.executescript(f"BEGIN IMMEDIATE; {script} PRAGMA user_version = {number}; COMMIT;")
    except BaseException:
        database.close()
        raise
    return database


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """It may be written to meanwhile. A database that isn't there yet reads as an empty one."""
    try:
        address = f"{path.absolute().as_uri()}?mode=ro" if path.exists() else ":memory:"
        with closing(sqlite3.connect(address, uri=True, timeout=5)) as database:
            version = _version(database, path)
            if version == 0:
                with closing(sqlite3.connect(":memory:")) as empty:
                    empty.executescript("".join(MIGRATIONS))
                    yield empty
                return
            if version < len(MIGRATIONS):
                connect(path).close()
            yield database
    except sqlite3.Error as error:
        raise PalletwatchError(f"Cannot read {path}: {error}; check the file and its folder's permissions.") from error


def _version(database: sqlite3.Connection, path: Path) -> int:
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    if version > len(MIGRATIONS):
        raise PalletwatchError(f"{path} has format version {version}, not {len(MIGRATIONS)}; upgrade Palletwatch.")
    if version == 0 and database.execute("SELECT 1 FROM sqlite_master").fetchone():
        raise PalletwatchError(f"{path} is another program's database; move it, or choose another folder.")
    return version
