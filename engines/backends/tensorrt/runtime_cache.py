"""TensorRT-RTX compiles kernels when an execution context is made, and more as it runs. This keeps them on disk."""

from pathlib import Path
from typing import Any

from engines.backends.tensorrt.library import Library
from engines.backends.tensorrt.plans import read_cache_file, write_cache_file


class RuntimeCache:
    """Create the execution context with `config`, and keep this object for as long as that context."""

    def __init__(self, library: Library, engine: Any, path: Path) -> None:
        self._path = path
        self.config = library.require(engine.create_runtime_config(), "make a runtime configuration")
        self._cache = library.require(self.config.create_runtime_cache(), "make a runtime cache")
        if stored := read_cache_file(path):
            # Data from another driver or GPU is rejected, which leaves the cache empty.
            self._cache.deserialize(stored)
        library.require(self.config.set_runtime_cache(self._cache), "set the runtime cache")

    def save(self) -> None:
        serialised = self._cache.serialize()
        if serialised is not None:
            write_cache_file(self._path, bytes(serialised))
