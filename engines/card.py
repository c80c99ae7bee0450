"""Whether there is a usable NVIDIA GPU, and if not why, asked without importing any GPU library."""

import ctypes
import os
import sys
from pathlib import Path

DEVICE_DIRECTORY = Path("/dev")
PCI_DIRECTORY = Path("/sys/bus/pci/devices")
# A desktop GPU's device nodes, then a Jetson's.
NVIDIA_NODE_PATTERNS = ("nvidiactl", "nvidia[0-9]*", "nvmap", "nvhost-ctrl-gpu", "nvgpu/igpu0/ctrl")
RENDER_NODE_PATTERN = "dri/renderD*"
NVIDIA_VENDOR_ID = "0x10de"
DISPLAY_CLASS_PREFIX = "0x03"
CUDA_ERROR_STUB_LIBRARY = 34
CUDA_ERROR_NO_DEVICE = 100


def has_card() -> bool:
    driver = _load_driver()
    return driver is not None and driver.cuInit(0) == 0


def get_driver_cuda_version() -> tuple[int, int] | None:
    """The newest CUDA (major, minor) that the driver supports; None without a driver."""
    driver = _load_driver()
    version = ctypes.c_int()
    if driver is None or driver.cuDriverGetVersion(ctypes.byref(version)) != 0:
        return None
    return version.value // 1000, version.value % 1000 // 10


def get_driver_error() -> str | None:
    """Why a GPU that is present can't be used, with the remedy. None if CUDA starts, or if there is no GPU."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    driver = _load_driver()
    status = CUDA_ERROR_NO_DEVICE if driver is None else driver.cuInit(0)
    if status == 0:
        return None
    nodes = [node for pattern in NVIDIA_NODE_PATTERNS for node in DEVICE_DIRECTORY.glob(pattern)]
    if status in (CUDA_ERROR_NO_DEVICE, CUDA_ERROR_STUB_LIBRARY) and not nodes and not _has_pci_gpu():
        return None
    if driver is None:
        return "an NVIDIA GPU is present, but its driver is not installed; install it (in Docker, add --gpus all)"
    if (DEVICE_DIRECTORY / "nvmap").exists():  # only a Jetson's CUDA opens the render nodes
        nodes += DEVICE_DIRECTORY.glob(RENDER_NODE_PATTERN)
    for node in nodes:
        if not os.access(node, os.R_OK | os.W_OK):
            return f"this user cannot open {node}; add the user to its group (on a Jetson, `video` and `render`)"
    return f"the NVIDIA driver does not start (cuInit returned {status}); run nvidia-smi, then reboot or reinstall it"


def _load_driver() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None


def _has_pci_gpu() -> bool:
    return any(
        vendor_file.read_text().strip() == NVIDIA_VENDOR_ID
        and vendor_file.with_name("class").read_text().startswith(DISPLAY_CLASS_PREFIX)
        for vendor_file in PCI_DIRECTORY.glob("*/vendor")
    )
