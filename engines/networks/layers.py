"""Convolutions with batch normalisation and an activation."""

from collections.abc import Callable
from functools import partial

from torch import nn

Activation = Callable[[], nn.Module]

leaky: Activation = partial(nn.LeakyReLU, 0.1, inplace=True)
relu: Activation = partial(nn.ReLU, inplace=True)


def batch_norm(channels: int) -> nn.BatchNorm2d:
    return nn.BatchNorm2d(channels, momentum=0.03)


def conv(
    inputs: int, outputs: int, kernel: int = 1, stride: int = 1, *, activation: Activation, groups: int = 1
) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False),
        batch_norm(outputs),
        activation(),
    )


def separable(inputs: int, outputs: int, kernel: int, stride: int, *, activation: Activation) -> nn.Sequential:
    """A depthwise then a pointwise convolution: a spatial one at a fraction of its cost."""
    return nn.Sequential(
        conv(inputs, inputs, kernel, stride, activation=nn.Identity, groups=inputs),
        conv(inputs, outputs, activation=activation),
    )
