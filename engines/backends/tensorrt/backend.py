"""The TensorRT backend. One thread runs the engines, and another builds or loads one for each canvas."""

import logging
import math
import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np

from engines.agreement import agree, probe_frames
from engines.backends.protocol import GPU_BATCH, Backend, Candidates, Canvas, CanvasStatus, Frames
from engines.backends.tensorrt.build import build_plan
from engines.backends.tensorrt.device import open_device
from engines.backends.tensorrt.library import load_library
from engines.backends.tensorrt.plans import REJECTED, PlanKey, read_cache_file, write_cache_file
from engines.backends.tensorrt.session import Session
from engines.errors import EngineError, one_line
from engines.model_folder import ModelFolder

log = logging.getLogger(__name__)


class TensorRtBackend:
    """`precisions` are tried in order; `precision` is that of the engine that was last made ready.

    A new engine must agree with `reference`, which is ONNX Runtime in FP32 unless another is given.
    """

    name = "tensorrt"
    on_card = True
    max_batch = GPU_BATCH

    def __init__(self, model: ModelFolder, precisions: Sequence[str], reference: Backend | None = None) -> None:
        self._model = model
        self._precisions = precisions
        self._reference = reference
        self.precision = precisions[0]
        self._library = load_library()
        self._sessions: dict[Canvas, Future[Session]] = {}
        self._sessions_lock = threading.Lock()
        self._closing = threading.Event()
        self._cleanup = ExitStack()
        self._inference_thread = ThreadPoolExecutor(1, "tensorrt")
        self._build_thread = ThreadPoolExecutor(1, "tensorrt-build")
        try:
            self._inference_thread.submit(self._open_device).result()
        except BaseException:
            self.close()
            raise

    def prepare_canvas(self, canvas: Canvas) -> CanvasStatus:
        session = self._request_session(canvas)
        if not session.done():
            return CanvasStatus(is_ready=False)
        error = session.exception()
        return CanvasStatus(is_ready=error is None, error_message=one_line(error) if error else "")

    def infer(self, frames: Frames) -> Candidates:
        """Blocks until this canvas has an engine. Calls for other canvases are not delayed."""
        session = self._request_session((frames.shape[2], frames.shape[1])).result()
        return self._run_session(session, frames)

    def close(self) -> None:
        self._closing.set()
        self._build_thread.shutdown(cancel_futures=True)
        self._inference_thread.submit(self._cleanup.close).result()
        self._inference_thread.shutdown()

    def _open_device(self) -> None:
        spec = self._model.spec
        self._device = open_device()
        self._cleanup.callback(self._device.close)
        self._frames = self._device.allocate(self.max_batch * math.prod(spec.canvases[-1]) * 3)
        self._candidates = self._device.allocate(self.max_batch * spec.candidates * 6 * 4)

    def _run_session(self, session: Session, frames: Frames) -> Candidates:
        return self._inference_thread.submit(session.infer, frames).result()

    def _request_session(self, canvas: Canvas) -> Future[Session]:
        with self._sessions_lock:
            if canvas not in self._sessions:
                self._sessions[canvas] = self._build_thread.submit(self._open_best_session, canvas)
            return self._sessions[canvas]

    def _open_best_session(self, canvas: Canvas) -> Session:
        *preferred, last = self._precisions
        with self._device.push_context():
            for precision in preferred:
                try:
                    return self._open_session(canvas, precision)
                except EngineError as error:
                    log.warning("Falling back from %s: %s.", precision, error)
            return self._open_session(canvas, last)

    def _open_session(self, canvas: Canvas, precision: str) -> Session:
        key = PlanKey(
            graph_checksums=self._model.get_graph_checksums(self.name, precision),
            precision=precision,
            canvas=canvas,
            max_batch=self.max_batch,
            library=self._library.version,
            card=f"{self._device.name} {self._device.compute_capability}",
        )
        session = self._load_cached_session(key) or self._build_session(key)
        self._cleanup.callback(session.close)
        self.precision = precision
        return session

    def _load_cached_session(self, key: PlanKey) -> Session | None:
        plan = read_cache_file(key.plan_path)
        if plan is None:
            return None
        if plan == REJECTED:
            raise _create_parity_error(key)
        try:
            return self._load_session(plan, key)
        except EngineError as error:
            log.warning("%s; building it again.", error)
            return None

    def _build_session(self, key: PlanKey) -> Session:
        plan = build_plan(
            self._library,
            self._model,
            key.precision,
            key.canvas,
            self.max_batch,
            compute_capability=self._device.compute_capability,
            is_cancelled=self._closing.is_set,
        )
        probes = probe_frames(key.canvas)
        expected = self._compute_reference(probes)
        with ExitStack() as cleanup:
            session = self._load_session(plan, key)
            cleanup.callback(session.close)
            if not agree(self._run_session(session, probes), expected, key.precision):
                write_cache_file(key.plan_path, REJECTED)
                raise _create_parity_error(key)
            cleanup.pop_all()
        write_cache_file(key.plan_path, plan)
        return session

    def _compute_reference(self, probes: Frames) -> Candidates:
        reference = self._reference
        if reference is None:
            from engines.backends.onnxruntime import OnnxRuntimeBackend

            reference = OnnxRuntimeBackend(self._model, ["fp32"])
        return np.concatenate([reference.infer(frame[None]) for frame in probes])

    def _load_session(self, plan: bytes, key: PlanKey) -> Session:
        return Session(
            self._library,
            self._device,
            plan,
            frames=self._frames,
            candidates=self._candidates,
            runtime_cache_path=key.runtime_cache_path,
        )


def _create_parity_error(key: PlanKey) -> EngineError:
    return EngineError(f"TensorRT's {key.precision} boxes disagree with fp32")
