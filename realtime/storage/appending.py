"""Append to a file so that it only ever holds whole pieces."""

import os
from pathlib import Path


def append_whole(path: Path, data: bytes, new: bool = False, sync: bool = False) -> None:
    """One write, which outlives the process; with `sync`, a power cut too.

    If the disk fills part way, the part is taken back.
    A file that is not `new` must exist: writing on after someone deleted it would leave a tail without a head.
    """
    with path.open("xb" if new else "r+b", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        try:
            rest = memoryview(data)
            while rest:
                rest = rest[file.write(rest) :]
            if sync:
                os.fsync(file.fileno())
        except OSError:
            file.truncate(size)
            if new:
                file.close()
                path.unlink()
            raise
