"""Detection ONNX files exported by Ultralytics (YOLOv8, 11 and 26), run without that package."""

import ast
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engines.backends.protocol import Backend, Candidates, Frames
from engines.spec import MAX_CANDIDATES, ModelSpec

# Ultralytics' own defaults.
THRESHOLD, NMS_IOU = 0.25, 0.7
INPUT_TYPES = {"tensor(float)": "float32", "tensor(float16)": "float16"}


def describe(session: Any) -> tuple[ModelSpec, int, str]:
    """From an ONNX Runtime session: the spec, how many frames the graph takes at once, and their type.

    A ValueError says what the file is instead.
    """
    facts, inputs = session.get_modelmeta().custom_metadata_map, session.get_inputs()
    if "names" not in facts or len(inputs) != 1 or len(inputs[0].shape) != 4 or inputs[0].type not in INPUT_TYPES:
        raise ValueError("it lacks the class names or the picture input that Ultralytics gives its files")
    if (task := facts.get("task", "unknown")) != "detect":
        raise ValueError(f"its task is {task}")
    if "rtdetr" in (facts.get("head", "") + facts.get("description", "")).lower().replace("-", ""):
        raise ValueError("it is an RT-DETR model")
    batch, channels, height, width = inputs[0].shape
    if channels != 3:
        raise ValueError("it is not for colour pictures")

    names = ast.literal_eval(facts["names"])
    classes = _distinct([str(names[index]) for index in range(len(names))])
    output = session.get_outputs()[0].shape
    final = output[-1] == 6 or facts.get("end2end") == "True" or ast.literal_eval(facts.get("args", "{}")).get("nms")
    if len(output) != 3 or (not final and isinstance(output[1], int) and output[1] != 4 + len(classes)):
        raise ValueError(f"its output has the shape {output}, which doesn't fit its {len(classes)} class names")
    fixed = isinstance(height, int) and isinstance(width, int)
    spec = ModelSpec(
        "ultralytics",
        "scores",
        classes,
        anchors=(),
        input_size=max(width, height) if fixed else max(ast.literal_eval(facts["imgsz"])),
        resize="centre",
        thresholds=dict.fromkeys(classes, THRESHOLD),
        nms_iou=1.0 if final else NMS_IOU,
        trained_on=facts.get("description", "").strip(),
        canvas=(width, height) if fixed else (),
    )
    return spec, batch if isinstance(batch, int) else 1, INPUT_TYPES[inputs[0].type]


def _distinct(names: list[str]) -> tuple[str, ...]:
    """The file can't be edited, so classes that share a name are told apart by their numbers."""
    counts = Counter(names)
    return tuple(name if counts[name] == 1 else f"{name} {index}" for index, name in enumerate(names))


class UltralyticsBackend:
    """Does on the host, round a CPU runtime, what our own graphs do inside."""

    on_card = False
    max_batch = 1

    def __init__(self, runtime: Backend, batch: int, dtype: str) -> None:
        self._runtime, self._batch, self._dtype = runtime, batch, dtype
        self.name, self.precision = runtime.name, runtime.precision

    def infer(self, frames: Frames) -> Candidates:
        planes = np.empty((self._batch, 3, *frames.shape[1:3]), self._dtype)
        np.divide(frames.transpose(0, 3, 1, 2), np.float32(255), out=planes)
        output = np.asarray(self._runtime.infer(planes)[0], np.float32)
        # An end-to-end model, or one with NMS inside, gives rows like ours.
        return (output if output.shape[1] == 6 else _best_columns(output))[None]

    def close(self) -> None:
        self._runtime.close()


def _best_columns(output: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each of the (4 + classes, n) columns is a box's centre and size, then its scores."""
    confidence = output[4:].max(axis=0)
    best = np.argsort(-confidence)[:MAX_CANDIDATES]
    chosen = output[:, best]
    centre, half = chosen[:2], chosen[2:4] / 2
    return np.vstack([centre - half, centre + half, confidence[best], chosen[4:].argmax(axis=0)], dtype=np.float32).T
