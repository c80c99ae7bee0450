"""Derive the FP16 graph: the network in FP16, and box decoding left in FP32."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

# These take scales or shapes after their first input, which must keep their types.
TYPED_BY_FIRST_INPUT = {"Resize"}


def convolution_values(graph: onnx.GraphProto, among: set[str]) -> set[str]:
    """Those of the named values that convolutions give or depend on: the network, without its box decoding."""
    found: set[str] = set()
    # Nodes are sorted, so one backward pass finds them all.
    for node in reversed(graph.node):
        if node.op_type == "Conv" or found.intersection(node.output):
            inputs = node.input[:1] if node.op_type in TYPED_BY_FIRST_INPUT else node.input
            found.update(among.intersection((*inputs, *node.output)))
    return found


def to_half_precision(model: onnx.ModelProto) -> onnx.ModelProto:
    """Everything that feeds a convolution becomes FP16. What follows the last ones reads FP32 casts."""
    model = onnx.shape_inference.infer_shapes(model)
    graph = model.graph
    floats = {value.name for value in graph.value_info if value.type.tensor_type.elem_type == TensorProto.FLOAT}
    weights = {tensor.name: tensor for tensor in graph.initializer if tensor.data_type == TensorProto.FLOAT}

    half = convolution_values(graph, floats | weights.keys())
    for name in half & weights.keys():
        _halve(weights[name])
    nodes: list[onnx.NodeProto] = []
    widened: set[str] = set()
    for node in graph.node:
        if half.intersection(node.output):
            for attribute in node.attribute:
                if node.op_type == "Cast" and attribute.name == "to":
                    attribute.i = TensorProto.FLOAT16
                elif attribute.type == onnx.AttributeProto.TENSOR:
                    _halve(attribute.t)
        else:
            for index, name in enumerate(node.input):
                if name in half:
                    if name not in widened:
                        widened.add(name)
                        nodes.append(helper.make_node("Cast", [name], [f"{name}/fp32"], to=TensorProto.FLOAT))
                    node.input[index] = f"{name}/fp32"
        nodes.append(node)
    halved = helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer)
    return helper.make_model(halved, opset_imports=model.opset_import, ir_version=model.ir_version)


def _halve(tensor: TensorProto) -> None:
    tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), tensor.name))
