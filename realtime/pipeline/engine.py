"""Start the engine without anything waiting for it, and start it again when it fails."""

import logging
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

import supervision as sv

from engines.backends.protocol import Backend, BuildingBackend, Canvas, CanvasStatus
from engines.backends.subprocess import SubprocessBackend
from engines.default_model import ModelChoice, expects_gpu
from engines.detector import Detector, class_thresholds
from engines.errors import EngineError, PalletwatchError
from engines.images import Image
from engines.letterbox import place
from engines.model_folder import ModelFolder, UltralyticsFile
from engines.selection import open_backend, start_backend
from realtime.pipeline.tracking import WEAK_SHARE

log = logging.getLogger(__name__)

FIRST_RETRY_S, LONGEST_RETRY_S = 0.5, 30.0
BUILD_POLL_INTERVAL_S = 0.1


class Engine:
    """`failure` is set if it never started: that is a mistake in the settings, which waiting won't mend.

    Boxes are kept down to `floor`, where that is below what the tracker takes. `cpu_model`, which must have the same
    classes, replaces `model` on a CPU engine. `gpu_error` says why a GPU that is present is not used, or not fully.
    """

    def __init__(
        self,
        model: ModelFolder,
        name: str = "auto",
        precision: str = "auto",
        min_confidence: float | None = None,
        floor: float = 1.0,
        cpu_model: ModelFolder | None = None,
    ) -> None:
        self.min_confidence = min_confidence
        self._models = ModelChoice(model, cpu_model or model)
        self._set_model(model)
        self.status = "starting"
        self.gpu_error = ""
        self.failure: PalletwatchError | None = None
        self.settled = threading.Event()
        self._name, self._precision, self._floor = name, precision, floor
        self._detector: Detector | None = None
        self._canvas_statuses: dict[Canvas, CanvasStatus] = {}
        self._interrupted = threading.Event()
        self._closing = threading.Event()
        self.thread = threading.Thread(target=self._run, name="engine", daemon=True)

    @property
    def max_batch(self) -> int:
        detector = self._detector
        return detector.backend.max_batch if detector else 1

    @property
    def is_running(self) -> bool:
        return self._detector is not None

    def create_fallback(self) -> "Engine | None":
        """A CPU engine for the frames that this one is not ready for; None if this one will run on a CPU itself."""
        if isinstance(self.model, UltralyticsFile) or not expects_gpu(self._name):
            return None
        return Engine(self._models.cpu_model, "openvino", "auto", self.min_confidence, self._floor)

    def request_size(self, frame_size: tuple[int, int]) -> bool:
        """Return whether `detect` takes such frames without waiting for a build. If not, one is scheduled."""
        detector = self._detector
        if detector is None:
            return False
        if not isinstance(detector.backend, BuildingBackend):
            return True
        canvas = place(frame_size, self.spec).canvas
        return self._canvas_statuses.setdefault(canvas, CanvasStatus(is_ready=False)).is_ready

    def detect(self, images: Sequence[Image]) -> list[sv.Detections] | None:
        """None while there is no working engine."""
        if detector := self._detector:
            try:
                return detector.detect(images)
            except EngineError as error:
                self._request_restart(detector, error)
        return None

    def stop(self) -> None:
        self._closing.set()
        self._interrupted.set()

    def _set_model(self, model: ModelFolder) -> None:
        self.model = model
        self.spec = model.spec
        self.thresholds = class_thresholds(model.spec, self.min_confidence)

    def _request_restart(self, failed_detector: Detector, error: EngineError) -> None:
        if failed_detector is not self._detector:
            return
        self._detector = None
        self.status = "restarting"
        if failed_detector.backend.on_card:
            self.gpu_error = str(error).rstrip(".")
        log.error("Restarting the engine: %s", error)
        self._interrupted.set()

    def _run(self) -> None:
        try:
            first = start_backend(self._models, self._name, self._precision)
        except PalletwatchError as error:
            self.failure, self.status = error, "failed"
            self.settled.set()
            return
        self._set_model(first.model)
        self.gpu_error = first.gpu_error
        backend = first.backend
        name, on_card, retry_s = backend.name, backend.on_card, FIRST_RETRY_S
        while True:
            started = time.monotonic()
            self._serve(backend)
            if time.monotonic() - started > LONGEST_RETRY_S:
                retry_s = FIRST_RETRY_S
            while True:
                if self._closing.wait(retry_s):
                    return
                retry_s = min(2 * retry_s, LONGEST_RETRY_S)
                try:
                    # After some CUDA errors, no call in this process will work again.
                    backend = (SubprocessBackend if on_card else open_backend)(self.model, name, self._precision)
                    break
                except PalletwatchError as error:
                    log.error("The engine is still down: %s", error)
            self.gpu_error = first.gpu_error

    def _serve(self, backend: Backend) -> None:
        """Until it fails or is stopped."""
        detector = Detector(self.spec, backend)
        detector.thresholds = (WEAK_SHARE * self.thresholds).clip(max=self._floor)
        self._interrupted.clear()
        self._canvas_statuses = {}
        self._detector, self.status = detector, f"{backend.name}, {backend.precision.upper()}"
        self.settled.set()
        while not self._closing.is_set() and not self._interrupted.wait(BUILD_POLL_INTERVAL_S):
            try:
                self._poll_builds(backend)
            except EngineError as error:
                self._request_restart(detector, error)
        self._detector = None
        with suppress(Exception):  # a broken engine may not close either
            backend.close()

    def _poll_builds(self, backend: Backend) -> None:
        """On this thread, because a backend in another process answers only between two inferences."""
        if not isinstance(backend, BuildingBackend):
            return
        for canvas, previous in self._canvas_statuses.copy().items():
            if previous.is_ready or previous.error_message:
                continue
            status = backend.prepare_canvas(canvas)
            self._canvas_statuses[canvas] = status
            if status.error_message:
                width, height = canvas
                self.gpu_error = f"the CPU detects at {width}x{height}, because {status.error_message}"
                log.error("THE GPU IS NOT IN USE: %s.", self.gpu_error)
