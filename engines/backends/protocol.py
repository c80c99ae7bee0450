"""What every runtime offers the detector."""

from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

Frames = NDArray[np.uint8]  # (batch, height, width, 3) RGB, in one of the model's canvases
Candidates = NDArray[np.float32]  # (batch, n, 6): x1, y1, x2, y2, confidence and class
Canvas = tuple[int, int]  # width and height

# Two requests in flight keep the hardware busy while the host prepares and finishes frames.
LANES = 2
GPU_BATCH = 8


class Backend(Protocol):
    """`infer` takes up to `max_batch` frames, and may be called from `LANES` threads at once, or on a CPU from any.

    A backend is made from a model folder and the precisions that it may use, best first.
    """

    name: str
    precision: str
    on_card: bool
    max_batch: int

    def infer(self, frames: Frames) -> Candidates: ...

    def close(self) -> None: ...


class CanvasStatus(NamedTuple):
    """`error_message` is set if the canvas will never be ready."""

    is_ready: bool
    error_message: str = ""


@runtime_checkable
class BuildingBackend(Protocol):
    """A backend whose first `infer` at each canvas waits for a build, which can take minutes."""

    def prepare_canvas(self, canvas: Canvas) -> CanvasStatus:
        """Start the build in the background, unless it has been started. Does not block."""


def prepare_canvas(backend: Backend, canvas: Canvas) -> CanvasStatus:
    return backend.prepare_canvas(canvas) if isinstance(backend, BuildingBackend) else CanvasStatus(is_ready=True)
