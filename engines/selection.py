"""Start the engine that was asked for, or the first one that works."""

import importlib
import logging
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

from engines import card
from engines.backends.protocol import Backend
from engines.default_model import CPU_ENGINES, ModelChoice
from engines.errors import EngineError, ModelError, one_line
from engines.model_folder import ModelFolder, UltralyticsFile, graph_name
from engines.speed_trial import better_backend
from engines.ultralytics import UltralyticsBackend

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Engine:
    """`precisions` are those it can do, in the order that `auto` prefers."""

    backend: str
    precisions: tuple[str, ...]
    extra: str = ""


ENGINES = {
    "tensorrt": Engine("tensorrt.backend:TensorRtBackend", ("int8", "fp16", "fp32"), "[tensorrt]"),
    "torch": Engine("torch:TorchBackend", ("fp16", "fp32"), "[torch]"),
    "openvino": Engine("openvino:OpenVinoBackend", ("int8", "fp32")),
    "onnxruntime": Engine("onnxruntime:OnnxRuntimeBackend", ("int8", "fp32")),
}


@dataclass(frozen=True, slots=True)
class StartedBackend:
    """`gpu_error` says why a CPU engine runs although there is a GPU; otherwise it is empty."""

    backend: Backend
    model: ModelFolder
    gpu_error: str


def open_backend(model: ModelFolder, engine: str = "auto", precision: str = "auto") -> Backend:
    return start_backend(ModelChoice(model, model), engine, precision).backend


def start_backend(models: ModelChoice, engine: str, precision: str) -> StartedBackend:
    """A named engine or precision is never swapped for another. Logs once what runs, and why not the rest."""
    skipped: dict[str, list[str]] = {}
    for name in ENGINES if engine == "auto" else [engine]:
        model = models.get_model(name)
        try:
            # On a CPU, PyTorch is the slowest engine, so it runs there only when asked for by name.
            backend = start_engine(model, name, precision, needs_card=(name, engine) == ("torch", "auto"))
        except EngineError as error:
            skipped.setdefault(str(error), []).append(name)
            continue
        log.info("Engine: %s %s.%s", name, backend.precision, _explain(" Passed over ", skipped))
        # An INT8 graph is for one engine, and an Ultralytics file for a CPU, so neither is the GPU's fault.
        requested_cpu = engine != "auto" or precision == "int8" or isinstance(model, UltralyticsFile)
        gpu_error = "" if backend.on_card or requested_cpu else _describe_gpu_error(skipped)
        if gpu_error:
            log.error("THE GPU IS NOT IN USE: %s.", gpu_error)
        return StartedBackend(backend, model, gpu_error)
    raise EngineError(f"{_explain('Cannot start ', skipped)} Mend that, or choose another --engine or --precision.")


def _describe_gpu_error(skipped: dict[str, list[str]]) -> str:
    """Empty if the machine has no GPU."""
    reason = _explain("", skipped).rstrip(".") if card.has_card() else card.get_driver_error()
    return f"{reason}. To use the CPU on purpose, set the engine to openvino" if reason else ""


def _explain(lead: str, reasons: dict[str, list[str]]) -> str:
    told = "; ".join(f"{' and '.join(names)}: {reason.rstrip('.')}" for reason, names in reasons.items())
    return f"{lead}{told}." if told else ""


def start_engine(model: ModelFolder, name: str, precision: str = "auto", needs_card: bool = False) -> Backend:
    """That one engine, silently. An `EngineError` holds the bare reason."""
    engine, needs_card = ENGINES[name], needs_card or name == "tensorrt"
    if needs_card and not card.has_card():
        raise EngineError(card.get_driver_error() or "no NVIDIA card or driver was found")
    if isinstance(model, UltralyticsFile) and name not in CPU_ENGINES:
        raise EngineError(f"an Ultralytics file runs on {' or '.join(CPU_ENGINES)}")
    if precision not in ("auto", *engine.precisions):
        raise EngineError(f"{precision} is not supported")
    precisions = [
        each
        for each in engine.precisions
        if precision in ("auto", each) and (each != "int8" or graph_name(name, each) in model.sha256)
    ]
    if not precisions:
        raise EngineError("the model has no validated INT8 graph (`palletwatch export --int8` makes one)")
    width, height = model.spec.canvases[0]
    try:
        with ExitStack() as undo:
            if name in CPU_ENGINES and len(precisions) > 1:
                backend = better_backend(model, name, lambda each: _construct(model, name, [each]))
            else:
                backend = _construct(model, name, precisions)
            undo.callback(backend.close)
            if needs_card and not backend.on_card:
                raise EngineError("the installed build has no CUDA support")
            backend.infer(np.zeros((1, height, width, 3), np.uint8))
            undo.pop_all()
            return backend
    except (ModelError, EngineError):
        raise
    except ModuleNotFoundError as error:
        package = f"'.{engine.extra}'" if engine.extra else error.name
        raise EngineError(f"{error.name} is not installed (pip install {package})") from error
    except Exception as error:  # each runtime has its own exception types
        raise EngineError(one_line(error)) from error


def _construct(model: ModelFolder, name: str, precisions: list[str]) -> Backend:
    module, _, class_name = ENGINES[name].backend.partition(":")
    backend: Backend = getattr(importlib.import_module(f"engines.backends.{module}"), class_name)(model, precisions)
    return UltralyticsBackend(backend, model.batch, model.dtype) if isinstance(model, UltralyticsFile) else backend
