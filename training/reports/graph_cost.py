"""A model's size and arithmetic, read from its ONNX graph, so that models without PyTorch weights have them too."""

import json
import math
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx

from engines.backends.onnxruntime import onnxruntime  # type: ignore[attr-defined]
from engines.images import Rgb

FLOATS = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16, onnx.TensorProto.BFLOAT16)


def count_parameters(graph: bytes) -> int:
    """Stored weights. Export folds each normalisation into its convolution, so a little fewer than training has."""
    return sum(
        math.prod(each.dims) for each in _weights(onnx.load_from_string(graph).graph) if each.data_type in FLOATS
    )


def count_flops(graph: bytes, canvas: Rgb) -> int:
    """Two for each multiply-add of the convolutions and matrix products, on one frame.

    The shapes come from a profiled run, since a two-stage detector's depend on what it finds.
    """
    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        # Prepacked weights are left out of the profile.
        options.add_session_config_entry("session.disable_prepacking", "1")
        options.enable_profiling, options.profile_file_prefix = True, str(Path(folder) / "profile")
        options.log_severity_level = 3
        session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        session.run(None, {session.get_inputs()[0].name: canvas[np.newaxis]})
        events = json.loads(Path(session.end_profiling()).read_bytes())
    nodes = (event["args"] for event in events if "output_type_shape" in event.get("args", ()))
    return 2 * sum(
        _multiply_adds(node["op_name"], _shapes(node["input_type_shape"]), _shapes(node["output_type_shape"]))
        for node in nodes
    )


def _weights(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    yield from graph.initializer
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _weights(attribute.g)


def _shapes(typed: list[dict[str, list[int]]]) -> list[list[int]]:
    return [shape for each in typed for shape in each.values()]


def _multiply_adds(operator: str, inputs: list[list[int]], outputs: list[list[int]]) -> int:
    match operator:
        case "Conv":
            return math.prod(outputs[0]) * math.prod(inputs[1][1:])
        case "ConvTranspose":
            return math.prod(inputs[0]) * math.prod(inputs[1][1:])
        case "MatMul":
            return math.prod(outputs[0]) * inputs[0][-1]
        case "Gemm":
            return math.prod(inputs[0]) * outputs[0][1]
    return 0
