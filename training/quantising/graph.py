"""Derive an INT8 graph with NNCF: the convolutions in Q/DQ form, and box decoding left in FP32."""

import io
import logging
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import numpy_helper

from engines.backends.protocol import Frames
from engines.half_precision import convolution_values
from engines.images import ArrayImage
from engines.letterbox import place
from engines.spec import ModelSpec
from training.example import Example
from training.quantising.equalising import equalise
from training.quantising.rounding import round_weights

CALIBRATION_PICTURES = 128
# TensorRT takes only symmetric, signed values. Only OpenVINO has fast kernels for a range per channel.
ACTIVATIONS: dict[str, dict[str, str | bool]] = {
    "tensorrt": {"mode": "symmetric", "per_channel": False},
    "onnxruntime": {"mode": "asymmetric", "per_channel": False},
    "openvino": {"mode": "asymmetric"},
}


class Attempt(NamedTuple):
    """`ranges` is how NNCF finds each activation's range. The first layers and the last lose most by rounding."""

    ranges: str
    first_layers_kept: int = 0
    last_layers_kept: bool = False

    def __str__(self) -> str:
        kept = [f"the first {self.first_layers_kept}"] * bool(self.first_layers_kept)
        kept += ["the last"] * self.last_layers_kept
        layers = f"all convolutions but {' and '.join(kept)}" if kept else "all convolutions"
        return f"{layers}, with {self.ranges.lower().replace('_', ' ')} ranges"


def calibration_frames(spec: ModelSpec, sets: Sequence[Sequence[Example]]) -> list[Frames]:
    """An equal number from each set, evenly spaced, as the detector would show them to the graph."""
    frames = []
    for examples in sets:
        count = min(len(examples), max(1, CALIBRATION_PICTURES // len(sets)))
        for index in np.linspace(0, len(examples) - 1, count).astype(int).tolist():
            image = ArrayImage(examples[index].rgb())
            placement = place(image.size, spec)
            frames.append(np.empty((1, *placement.canvas[::-1], 3), np.uint8))
            placement.paint(image, frames[-1][0])
    return frames


def quantise(graph: bytes, frames: Sequence[Frames], engine: str, attempt: Attempt) -> bytes:
    nncf, model = _nncf(), onnx.load_from_string(graph)
    left_alone = _left_alone(model.graph, attempt)
    seven_bits = engine != "tensorrt"  # or sums could overflow on a CPU without VNNI
    equalise(model, frames)
    round_weights(model, frames, left_alone, seven_bits)
    advanced = nncf.quantization.advanced_parameters
    scope = nncf.Scope if hasattr(nncf, "Scope") else nncf.IgnoredScope  # Python 3.10's NNCF has only the old name
    with redirect_stdout(io.StringIO()):  # its progress bars
        quantised = nncf.quantize(
            model,
            nncf.Dataset([{"frames": frame} for frame in frames]),
            subset_size=len(frames),
            ignored_scope=scope(names=left_alone, validate=False),
            advanced_parameters=advanced.AdvancedQuantizationParameters(
                activations_quantization_params=advanced.QuantizationParameters(**ACTIVATIONS[engine]),
                overflow_fix=advanced.OverflowFix["ENABLE" if seven_bits else "DISABLE"],
                activations_range_estimator_params=getattr(
                    nncf.quantization.range_estimator.RangeEstimatorParametersSet, attempt.ranges
                ),
            ),
        )
    if engine == "tensorrt":
        _make_signed(quantised.graph)
    return bytes(quantised.SerializeToString())


def _make_signed(graph: onnx.GraphProto) -> None:
    """NNCF counts from 0 to 255 where no value is negative. Cover the same range with 0 to 127."""
    del graph.value_info[:]  # it holds the old types
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type in ("QuantizeLinear", "DequantizeLinear"):
            scale, zero = (tensors[name] for name in node.input[1:])
            if zero.data_type == onnx.TensorProto.UINT8:
                scale.CopyFrom(
                    numpy_helper.from_array(numpy_helper.to_array(scale) * np.float32(255 / 127), scale.name)
                )
                zero.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(zero).astype(np.int8), zero.name))


def _left_alone(graph: onnx.GraphProto, attempt: Attempt) -> list[str]:
    """The names of the nodes that stay in FP32."""
    nodes = [node for node in graph.node if node.op_type != "Constant"]
    network = convolution_values(graph, {name for node in nodes for name in node.output})
    feeding = {name for node in nodes if network.intersection(node.output) for name in node.input}
    convolutions = [index for index, node in enumerate(nodes) if node.op_type == "Conv"]
    start = convolutions[min(attempt.first_layers_kept, len(convolutions) - 1)]
    inside = feeding if attempt.last_layers_kept else network
    # Mish is x * tanh(softplus(x)). NNCF would round inside it, which stops runtimes fusing it with its convolution.
    mish = {node.output[0] for node in nodes if node.op_type in ("Softplus", "Tanh")}
    return [
        node.name
        for index, node in enumerate(nodes)
        if index < start or not inside.intersection(node.output) or mish.intersection((*node.input, *node.output))
    ]


def _nncf() -> Any:
    # NNCF sends usage events through this package; when it can't be imported, a stub is used.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)
    import nncf  # type: ignore[import-untyped]

    nncf.set_log_level(logging.ERROR)
    return nncf
