"""Frames in, `supervision.Detections` out, on any backend."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

import numpy as np
import supervision as sv
from numpy.typing import NDArray

from engines.backends.protocol import LANES, Backend
from engines.errors import EngineError, ModelError, PalletwatchError, one_line
from engines.images import Image
from engines.letterbox import place
from engines.spec import DEFAULT_THRESHOLD, ModelSpec
from engines.suppression import select_boxes

Item = TypeVar("Item")


def class_thresholds(spec: ModelSpec, min_confidence: float | None = None) -> NDArray[np.float32]:
    """One threshold for all classes, or with None the model's own for each."""
    own = [spec.thresholds.get(name, DEFAULT_THRESHOLD) for name in spec.classes]
    return np.array(own if min_confidence is None else [min_confidence] * len(own), np.float32)


class Detector:
    """Safe to call from `LANES` threads at once."""

    def __init__(self, spec: ModelSpec, backend: Backend, min_confidence: float | None = None) -> None:
        self.spec = spec
        self.backend = backend
        self._names = np.array(spec.classes)
        self.thresholds = class_thresholds(spec, min_confidence)

    def detect(self, images: Sequence[Image]) -> list[sv.Detections]:
        """Images of any sizes. Those that share a canvas are batched."""
        placements = [place(image.size, self.spec) for image in images]
        found: dict[int, sv.Detections] = {}
        for canvas in {placement.canvas for placement in placements}:
            waiting = (index for index, placement in enumerate(placements) if placement.canvas == canvas)
            while batch := list(islice(waiting, self.backend.max_batch)):
                frames = np.empty((len(batch), canvas[1], canvas[0], 3), np.uint8)
                for frame, index in zip(frames, batch, strict=True):
                    placements[index].paint(images[index], frame)
                try:
                    candidates = self.backend.infer(frames)
                except PalletwatchError:
                    raise
                except Exception as error:  # each runtime has its own exception types
                    message = f"{self.backend.name} failed ({one_line(error)}); try another --engine."
                    raise EngineError(message) from error
                if candidates[..., 5].max() >= len(self._names):
                    raise ModelError("The model has more classes than its model.json lists; put the missing ones back.")
                for own, index in zip(candidates, batch, strict=True):
                    rows = select_boxes(own, self.thresholds, self.spec.nms_iou, placements[index])
                    class_id = rows[:, 5].astype(int)
                    found[index] = sv.Detections(
                        rows[:, :4],
                        confidence=rows[:, 4],
                        class_id=class_id,
                        data={"class_name": self._names[class_id]},
                    )
        return [found[index] for index in range(len(images))]

    def detect_all(
        self, items: Iterable[Item], image_of: Callable[[Item], Image]
    ) -> Generator[tuple[Item, sv.Detections], None, None]:
        """Every item, in order. Reading the next ones and using the results overlap with inference.

        If `items` fails, the results of all that it gave before still come first.
        """

        def work(batch: list[Item]) -> list[tuple[Item, sv.Detections]]:
            return list(zip(batch, self.detect([image_of(item) for item in batch]), strict=True))

        pending: deque[Future[list[tuple[Item, sv.Detections]]]] = deque()
        failures: list[Exception] = []
        remaining = _until_failure(items, failures)
        # On a CPU one thread more keeps both of the engine's lanes full while another scales or suppresses.
        with ThreadPoolExecutor(LANES + (not self.backend.on_card), "detect") as lanes:
            while batch := list(islice(remaining, self.backend.max_batch)):
                pending.append(lanes.submit(work, batch))
                if len(pending) > 2 * LANES:
                    yield from pending.popleft().result()
            while pending:
                yield from pending.popleft().result()
        if failures:
            raise failures[0]


def _until_failure(items: Iterable[Item], failures: list[Exception]) -> Iterator[Item]:
    try:
        yield from items
    except Exception as error:
        failures.append(error)
