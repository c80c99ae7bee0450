"""The `auto` model: `warehouse-large` on a GPU, and `warehouse-edge` on a CPU."""

import importlib.util
from typing import NamedTuple

from engines import card
from engines.backends.tensorrt.library import find_library_module
from engines.model_folder import AUTO_MODEL, EDGE_MODEL, LARGE_MODEL, ModelFolder, open_model

CPU_ENGINES = ("openvino", "onnxruntime")


class ModelChoice(NamedTuple):
    """`model` is for the engine that is expected to run. `cpu_model` replaces it on a CPU engine."""

    model: ModelFolder
    cpu_model: ModelFolder

    def get_model(self, engine: str) -> ModelFolder:
        return self.cpu_model if engine in CPU_ENGINES else self.model


def expects_gpu(engine: str) -> bool:
    """Whether there is a GPU, and `engine` allows an installed runtime for it. No runtime is imported."""
    has_tensorrt = engine in ("auto", "tensorrt") and find_library_module() is not None
    has_torch = engine in ("auto", "torch") and importlib.util.find_spec("torch") is not None
    return (has_tensorrt or has_torch) and card.has_card()


def choose_model(name_or_path: str, engine: str, precision: str) -> ModelChoice:
    """A named model runs on every engine."""
    if name_or_path != AUTO_MODEL:
        model = open_model(name_or_path)
        return ModelChoice(model, model)
    edge_model = open_model(EDGE_MODEL)
    # Only the edge model has an INT8 graph.
    if precision != "int8" and expects_gpu(engine):
        return ModelChoice(open_model(LARGE_MODEL), edge_model)
    return ModelChoice(edge_model, edge_model)
