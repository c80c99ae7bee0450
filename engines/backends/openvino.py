"""OpenVINO on the CPU."""

import sys
import threading
from collections.abc import Sequence
from typing import Any

from engines.backends.protocol import LANES, Candidates, Frames
from engines.model_folder import ModelFolder

# Importing openvino sends a usage event through this package; when it can't be imported, a stub is used.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino


class OpenVinoBackend:
    name = "openvino"
    on_card = False
    max_batch = 1

    def __init__(self, model: ModelFolder, precisions: Sequence[str]) -> None:
        self.precision = precisions[0]
        self._core = openvino.Core()
        self._graph = self._core.read_model(model.graph(self.name, self.precision))
        self._compiled: dict[str, Any] = {}
        self._first_use = threading.Lock()
        self._thread = threading.local()

    def infer(self, frames: Frames) -> Candidates:
        requests = vars(self._thread)
        key = str(frames.shape)
        if key in requests:
            return _run(requests[key], frames)
        # The bindings set themselves up during their first call, and deadlock if two threads make it at once.
        with self._first_use:
            if key not in self._compiled:
                self._compiled[key] = self._compile(frames.shape)
            requests[key] = self._compiled[key].create_infer_request()
            return _run(requests[key], frames)

    def _compile(self, shape: tuple[int, ...]) -> Any:
        """A fixed shape folds the decoding grid into constants and picks faster kernels."""
        graph = self._graph.clone()
        graph.reshape(list(shape))
        # Left alone, OpenVINO computes in BF16 wherever the processor has it, and boxes lose whole pixels.
        settings = {"NUM_STREAMS": LANES, "INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
        return self._core.compile_model(graph, "CPU", settings)

    def close(self) -> None:
        self._compiled.clear()


def _run(request: Any, frames: Frames) -> Candidates:
    candidates: Candidates = request.infer([frames], share_inputs=True)[0]
    return candidates
