"""The cache of plans that were built and found to agree with FP32, and of TensorRT-RTX's kernels for them."""

import hashlib
import logging
import os
from dataclasses import dataclass
from pathlib import Path

from engines.cache import cache_folder

log = logging.getLogger(__name__)

# Raise it when the same model would be built differently, so that old plans are left behind.
BUILD_REVISION = 2
DIGEST_BYTES = 32
# Stored in place of a plan that disagreed, so that it isn't built again at every start.
REJECTED = b"rejected"


@dataclass(frozen=True, slots=True)
class PlanKey:
    """Whatever differs in any of these is another plan, so a stale one is never found."""

    graph_checksums: tuple[str, ...]
    precision: str
    canvas: tuple[int, int]
    max_batch: int
    library: str
    card: str
    revision: int = BUILD_REVISION

    @property
    def plan_path(self) -> Path:
        digest = hashlib.sha256(repr(self).encode()).hexdigest()[:24]
        return cache_folder() / "tensorrt" / f"{self.canvas[0]}x{self.canvas[1]}-{self.precision}-{digest}.plan"

    @property
    def runtime_cache_path(self) -> Path:
        return self.plan_path.with_suffix(".kernels")


def read_cache_file(path: Path) -> bytes | None:
    """None if it is missing or damaged. TensorRT may crash on damaged data, so it never sees any."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    data = stored[DIGEST_BYTES:]
    return data if hashlib.sha256(data).digest() == stored[:DIGEST_BYTES] else None


def write_cache_file(path: Path, data: bytes) -> None:
    partial = path.with_suffix(f".{os.getpid()}.partial")
    try:
        partial.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(hashlib.sha256(data).digest() + data)
        partial.replace(path)
    except OSError as error:
        log.warning("The engine can't be cached (%s); set PALLETWATCH_CACHE to a writable directory.", error)
