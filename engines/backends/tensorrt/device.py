"""A CUDA context, a stream and memory, through pycuda where it is installed, else cuda-bindings."""

import ctypes
import importlib
import importlib.util
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from engines.errors import EngineError


@dataclass(frozen=True, slots=True)
class Buffer:
    """Pinned bytes on the host, and the address of as many on the card."""

    host: NDArray[np.uint8]
    address: int


class Device(Protocol):
    """Made, used and closed by one thread. Copies are queued on `stream`; memory lasts until `close`."""

    name: str
    compute_capability: tuple[int, int]
    stream: int

    def push_context(self) -> AbstractContextManager[None]:
        """Make the CUDA context current on the calling thread, which may be any."""

    def allocate(self, size: int) -> Buffer: ...

    def upload(self, buffer: Buffer, size: int) -> None: ...

    def download(self, buffer: Buffer, size: int) -> None: ...

    def wait(self) -> None: ...

    def close(self) -> None: ...


def open_device() -> Device:
    return PyCudaDevice() if importlib.util.find_spec("pycuda") else BindingsDevice()


class PyCudaDevice:
    def __init__(self) -> None:
        cuda = self._cuda = importlib.import_module("pycuda.driver")
        cuda.init()
        device = cuda.Device(0)
        self.name = device.name()
        self.compute_capability = device.compute_capability()
        # The primary context is the one that TensorRT's runtime calls use.
        self._context = device.retain_primary_context()
        with ExitStack() as undo:
            undo.enter_context(self.push_context())
            self._stream = cuda.Stream()
            self.stream = int(self._stream.handle)
            undo.callback(delattr, self, "_stream")
            self._undo = undo.pop_all()

    @contextmanager
    def push_context(self) -> Iterator[None]:
        self._context.push()
        try:
            yield
        finally:
            # pycuda aborts the process at exit if a context is left pushed.
            self._context.pop()

    def allocate(self, size: int) -> Buffer:
        host = self._cuda.pagelocked_empty(size, np.uint8)
        self._undo.callback(host.base.free)
        memory = self._cuda.mem_alloc(size)
        self._undo.callback(memory.free)
        return Buffer(host, int(memory))

    def upload(self, buffer: Buffer, size: int) -> None:
        self._cuda.memcpy_htod_async(buffer.address, buffer.host[:size], self._stream)

    def download(self, buffer: Buffer, size: int) -> None:
        self._cuda.memcpy_dtoh_async(buffer.host[:size], buffer.address, self._stream)

    def wait(self) -> None:
        self._stream.synchronize()

    def close(self) -> None:
        self._undo.close()


class BindingsDevice:
    def __init__(self) -> None:
        self._cuda = importlib.import_module("cuda.bindings.driver")
        call, attribute = self._call, self._cuda.CUdevice_attribute
        call("cuInit", 0)
        device = call("cuDeviceGet", 0)
        self.name = call("cuDeviceGetName", 128, device).split(b"\0")[0].decode()
        major = call("cuDeviceGetAttribute", attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device)
        minor = call("cuDeviceGetAttribute", attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device)
        self.compute_capability = (major, minor)
        with ExitStack() as undo:
            self._context = call("cuDevicePrimaryCtxRetain", device)
            undo.callback(self._cuda.cuDevicePrimaryCtxRelease, device)
            undo.enter_context(self.push_context())
            self._stream = call("cuStreamCreate", 0)
            undo.callback(self._cuda.cuStreamDestroy, self._stream)
            self.stream = int(self._stream)
            self._undo = undo.pop_all()

    @contextmanager
    def push_context(self) -> Iterator[None]:
        self._call("cuCtxPushCurrent", self._context)
        try:
            yield
        finally:
            self._cuda.cuCtxPopCurrent()

    def _call(self, function: str, *arguments: Any) -> Any:
        status, *results = getattr(self._cuda, function)(*arguments)
        if status != self._cuda.CUresult.CUDA_SUCCESS:
            raise EngineError(f"CUDA's {function} gave {status.name}")
        return results[0] if results else None

    def allocate(self, size: int) -> Buffer:
        pinned = self._call("cuMemAllocHost", size)
        self._undo.callback(self._cuda.cuMemFreeHost, pinned)
        memory = self._call("cuMemAlloc", size)
        self._undo.callback(self._cuda.cuMemFree, memory)
        return Buffer(np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(int(pinned))), int(memory))

    def upload(self, buffer: Buffer, size: int) -> None:
        self._call("cuMemcpyHtoDAsync", buffer.address, buffer.host.ctypes.data, size, self._stream)

    def download(self, buffer: Buffer, size: int) -> None:
        self._call("cuMemcpyDtoHAsync", buffer.host.ctypes.data, buffer.address, size, self._stream)

    def wait(self) -> None:
        self._call("cuStreamSynchronize", self._stream)

    def close(self) -> None:
        self._undo.close()
