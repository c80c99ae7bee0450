"""Bring a value's channels nearer to one range, without changing what the graph computes.

INT8 has one step for all the channels of a value, so a few large ones leave the rest next to no steps. Here a small
channel is enlarged by the convolutions that make it, and shrunk again by those that read it.
"""

from collections.abc import Sequence

import numpy as np
import onnx

from engines.backends.protocol import Frames
from training.quantising.convolutions import inputs_of, own_convolutions

# Scaling all the inputs of one of these scales its output alike.
PROPORTIONAL = ("Add", "LeakyRelu", "Relu")
MAX_GAIN = 8


def equalise(model: onnx.ModelProto, frames: Sequence[Frames]) -> None:
    convolutions = own_convolutions(model.graph)
    streams = _streams(model.graph, {each.node.output[0] for each in convolutions})
    readers = [each for each in convolutions if any(each.node.input[0] in stream for stream in streams)]
    peaks = [[np.abs(value).max(axis=(1, 2)) for value in values] for values in inputs_of(model, readers, frames)]
    for stream in streams:
        own = [index for index, each in enumerate(readers) if each.node.input[0] in stream]
        peak = np.max([frame[index] for frame in peaks for index in own], axis=0).clip(1e-12)
        # The square root leaves half the imbalance, since the readers' weights, also rounded, take on what is removed.
        gain = np.sqrt(peak.max() / peak).clip(max=MAX_GAIN)
        for each in convolutions:
            if each.node.output[0] in stream:
                each.scale_outputs(gain)
            if each.node.input[0] in stream:
                each.scale_inputs(1 / gain)


def _streams(graph: onnx.GraphProto, convolved: set[str]) -> list[frozenset[str]]:
    """The sets of values that must be scaled together, and that only the convolutions giving `convolved` read."""
    stream_of = {name: frozenset([name]) for name in convolved}
    for node in graph.node:
        if node.op_type in PROPORTIONAL and all(name in stream_of for name in node.input):
            joined = frozenset(node.output).union(*(stream_of[name] for name in node.input))
            stream_of.update(dict.fromkeys(joined, joined))
    read_by_others = {name for node in graph.node if node.output[0] not in stream_of for name in node.input}
    read_by_others |= {output.name for output in graph.output}
    return sorted({stream for stream in stream_of.values() if stream.isdisjoint(read_by_others)}, key=min)
