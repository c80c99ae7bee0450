"""Round weights so that their errors cancel on real pictures, by the method of GPTQ (Frantar et al., 2022).

A filter's inputs rise and fall together, so what one weight loses by rounding, those not yet rounded can make up.
Rounded one by one, an edge filter would no longer sum to zero, and would answer to brightness as well.
"""

import math
from collections.abc import Collection, Sequence

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from threadpoolctl import threadpool_limits

from engines.backends.protocol import Frames
from training.quantising.convolutions import Convolution, Floats, inputs_of, own_convolutions

STEPS = 127
# Time and memory grow with the square of a filter's size, so larger ones are left to be rounded plainly.
MAX_FILTER_WEIGHTS = 600
FRAMES, PATCHES_A_FRAME = 24, 1000
DAMPING = 0.01


def round_weights(model: onnx.ModelProto, frames: Sequence[Frames], skipped: Collection[str], seven_bits: bool) -> None:
    """Put weights on the grid that NNCF will give them. `skipped` names nodes. Depthwise ones keep eight bits."""
    convolutions = [
        each
        for each in own_convolutions(model.graph)
        if each.node.name not in skipped and each.filters[0, 0].size <= MAX_FILTER_WEIGHTS
    ]
    moments = [np.zeros(()) for _ in convolutions]
    # Over thousands of small products, BLAS's threads wait on each other so much that a busy machine takes minutes.
    with threadpool_limits(1, "blas"):
        for values in inputs_of(model, convolutions, frames[:: math.ceil(len(frames) / FRAMES)]):
            moments = [total + _moments(each, x) for total, each, x in zip(moments, convolutions, values, strict=True)]
        for each, own in zip(convolutions, moments, strict=True):
            groups, outputs, inputs, _ = each.filters.shape
            steps = STEPS / 2 if seven_bits and inputs > 1 else STEPS
            each.set_filters(round_compensating(each.filters.reshape(groups, outputs, -1), own, steps))


def round_compensating(filters: Floats, moments: Floats, steps: float) -> Floats:
    """(groups, outputs, n) filters, each on a grid with its largest weight at `steps`.

    `moments` are (groups, n, n): the summed products of the filters' inputs.
    """
    step = np.abs(filters).max(axis=2, keepdims=True).clip(1e-12).astype(float) / steps
    exact = filters / step
    sets_the_grid, weights = np.abs(exact) > steps - 1e-3, exact.copy()
    damping = DAMPING * moments.diagonal(axis1=1, axis2=2).mean(axis=1).clip(1e-12)
    damped = moments + damping[:, None, None] * np.eye(moments.shape[1])
    # Column i, from the diagonal down, says how the weights from i on best take up an error in weight i.
    shares = np.linalg.cholesky(np.linalg.inv(damped))
    for i in range(weights.shape[2]):
        nearest = weights[..., i].round().clip(-int(steps), int(steps))
        error = weights[..., i] - np.where(sets_the_grid[..., i], exact[..., i], nearest)
        weights[..., i:] -= error[..., None] * (shares[:, i:, i] / shares[:, i, i, None])[:, None]
    return np.asarray(weights * step)


def _moments(convolution: Convolution, value: Floats) -> Floats:
    kernel = convolution.kernel
    padded = np.pad(value, [(0, 0), *((side // 2, side // 2) for side in kernel)])
    stride = max(1, math.isqrt(value[0].size // PATCHES_A_FRAME))
    patches = sliding_window_view(padded, kernel, axis=(1, 2))[:, ::stride, ::stride]
    columns = patches.transpose(0, 3, 4, 1, 2).reshape(convolution.groups, -1, patches[0, ..., 0, 0].size)
    return np.asarray(columns @ columns.transpose(0, 2, 1))
