"""A strict stand-in for TensorRT that computes through ONNX Runtime, on a `FakeCard`.

It has only names that the real libraries have, and fails as they do: `Builder` and `Runtime` raise TypeError when CUDA
can't start, and the rest return None or False. As `tensorrt_rtx` it also has build targets and the runtime cache.
"""

import enum
import json
import time
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np
import onnx

from engines.backends.onnxruntime import onnxruntime


@dataclass
class Script:
    """What the stand-in did, and how it should misbehave, by precision."""

    builds: list = field(default_factory=list)
    wrong: set = field(default_factory=set)
    unbuildable: set = field(default_factory=set)
    driver: int = 1
    cuda_starts: bool = True
    # A build for one of these (width, height) canvases lasts until it is removed from the set.
    blocked_canvases: set = field(default_factory=set)
    unbuildable_canvases: set = field(default_factory=set)
    kernel_compile_count: int = 0


def precision_of(graph):
    if any(node.op_type == "QuantizeLinear" for node in graph.node):
        return "int8"
    return "fp16" if any(each.data_type == onnx.TensorProto.FLOAT16 for each in graph.initializer) else "fp32"


def tensorrt(card, script, version="10.3.0", module_name="tensorrt"):
    is_rtx = module_name == "tensorrt_rtx"
    data_type = enum.Enum("DataType", "FLOAT UINT8")
    targets = enum.IntEnum("ComputeCapability", {"CURRENT": 1, "SM75": 75, "SM86": 86})

    def start_cuda(logger):
        if not script.cuda_starts:
            logger.log(ILogger.Severity.ERROR, "CUDA initialization failure with error: 35")
            raise TypeError("pybind11::init(): factory function returned nullptr")

    def list_capabilities(config):
        """The compute capabilities that a plan runs on."""
        target = getattr(config, "_target", None)
        if not is_rtx or target is targets.CURRENT:
            return [card.compute_capability]
        return [(8, 0), (8, 6)] if target is None else [divmod(target, 10)]

    class ILogger:
        Severity = enum.IntEnum("Severity", "INTERNAL_ERROR ERROR WARNING", start=0)

    class OnnxParser:
        def __init__(self, network, logger):
            self._network = network

        def parse(self, model):
            onnx.checker.check_model(model, full_check=True)
            self._network.graph = model
            return True

    class IOptimizationProfile:
        def set_shape(self, input, min, opt, max):
            assert input == "frames" and min <= opt <= max
            self._range = (min, max)

    class IBuilderConfig:
        __slots__ = ("_profile", "_target", "progress_monitor", *(["num_compute_capabilities"] if is_rtx else []))

        def set_compute_capability(self, compute_capability, index):
            self._target = compute_capability
            return index < self.num_compute_capabilities

        def add_optimization_profile(self, profile):
            self._profile = profile

    class Builder:
        def __init__(self, logger):
            start_cuda(logger)
            self._logger = logger

        def create_network(self, flags):
            assert flags == 1 << 1, "the network must be strongly typed"
            return SimpleNamespace()

        def create_builder_config(self):
            return IBuilderConfig()

        def create_optimization_profile(self):
            return IOptimizationProfile()

        def build_serialized_network(self, network, config):
            card.check_thread()
            _, height, width, _ = config._profile._range[0]
            precision = precision_of(onnx.load_from_string(network.graph).graph)
            script.builds.append(precision)
            config.progress_monitor.phase_start("Building", None, 1)
            while config.progress_monitor.step_complete("Building", 0) and (width, height) in script.blocked_canvases:
                time.sleep(0.02)
            config.progress_monitor.phase_finish("Building")
            if precision in script.unbuildable or (width, height) in script.unbuildable_canvases:
                return self._logger.log(ILogger.Severity.ERROR, "no tactic\nwas found")
            header = [[version, card.name, script.driver], precision, config._profile._range, list_capabilities(config)]
            return memoryview(json.dumps(header).encode() + b"\n" + network.graph)

    class Runtime:
        def __init__(self, logger):
            start_cuda(logger)
            self._logger = logger

        def deserialize_cuda_engine(self, plan):
            card.check_thread()
            header, graph = plan.split(b"\n", 1)
            built_for, precision, shapes, capabilities = json.loads(header)
            if built_for != [version, card.name, script.driver] or list(card.compute_capability) not in capabilities:
                return self._logger.log(ILogger.Severity.ERROR, "the plan is for another system")
            return ICudaEngine(
                onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"]), precision, shapes
            )

    class IRuntimeCache:
        _kernels = b""

        def deserialize(self, blob):
            card.check_thread()
            self._kernels = bytes(blob)
            return True

        def serialize(self):
            return memoryview(self._kernels)

    class IRuntimeConfig:
        def create_runtime_cache(self):
            return IRuntimeCache()

        def set_runtime_cache(self, cache):
            self._cache = cache
            return True

    class ICudaEngine:
        def __init__(self, session, precision, shapes):
            self._session, self._precision, self._shapes = session, precision, shapes
            card.engines += 1

        def __del__(self):
            card.engines -= card.is_context_current()

        def get_tensor_dtype(self, name):
            return {"frames": data_type.UINT8, "candidates": data_type.FLOAT}[name]

        def create_runtime_config(self):
            assert is_rtx
            return IRuntimeConfig()

        def create_execution_context(self, runtime_config=None):
            card.check_thread()
            cache = runtime_config._cache if runtime_config else IRuntimeCache()
            if is_rtx and cache._kernels != b"kernels":
                script.kernel_compile_count += 1
                cache._kernels = b"kernels"
            return IExecutionContext(self)

    class IExecutionContext:
        def __init__(self, engine):
            self._engine, self._addresses, self._shape = engine, {}, None

        def set_tensor_address(self, name, memory):
            self._addresses[name] = memory
            return memory in card.memory

        def set_input_shape(self, name, shape):
            self._shape = shape
            return all(low <= side <= high for side, low, high in zip(shape, *self._engine._shapes, strict=True))

        def get_tensor_shape(self, name):
            return (self._shape[0], *self._engine._session.get_outputs()[0].shape[1:])

        def execute_async_v3(self, stream_handle):
            def compute():
                frames = card.memory[self._addresses["frames"]][: np.prod(self._shape)].reshape(self._shape)
                (candidates,) = self._engine._session.run(None, {"frames": frames})
                if self._engine._precision in script.wrong:
                    candidates[..., 4] = 0
                card.memory[self._addresses["candidates"]][: candidates.nbytes] = candidates.view(np.uint8).ravel()

            card.enqueue(stream_handle, compute)
            return True

    classes = (
        ILogger,
        OnnxParser,
        IOptimizationProfile,
        IBuilderConfig,
        Builder,
        Runtime,
        ICudaEngine,
        IExecutionContext,
    )
    rtx_names = {"ComputeCapability": targets, "IRuntimeCache": IRuntimeCache, "IRuntimeConfig": IRuntimeConfig}
    return SimpleNamespace(
        __name__=module_name,
        __version__=version,
        DataType=data_type,
        IProgressMonitor=type("IProgressMonitor", (), {}),
        NetworkDefinitionCreationFlag=enum.IntEnum("NetworkDefinitionCreationFlag", {"STRONGLY_TYPED": 1}),
        **{each.__name__: each for each in classes},
        **(rtx_names if is_rtx else {}),
    )
