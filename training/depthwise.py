"""Depthwise gradients from the kernels that CPUs have fast versions of.

oneDNN falls back to code up to a hundred times slower for the input's gradient at stride 2 and for
the weight's gradient past three columns. Left alone, those take over half of the edge model's step.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.grad import conv2d_weight

FAST_COLUMNS = 3


class DepthwiseConvolution(torch.autograd.Function):
    """For odd square kernels of up to five, padded by half."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, stride: int) -> Tensor:
        context.save_for_backward(x, weight)
        context.stride = stride
        return functional.conv2d(x, weight, None, stride, weight.shape[2] // 2, groups=len(weight))

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        (x, weight), stride = context.saved_tensors, context.stride
        channels, kernel = len(weight), weight.shape[2]
        gradient = spread = gradients[0].contiguous(memory_format=torch.channels_last)
        if stride > 1:
            spread = torch.zeros_like(x)
            spread[..., ::stride, ::stride] = gradient
        for_x = functional.conv2d(spread, weight.flip(2, 3), None, 1, kernel // 2, groups=channels)

        def for_columns(inputs: Tensor, padding: int | tuple[int, int]) -> Tensor:
            shape = (channels, 1, kernel, FAST_COLUMNS)
            found: Tensor = conv2d_weight(inputs, shape, gradient, stride, padding, groups=channels)  # type: ignore[no-untyped-call]
            return found

        if kernel == FAST_COLUMNS:
            return for_x, for_columns(x, 1), None
        left, right = (for_columns(functional.pad(x, sides), (2, 0)) for sides in ((2, 0), (0, 2)))
        return for_x, torch.cat([left, right[..., 1:]], dim=3), None


def use_fast_depthwise(network: nn.Module) -> None:
    for layer in network.modules():
        if (
            isinstance(layer, nn.Conv2d)
            and 1 < layer.groups == layer.in_channels == layer.out_channels
            and (layer.kernel_size, layer.padding) in (((3, 3), (1, 1)), ((5, 5), (2, 2)))
            and layer.dilation == (1, 1)
            and layer.bias is None
        ):
            layer.forward = partial(_forward, layer)  # type: ignore[method-assign]


def _forward(layer: nn.Conv2d, x: Tensor) -> Tensor:
    if torch.is_autocast_enabled("cpu"):
        x = x.to(torch.get_autocast_dtype("cpu"))
    result: Tensor = DepthwiseConvolution.apply(x, layer.weight.to(x.dtype), layer.stride[0])
    return result
