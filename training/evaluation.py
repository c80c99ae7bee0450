"""Score a detector on a labelled set, through the engine and preprocessing that the application uses."""

from collections.abc import Callable, Iterable

import numpy as np
import supervision as sv
from numpy.typing import NDArray

from engines.detector import Detector
from engines.images import ArrayImage
from training.example import Example
from training.metrics import Tally

# Average precision needs the unconfident boxes too.
MIN_CONFIDENCE = 0.005

# Is shown each example with its boxes in pixels, and all that was found in it.
Observer = Callable[[Example, NDArray[np.float32], sv.Detections], None]


def evaluate(detector: Detector, examples: Iterable[Example], observe: Observer | None = None) -> dict[str, Tally]:
    """A class is scored on the pictures that label it completely, and left out if they hold none of it."""
    classes = detector.spec.classes
    tallies = {name: Tally() for name in classes}
    eager = Detector(detector.spec, detector.backend, min(MIN_CONFIDENCE, float(detector.thresholds.min())))
    pictures = ((example, ArrayImage(example.rgb())) for example in examples)
    for (example, image), found in eager.detect_all(pictures, lambda pair: pair[1]):
        assert found.confidence is not None
        truth = example.xyxy * np.array(image.size * 2, np.float32)
        if observe:
            observe(example, truth, found)
        for class_id in np.flatnonzero(example.background == 1):
            own, labelled = found.class_id == class_id, example.class_id == class_id
            tallies[classes[class_id]].add(
                found.xyxy[own],
                found.confidence[own],
                truth[labelled & ~example.ignored],
                truth[labelled & example.ignored],
            )
    return {name: tally for name, tally in tallies.items() if tally.objects}
