"""ONNX Runtime on the CPU."""

import os
from collections.abc import Sequence
from typing import Any

from engines.backends.protocol import LANES, Candidates, Frames
from engines.model_folder import ModelFolder

# Read once, when the library loads.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime


def _quiet_options() -> Any:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    return options


def inspect_graph(graph: bytes) -> Any:
    """A session to ask for the graph's inputs, outputs and metadata."""
    options = _quiet_options()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


class OnnxRuntimeBackend:
    name = "onnxruntime"
    on_card = False
    max_batch = 1

    def __init__(self, model: ModelFolder, precisions: Sequence[str]) -> None:
        self.precision = precisions[0]
        options = _quiet_options()
        # Each calling thread computes too, and idle ones must leave their cores to the video decoder.
        options.intra_op_num_threads = max(1, (os.cpu_count() or 1) // LANES)
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(
            model.graph(self.name, self.precision), options, ["CPUExecutionProvider"]
        )
        self._input = self._session.get_inputs()[0].name

    def infer(self, frames: Frames) -> Candidates:
        candidates: Candidates = self._session.run(None, {self._input: frames})[0]
        return candidates

    def close(self) -> None:
        del self._session
