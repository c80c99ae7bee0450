"""One loaded plan with its execution context."""

import math
from pathlib import Path

import numpy as np

from engines.backends.protocol import Candidates, Frames
from engines.backends.tensorrt.device import Buffer, Device
from engines.backends.tensorrt.library import Library
from engines.backends.tensorrt.runtime_cache import RuntimeCache
from engines.errors import EngineError

INPUT, OUTPUT = "frames", "candidates"


class Session:
    """Used only while the device's context is current. Sessions run one at a time, so they can share two buffers."""

    def __init__(
        self,
        library: Library,
        device: Device,
        plan: bytes,
        *,
        frames: Buffer,
        candidates: Buffer,
        runtime_cache_path: Path,
    ) -> None:
        self._library = library
        self._device = device
        self._frames = frames
        self._candidates = candidates
        api = library.api
        require = library.require
        self._runtime = library.create_runtime()
        self._engine = require(self._runtime.deserialize_cuda_engine(plan), "load the engine")
        types = [self._engine.get_tensor_dtype(name) for name in (INPUT, OUTPUT)]
        if types != [api.DataType.UINT8, api.DataType.FLOAT]:
            raise EngineError(f"the engine takes {types[0]} and gives {types[1]}, not UINT8 and FLOAT")
        self._runtime_cache = RuntimeCache(library, self._engine, runtime_cache_path) if library.is_rtx else None
        configs = [self._runtime_cache.config] if self._runtime_cache else []
        self._context = require(self._engine.create_execution_context(*configs), "make an execution context")
        self._save_runtime_cache()
        require(self._context.set_tensor_address(INPUT, frames.address), "bind the input")
        require(self._context.set_tensor_address(OUTPUT, candidates.address), "bind the output")

    def infer(self, frames: Frames) -> Candidates:
        require = self._library.require
        require(self._context.set_input_shape(INPUT, frames.shape), f"take frames of shape {frames.shape}")
        shape = tuple(self._context.get_tensor_shape(OUTPUT))
        size = math.prod(shape) * np.dtype(np.float32).itemsize
        if not 0 < size <= len(self._candidates.host):
            raise EngineError(f"the engine's output has the unexpected shape {shape}")
        self._frames.host[: frames.size] = frames.reshape(-1)
        self._device.upload(self._frames, frames.size)
        require(self._context.execute_async_v3(self._device.stream), "run the engine")
        self._device.download(self._candidates, size)
        self._device.wait()
        return self._candidates.host[:size].view(np.float32).reshape(shape).copy()

    def close(self) -> None:
        """In the order that TensorRT demands, and while the CUDA context still lives."""
        self._save_runtime_cache()
        del self._context, self._runtime_cache, self._engine, self._runtime

    def _save_runtime_cache(self) -> None:
        if self._runtime_cache:
            self._runtime_cache.save()
