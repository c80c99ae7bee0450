"""A strict stand-in for a CUDA card, behind the pycuda and cuda-bindings interfaces.

It refuses what a card would punish: use from a thread without the context, unpinned or overrun buffers.
Work only happens at a synchronisation, so reading too early gives rubbish. It proves nothing about hardware.
"""

import enum
import threading
from types import SimpleNamespace

import numpy as np

STREAM = 0x57


class FakeCard:
    def __init__(self):
        self.name = "Fake RTX"
        self.compute_capability = (8, 6)
        self.context_threads = set()
        self.memory, self.pinned, self.queue = {}, {}, []
        self.engines = 0

    def is_context_current(self):
        return threading.current_thread() in self.context_threads

    def check_thread(self):
        assert self.is_context_current(), "the context is not current on this thread"

    def push(self):
        assert not self.is_context_current()
        self.context_threads.add(threading.current_thread())

    def pop(self):
        self.context_threads.remove(threading.current_thread())

    def allocate(self, pool, size):
        self.check_thread()
        block = np.full(size, 0xFF, np.uint8)
        pool[block.ctypes.data] = block
        return block.ctypes.data

    def free(self, pool, address):
        self.check_thread()
        del pool[address]

    def enqueue(self, stream, work):
        self.check_thread()
        assert stream == STREAM
        self.queue.append(work)

    def copy(self, target, source, size, stream):
        assert size <= min(len(target), len(source))
        self.enqueue(stream, lambda: np.copyto(target[:size], source[:size]))

    def synchronise(self):
        self.check_thread()
        while self.queue:
            self.queue.pop(0)()

    def assert_released(self):
        assert (self.context_threads, self.memory, self.pinned, self.engines) == (set(), {}, {}, 0)


def cuda_bindings(card):
    result = enum.Enum("CUresult", "CUDA_SUCCESS")
    attribute = enum.IntEnum(
        "CUdevice_attribute",
        "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR",
    )
    calls = {
        "cuInit": lambda flags: None,
        "cuDeviceGet": lambda ordinal: ordinal,
        "cuDeviceGetName": lambda length, device: card.name.encode().ljust(length, b"\0"),
        "cuDeviceGetAttribute": lambda which, device: card.compute_capability[which - 1],
        "cuDevicePrimaryCtxRetain": lambda device: "context",
        "cuDevicePrimaryCtxRelease": lambda device: None,
        "cuCtxPushCurrent": lambda context: card.push(),
        "cuCtxPopCurrent": card.pop,
        "cuStreamCreate": lambda flags: card.check_thread() or STREAM,
        "cuStreamDestroy": lambda stream: card.check_thread(),
        "cuStreamSynchronize": lambda stream: card.synchronise(),
        "cuMemAllocHost": lambda size: card.allocate(card.pinned, size),
        "cuMemAlloc": lambda size: card.allocate(card.memory, size),
        "cuMemFreeHost": lambda address: card.free(card.pinned, address),
        "cuMemFree": lambda address: card.free(card.memory, address),
        "cuMemcpyHtoDAsync": lambda to, host, size, stream: card.copy(card.memory[to], card.pinned[host], size, stream),
        "cuMemcpyDtoHAsync": lambda host, at, size, stream: card.copy(card.pinned[host], card.memory[at], size, stream),
    }

    def with_status(call):
        return lambda *arguments: (result.CUDA_SUCCESS, *(each for each in [call(*arguments)] if each is not None))

    return SimpleNamespace(
        CUresult=result, CUdevice_attribute=attribute, **{name: with_status(call) for name, call in calls.items()}
    )


def pycuda(card):
    class Pinned:
        def __init__(self, size):
            self.address = card.allocate(card.pinned, size)
            self.__array_interface__ = card.pinned[self.address].__array_interface__

        def free(self):
            card.free(card.pinned, self.address)

    class Allocation:
        def __init__(self, size):
            self.address = card.allocate(card.memory, size)

        def __int__(self):
            return self.address

        def free(self):
            card.free(card.memory, self.address)

    def pinned(array):
        return card.pinned[array.ctypes.data]

    context = SimpleNamespace(push=card.push, pop=card.pop)
    device = SimpleNamespace(
        name=lambda: card.name,
        compute_capability=lambda: card.compute_capability,
        retain_primary_context=lambda: context,
    )
    return SimpleNamespace(
        init=lambda: None,
        Device=lambda ordinal: device,
        Stream=lambda: card.check_thread() or SimpleNamespace(handle=STREAM, synchronize=card.synchronise),
        pagelocked_empty=lambda size, dtype: np.asarray(Pinned(size)),
        mem_alloc=Allocation,
        memcpy_htod_async=lambda to, host, stream: card.copy(card.memory[to], pinned(host), host.nbytes, stream.handle),
        memcpy_dtoh_async=lambda host, at, stream: card.copy(pinned(host), card.memory[at], host.nbytes, stream.handle),
    )
