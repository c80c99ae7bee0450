"""Build a serialised engine (a plan) for one canvas and precision."""

import logging
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any

import onnx
from rich.progress import Progress, TaskID

from engines.backends.tensorrt.library import Library
from engines.half_precision import to_half_precision
from engines.model_folder import ModelFolder
from engines.progress import progress_bar

log = logging.getLogger(__name__)


def build_plan(
    library: Library,
    model: ModelFolder,
    precision: str,
    canvas: tuple[int, int],
    max_batch: int,
    *,
    compute_capability: tuple[int, int] | None = None,
    is_cancelled: Callable[[], bool] = lambda: False,
) -> bytes:
    """The graph's own types set the precision, since TensorRT 11 and TensorRT-RTX have no flags for it.

    TensorRT always builds for the GPU that is present. TensorRT-RTX builds for `compute_capability`, or with None for
    its default targets, which are 8.0 and later. Raises `CancelledError` if `is_cancelled` stops the build.
    """
    builder = library.create_builder()
    graph = onnx.load_from_string(model.graph("tensorrt", precision))
    if precision == "fp16":
        graph = to_half_precision(graph)
    frames = graph.graph.input[0]
    dimensions = frames.type.tensor_type.shape.dim
    dimensions[2].dim_value, dimensions[1].dim_value = canvas

    api = library.api
    network = builder.create_network(1 << int(api.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = api.OnnxParser(network, library.logger)
    # The parser borrows the weights from these bytes until the build is over.
    serialised = graph.SerializeToString()
    library.require(parser.parse(serialised), "parse the graph")

    config = builder.create_builder_config()
    if library.is_rtx and compute_capability:
        _set_target(library, config, compute_capability)
    profile = builder.create_optimization_profile()
    profile.set_shape(
        frames.name, *((batch, canvas[1], canvas[0], 3) for batch in (1, (max_batch + 1) // 2, max_batch))
    )
    config.add_optimization_profile(profile)

    log.info("Building the TensorRT %s engine for %dx%d. This is done once, and can take minutes.", precision, *canvas)
    with progress_bar() as bars:
        monitor = _create_monitor(api, bars, is_cancelled)  # named, since it must outlive the build
        config.progress_monitor = monitor
        plan = builder.build_serialized_network(network, config)
    if is_cancelled():
        raise CancelledError
    return bytes(library.require(plan, "build the engine"))


def _set_target(library: Library, config: Any, compute_capability: tuple[int, int]) -> None:
    """A named target also builds without a GPU. CURRENT serves a GPU that this version has no name for."""
    targets = library.api.ComputeCapability
    major, minor = compute_capability
    target = getattr(targets, f"SM{major}{minor}", targets.CURRENT)
    config.num_compute_capabilities = 1
    library.require(config.set_compute_capability(target, 0), f"target compute capability {major}.{minor}")


def _create_monitor(api: Any, bars: Progress, is_cancelled: Callable[[], bool]) -> Any:
    phases: dict[str, TaskID] = {}

    class Monitor(api.IProgressMonitor):  # type: ignore[misc]
        def phase_start(self, phase_name: str, parent_phase: str | None, num_steps: int) -> None:
            phases[phase_name] = bars.add_task(phase_name, total=num_steps)

        def step_complete(self, phase_name: str, step: int) -> bool:
            bars.update(phases[phase_name], completed=step + 1)
            return not is_cancelled()

        def phase_finish(self, phase_name: str) -> None:
            bars.remove_task(phases.pop(phase_name))

    return Monitor()
