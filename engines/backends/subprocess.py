"""Any backend in a process of its own, for when this one's CUDA context is beyond repair."""

import multiprocessing
import signal
import threading
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from typing import Any

from engines.backends.protocol import Candidates, Canvas, CanvasStatus, Frames, prepare_canvas
from engines.errors import EngineError, one_line
from engines.model_folder import ModelFolder
from engines.selection import open_backend


class SubprocessBackend:
    def __init__(self, model: ModelFolder, engine: str, precision: str) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._turn = threading.Lock()
        self.process = context.Process(target=_serve, args=(theirs, model, engine, precision), daemon=True)
        self.process.start()
        theirs.close()
        try:
            self.name, self.precision, self.on_card, self.max_batch = self._answer()
        except EngineError:
            self.close()
            raise

    def prepare_canvas(self, canvas: Canvas) -> CanvasStatus:
        status: CanvasStatus = self._send_request(canvas)
        return status

    def infer(self, frames: Frames) -> Candidates:
        candidates: Candidates = self._send_request(frames)
        return candidates

    def close(self) -> None:
        self.process.kill()
        self.process.join()
        with self._turn:
            self._pipe.close()

    def _send_request(self, request: Canvas | Frames) -> Any:
        with self._turn:
            with suppress(OSError):  # a dead process gives no answer either
                self._pipe.send(request)
            return self._answer()

    def _answer(self) -> Any:
        try:
            answer = self._pipe.recv()
        except (EOFError, OSError):
            raise EngineError("the engine's process has died") from None
        if isinstance(answer, str):
            raise EngineError(answer)
        return answer


def _serve(pipe: "Connection[Any, Any]", model: ModelFolder, engine: str, precision: str) -> None:
    """Ends when the other end of the pipe closes, so it never outlives its parent. A failure is sent as text."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        with closing(open_backend(model, engine, precision)) as backend:
            pipe.send((backend.name, backend.precision, backend.on_card, backend.max_batch))
            while True:
                request = pipe.recv()
                pipe.send(prepare_canvas(backend, request) if isinstance(request, tuple) else backend.infer(request))
    except Exception as error:
        with suppress(OSError):
            pipe.send(one_line(error))
