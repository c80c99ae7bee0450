"""An ONNX graph's convolutions: their weights, and what reaches them from real frames."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

from engines.backends.onnxruntime import onnxruntime  # type: ignore[attr-defined]
from engines.backends.protocol import Frames

Floats = NDArray[np.floating[Any]]


@dataclass(frozen=True, slots=True)
class Convolution:
    """`tensors` are the graph's own: the weights, then the bias if there is one."""

    node: onnx.NodeProto
    tensors: list[onnx.TensorProto]

    @property
    def groups(self) -> int:
        return next((each.i for each in self.node.attribute if each.name == "group"), 1)

    @property
    def kernel(self) -> tuple[int, ...]:
        return tuple(self.tensors[0].dims[2:])

    @property
    def filters(self) -> Floats:
        """(groups, outputs in a group, inputs in a group, places in the kernel)."""
        weights = numpy_helper.to_array(self.tensors[0])
        return weights.reshape(self.groups, len(weights) // self.groups, weights.shape[1], -1)

    def set_filters(self, filters: Floats) -> None:
        _overwrite(self.tensors[0], filters)

    def scale_inputs(self, factors: Floats) -> None:
        self.set_filters(self.filters * factors.reshape(self.groups, 1, -1, 1))

    def scale_outputs(self, factors: Floats) -> None:
        for tensor in self.tensors:
            _overwrite(tensor, numpy_helper.to_array(tensor).reshape(len(factors), -1) * factors[:, None])


def own_convolutions(graph: onnx.GraphProto) -> list[Convolution]:
    """Those that share no weights with another node, and so can be changed alone."""
    uses = Counter(name for node in graph.node for name in node.input)
    tensors = {tensor.name: tensor for tensor in graph.initializer if uses[tensor.name] == 1}
    return [
        Convolution(node, [tensors[name] for name in node.input[1:]])
        for node in graph.node
        if node.op_type == "Conv" and all(name in tensors for name in node.input[1:])
    ]


def inputs_of(
    model: onnx.ModelProto, convolutions: Sequence[Convolution], frames: Sequence[Frames]
) -> Iterator[list[Floats]]:
    """For each batch of one frame, every convolution's (channels, rows, columns) input."""
    names = [each.node.input[0] for each in convolutions]
    if not (distinct := sorted(set(names))):
        return
    opened = onnx.ModelProto()
    opened.CopyFrom(model)
    opened.graph.output.extend(onnx.ValueInfoProto(name=name) for name in distinct)
    session = onnxruntime.InferenceSession(opened.SerializeToString(), providers=["CPUExecutionProvider"])
    for frame in frames:
        values = dict(zip(distinct, session.run(distinct, {"frames": frame}), strict=True))
        yield [values[name][0] for name in names]


def _overwrite(tensor: onnx.TensorProto, values: Floats) -> None:
    tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float32).reshape(tensor.dims), tensor.name))
