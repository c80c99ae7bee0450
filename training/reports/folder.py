"""The report that a finished run, or `evaluate --report`, leaves."""

import csv
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from engines.detector import Detector
from engines.spreadsheet import as_text
from training.example import Example
from training.reports.drawing import add_key, draw_boxes, figure_in, show_picture
from training.reports.mistakes import WORST_PICTURES, Mistakes, Verdict
from training.reports.plots import plot_confusion, plot_precision_recall
from training.scoring import Report, figures_at, score_sets, thresholds_of

MAX_CAPTIONS = 12
RIGHT, MISSED, WRONG = "#22cc44", "#ff5050", "#ffd000"


def write_report(detector: Detector, sets: Mapping[str, Sequence[Example]], folder: Path) -> Report:
    mistakes = Mistakes(detector)
    tallies = score_sets(detector, sets, mistakes.add)
    report = figures_at(tallies, thresholds_of(detector))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "figures.json").write_text(json.dumps(report, default=asdict, indent=2), encoding="utf-8")
    plot_precision_recall(tallies, report, mistakes.classes, folder / "precision-recall.png")
    _write_confusion(mistakes, folder)
    for rank in range(WORST_PICTURES):
        file = folder / "worst" / f"{rank + 1:02}.jpg"
        file.unlink(missing_ok=True)
        if rank < len(mistakes.worst):
            _draw_verdict(mistakes.worst[rank], mistakes.classes, file)
    return report


def _write_confusion(mistakes: Mistakes, folder: Path) -> None:
    """Classes that are neither labelled nor found are left out."""
    everything = mistakes.confusion
    shown = np.append(np.flatnonzero((everything.sum(axis=0) + everything.sum(axis=1))[:-1]), -1)
    counts, names = everything[np.ix_(shown, shown)], [(*mistakes.classes, "background")[index] for index in shown]
    plot_confusion(counts, names, "At IoU 0.5 and the model's thresholds", folder / "confusion.png")
    with (folder / "confusion.csv").open("w", encoding="utf-8-sig", newline="") as file:
        rows = ([as_text(name), *row] for name, row in zip(names, counts.tolist(), strict=True))
        csv.writer(file).writerows([["labelled as / found as", *map(as_text, names)], *rows])


def _draw_verdict(verdict: Verdict, classes: Sequence[str], file: Path) -> None:
    rgb = verdict.example.rgb()
    kinds = (("found", verdict.right, RIGHT), ("missed", verdict.missed, MISSED), ("false", verdict.wrong, WRONG))
    with figure_in(file, 12, 0.7 + 12 * min(1, max(0.3, rgb.shape[0] / rgb.shape[1]))) as figure:
        axes = figure.subplots()
        show_picture(axes, rgb, verdict.name)
        for _, boxes, colour in kinds:
            draw_boxes(axes, boxes.xyxy.astype(np.float32), colour)
        for _, boxes, colour in kinds[1:]:
            for index in np.argsort(boxes.box_area)[::-1][:MAX_CAPTIONS]:
                score = "" if boxes.confidence is None else f" {boxes.confidence[index]:.2f}"
                caption = classes[np.asarray(boxes.class_id)[index]] + score
                x, y = boxes.xyxy[index, :2]
                ground = {"color": colour, "pad": 0.5}
                axes.text(
                    x, y, caption, fontsize=9, va="bottom" if y > 0.02 * len(rgb) else "top", bbox=ground, clip_on=True
                )
        add_key(figure, [(f"{len(boxes)} {name}", colour, False) for name, boxes, colour in kinds])
