"""Whichever TensorRT is installed, behind the calls that all supported versions share."""

import importlib
import importlib.metadata
import importlib.util
from collections import deque
from contextlib import suppress
from typing import Any, TypeVar

from engines import card
from engines.errors import EngineError

OLDEST_VERSION = (10, 3)
# By module, in order of preference.
EXTRAS = {"tensorrt": "tensorrt", "tensorrt_rtx": "rtx"}
# The oldest driver for each major version of CUDA.
MIN_DRIVER_VERSIONS = {13: 580, 12: 525}

Made = TypeVar("Made")


class Library:
    """`api` is the module. TensorRT reports most failures as None or False and a log line; `require` raises those."""

    def __init__(self, api: Any) -> None:
        self.api = api
        self.version = f"{api.__name__} {api.__version__}"
        self.is_rtx = api.__name__ == "tensorrt_rtx"
        errors: deque[str] = deque(maxlen=2)
        self._errors = errors

        class Logger(api.ILogger):  # type: ignore[misc]
            def log(self, severity: Any, message: str) -> None:
                if int(severity) <= int(api.ILogger.Severity.ERROR):
                    errors.append(" ".join(message.split())[:200])

        self.logger = Logger()

    def require(self, result: Made | None, doing: str) -> Made:
        if result is None or result is False:
            reasons = "; ".join(self._errors) or "no reason was given"
            self._errors.clear()
            raise EngineError(f"TensorRT could not {doing} ({reasons})")
        return result

    def create_builder(self) -> Any:
        return self._construct(self.api.Builder)

    def create_runtime(self) -> Any:
        return self._construct(self.api.Runtime)

    def _construct(self, factory: Any) -> Any:
        """The bindings raise TypeError ("factory function returned nullptr") when CUDA can't start."""
        with suppress(TypeError):
            return factory(self.logger)
        return self.require(None, "start CUDA; check that the driver supports this TensorRT's CUDA version")


def find_library_module() -> str | None:
    return next(filter(importlib.util.find_spec, EXTRAS), None)


def load_library() -> Library:
    module_name = find_library_module()
    if module_name is None:
        raise EngineError("TensorRT is not installed (pip install '.[tensorrt]', or '.[rtx]')")
    _check_driver_version(module_name)
    api = importlib.import_module(module_name)
    if module_name == "tensorrt" and tuple(map(int, api.__version__.split(".")[:2])) < OLDEST_VERSION:
        raise EngineError(f"TensorRT {api.__version__} is too old; install 10.3 or later")
    return Library(api)


def _check_driver_version(module_name: str) -> None:
    """PyPI's builds name their CUDA version in the distribution. JetPack's has no such name, and matches its driver."""
    supported = card.get_driver_cuda_version()
    installed = [major for major in MIN_DRIVER_VERSIONS if _is_installed(f"{module_name}_cu{major}_libs")]
    if supported is None or not installed or supported[0] >= min(installed):
        return
    required = min(installed)
    remedy = "update the driver"
    if supported[0] == 12:
        remedy += f", or install '.[{EXTRAS[module_name]}-cu12]' in a new environment"
    raise EngineError(
        f"the installed TensorRT is for CUDA {required}, which needs driver {MIN_DRIVER_VERSIONS[required]} or later, "
        f"but this driver supports only CUDA {supported[0]}.{supported[1]}; {remedy}"
    )


def _is_installed(distribution_name: str) -> bool:
    return any(importlib.metadata.distributions(name=distribution_name))
