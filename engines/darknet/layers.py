"""What each kind of Darknet layer computes. A layer is made from its section and its inputs' channel counts."""

from collections.abc import Callable
from functools import partial, reduce

import torch
from torch import Tensor, nn
from torch.nn import functional

from engines.darknet.cfg import Section
from engines.networks.layers import Activation, batch_norm, leaky, relu

MAX_LAYER_WEIGHTS = 10**8
ACTIVATIONS: dict[str, Activation] = {
    "linear": nn.Identity,
    "leaky": leaky,
    "mish": nn.Mish,
    "relu": relu,
    "relu6": nn.ReLU6,
    "swish": nn.SiLU,
    "logistic": nn.Sigmoid,
    "tanh": nn.Tanh,
    "elu": nn.ELU,
}


class Merge(nn.Module):
    """A layer without weights, of any number of inputs."""

    def __init__(self, function: Callable[[tuple[Tensor, ...]], Tensor], activation: Activation = nn.Identity) -> None:
        super().__init__()
        self.function, self.activation = function, activation()

    def forward(self, *inputs: Tensor) -> Tensor:
        merged: Tensor = self.activation(self.function(inputs))
        return merged


def _activation(section: Section, default: str) -> Activation:
    if (name := section.options.get("activation", default)) not in ACTIVATIONS:
        raise section.error(f"has activation={name}, which is not supported", f"use one of {', '.join(ACTIVATIONS)}")
    return ACTIVATIONS[name]


def convolution(section: Section, inputs: int, filters: int, bias: bool) -> nn.Conv2d:
    size, groups = section.integer("size", 1, 1, 64), section.integer("groups", 1, 1)
    dilation = section.integer("dilation", 1, 1, 64)
    padding = size // 2 if section.integer("pad", 0) else section.integer("padding", 0, 0, 64)
    if inputs * filters * size**2 // groups > MAX_LAYER_WEIGHTS:
        raise section.error(f"has over {MAX_LAYER_WEIGHTS:,} weights")
    stride = section.integer("stride", 1, 1, 64)
    return nn.Conv2d(inputs, filters, size, stride, padding * dilation, dilation, groups, bias)


def _convolutional(section: Section, channels: list[int]) -> nn.Module:
    filters, normalised = section.integer("filters", 1, 1), section.integer("batch_normalize", 0)
    return nn.Sequential(
        convolution(section, channels[0], filters, bias=not normalised),
        batch_norm(filters) if normalised else nn.Identity(),
        _activation(section, "logistic")(),
    )


def _maxpool(section: Section, channels: list[int]) -> nn.Module:
    stride = section.integer("stride", 1, 1, 64)
    size = section.integer("size", stride, 1, 64)
    padding = section.integer("padding", size - 1, 0, size - 1)
    before, extra = divmod(padding, 2)
    if not extra or size == stride == 2:
        return nn.MaxPool2d(size, stride, before, ceil_mode=bool(extra))
    # Darknet pads the right and the bottom more. A repeated edge never changes a maximum.
    return nn.Sequential(nn.ReplicationPad2d((0, 1, 0, 1)), nn.MaxPool2d(size, stride, before))


def _route(section: Section, channels: list[int]) -> nn.Module:
    groups = section.integer("groups", 1, 1)
    group = section.integer("group_id", 0, 0, groups - 1)
    if any(count % groups for count in channels):
        raise section.error(f"can't split its inputs into {groups} groups")
    return Merge(partial(_join, [slice(count // groups * group, count // groups * (group + 1)) for count in channels]))


def _join(shares: list[slice], inputs: tuple[Tensor, ...]) -> Tensor:
    parts = [x if share == slice(0, int(x.shape[1])) else x[:, share] for x, share in zip(inputs, shares, strict=True)]
    return torch.cat(parts, dim=1) if len(parts) > 1 else parts[0]


def _add(total: Tensor, other: Tensor) -> Tensor:
    """Where the channel counts differ, the first input's count holds."""
    lacking = int(total.shape[1]) - int(other.shape[1])
    if lacking < 0:
        return total + other[:, :lacking]
    return total + (functional.pad(other, (0, 0, 0, 0, 0, lacking)) if lacking else other)


LAYERS: dict[str, Callable[[Section, list[int]], nn.Module]] = {
    "convolutional": _convolutional,
    "maxpool": _maxpool,
    "route": _route,
    "shortcut": lambda section, _: Merge(partial(reduce, _add), _activation(section, "linear")),
    "upsample": lambda section, _: nn.Upsample(scale_factor=section.integer("stride", 2, 1, 32)),
    "avgpool": lambda *_: nn.AdaptiveAvgPool2d(1),
    "scale_channels": lambda section, _: Merge(partial(reduce, torch.mul), _activation(section, "linear")),
    "sam": lambda section, _: Merge(partial(reduce, torch.mul), _activation(section, "linear")),
    "dropout": lambda *_: nn.Identity(),
    "yolo": lambda *_: nn.Identity(),
}
