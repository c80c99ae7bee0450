"""Several models on the same pictures and classes, as one table."""

import csv
import io
import logging
import re
import statistics
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from engines.detector import Detector
from engines.errors import SettingsError
from engines.images import ArrayImage
from engines.letterbox import place
from engines.model_folder import ModelFolder
from engines.spreadsheet import as_text
from training.example import Example
from training.reports.graph_cost import count_flops, count_parameters
from training.scoring import figures_at, score_sets, thresholds_of

log = logging.getLogger(__name__)

TIMED_FRAMES, TIMING_BUDGET_S = 30, 10
FIGURES = {"AP50": "ap50", "AP75": "ap75", "AP50:95": "ap50_95", "precision": "precision", "recall": "recall"}
TEXT_COLUMNS = ("model", "input", "engine")

# By column heading.
Row = dict[str, str]


def shared_classes(examples: Sequence[Example], classes: Sequence[str], known: Mapping[str, list[str]]) -> list[str]:
    """Those that the examples label completely, and that each model in `known` has."""
    ids = {index for each in examples for index in each.class_id[~each.ignored] if each.background[index] == 1}
    labelled = [classes[index] for index in sorted(ids)]
    if not (shared := [each for each in labelled if all(each in own for own in known.values())]):
        raise SettingsError(
            f"None of the set's classes ({', '.join(labelled) or 'it has no boxes'}) is known to every model; "
            "match their names with --class THEIRS=OURS."
        )
    for model, own in known.items():
        if merged := [each for each in shared if own.count(each) > 1]:
            raise SettingsError(f"--class gives two of the classes of {model} the name {merged[0]!r}; rename only one.")
    if left_out := [each for each in labelled if each not in shared]:
        log.warning("Left out, since not every model knows them: %s.", ", ".join(left_out))
    return shared


def in_classes(example: Example, classes: Sequence[str], own: Sequence[str], scored: Sequence[str]) -> Example:
    """Renumber an example from `classes` to a model's `own`, labelling only those that are `scored`."""
    ids = np.array([own.index(name) if name in scored else -1 for name in classes])
    background = np.zeros(len(own), np.float32)
    background[ids[ids >= 0]] = example.background[ids >= 0]
    kept = ids[example.class_id] >= 0
    return replace(
        example,
        xyxy=example.xyxy[kept],
        class_id=ids[example.class_id[kept]],
        ignored=example.ignored[kept],
        background=background,
    )


def measure(name: str, model: ModelFolder, detector: Detector, sets: Mapping[str, Sequence[Example]]) -> Row:
    """Accuracy is the mean over each set's classes. The cost is that of the first picture's input shape."""
    report = figures_at(score_sets(detector, sets), thresholds_of(detector))
    figures = [each for by_class in report.values() for each in by_class.values()]
    examples = next(iter(sets.values()))
    image = ArrayImage(examples[0].rgb())
    placement = place(image.size, model.spec)
    canvas = np.empty((*placement.canvas[::-1], 3), np.uint8)
    placement.paint(image, canvas)
    graph = model.graph(detector.backend.name, "fp32")
    return {
        "model": name,
        **{key: f"{statistics.mean(getattr(each, field) for each in figures):.3f}" for key, field in FIGURES.items()},
        "parameters (M)": f"{count_parameters(graph) / 1e6:.2f}",
        "GFLOPs": f"{count_flops(graph, canvas) / 1e9:.2f}",
        "ms a frame": f"{_milliseconds(detector, image):.1f}",
        "input": "{}x{}".format(*placement.canvas),
        "engine": f"{detector.backend.name} {detector.backend.precision}",
    }


def as_markdown(rows: Sequence[Row]) -> str:
    lines = [list(rows[0]), ["---" if heading in TEXT_COLUMNS else "---:" for heading in rows[0]]]
    lines += [
        [re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", " ".join(cell.split())) for cell in row.values()] for row in rows
    ]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def as_csv(rows: Sequence[Row]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([list(rows[0]), *(map(as_text, row.values()) for row in rows)])
    return text.getvalue()


def _milliseconds(detector: Detector, image: ArrayImage) -> float:
    """The median time from a decoded picture to its boxes, one frame at a time."""
    times_s: list[float] = []
    while len(times_s) < TIMED_FRAMES and sum(times_s) < TIMING_BUDGET_S:
        started = time.perf_counter()
        detector.detect([image])
        times_s.append(time.perf_counter() - started)
    return 1000 * statistics.median(times_s)
