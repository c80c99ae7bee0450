"""Darknet's `.weights` format: a short header, then each convolution's numbers as little-endian floats."""

import struct
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from engines.errors import SettingsError
from engines.networks.network import Network

VERSION = struct.Struct("<3i")
FLOAT = np.dtype("<f4")
# Normalisation adds 1e-6 to each variance in OpenCV's reader, and 1e-5 in PyTorch.
VARIANCE_SHIFT = 1e-6 - 1e-5


def file_tensors(network: Network) -> list[list[Tensor]]:
    """Each convolution's tensors, as the file orders them."""
    modules = [module for stage in network.stages() for module in stage.modules()]
    layers = []
    for module, norm in pairwise([*modules, None]):
        if isinstance(module, nn.Conv2d):
            normalised = isinstance(norm, nn.BatchNorm2d)
            names = ("bias", "weight", "running_mean", "running_var") if normalised else ("bias",)
            layers.append([*(getattr(norm if normalised else module, name) for name in names), module.weight])
    return layers


def size_of(layers: list[list[Tensor]]) -> int:
    return sum(tensor.numel() for layer in layers for tensor in layer)


def stored_size(path: Path) -> float:
    """How many numbers the file holds. It is a fraction if the file ends within one."""
    return (path.stat().st_size - _header_bytes(path)) / FLOAT.itemsize


def _header_bytes(path: Path) -> int:
    if not path.is_file():
        raise SettingsError(f"{path} is not a file; give a Darknet .weights file.")
    with path.open("rb") as file:
        major, minor, _ = VERSION.unpack(file.read(VERSION.size).ljust(VERSION.size, b"\xff"))
    if not (0 <= major < 1000 and 0 <= minor < 1000):
        raise SettingsError(f"{path} has no Darknet header; give a .weights file that Darknet wrote.")
    # The count of pictures seen follows, which grew to 64 bits in version 0.2.
    return VERSION.size + (8 if major * 10 + minor >= 2 else 4)


@torch.no_grad()
def read_weights(path: Path, layers: list[list[Tensor]]) -> None:
    """Fill these layers from the start of the file."""
    with path.open("rb") as file:
        file.seek(_header_bytes(path))
        for number, layer in enumerate(layers, 1):
            for tensor in layer:
                tensor.copy_(torch.from_numpy(np.fromfile(file, FLOAT, tensor.numel())).view_as(tensor))
            variances = layer[3:-1]
            if not all(each.isfinite().all() for each in layer) or any(each.min() < 0 for each in variances):
                raise SettingsError(
                    f"{path} has impossible numbers in convolution {number}; it is damaged, is for another network, "
                    "or its training diverged. Give another file, such as an earlier one of that run."
                )
            for variance in variances:
                variance += VARIANCE_SHIFT


def write_weights(path: Path, layers: list[list[Tensor]]) -> None:
    with path.open("wb") as file:
        file.write(VERSION.pack(0, 2, 5) + bytes(8))
        for layer in layers:
            stored = [*layer[:-1][:3], *(variance - VARIANCE_SHIFT for variance in layer[3:-1]), layer[-1]]
            file.writelines(tensor.detach().numpy().astype(FLOAT).tobytes() for tensor in stored)
