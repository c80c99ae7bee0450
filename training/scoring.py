"""Figures over several sets, the thresholds that they suggest, and the table that shows them."""

from collections.abc import Mapping, Sequence
from contextlib import closing

import numpy as np
from rich.console import Console
from rich.table import Column, Table

from engines.detector import Detector
from engines.model_folder import ModelFolder
from engines.progress import progress_bar
from engines.selection import open_backend
from training.evaluation import Observer, evaluate
from training.example import Example
from training.metrics import Figures, Tally
from training.recipe import Thresholds

CANDIDATE_THRESHOLDS = np.arange(20, 81) / 100
# Any class is precise at a threshold so high that it finds next to nothing, so precision may cost only so much.
KEPT_MERIT = 0.85
# The score is flat near its peak, so a class that can't be precise enough takes the highest threshold that nearly ties.
TIED_MERIT = 0.97
# A threshold that is fitted to fewer objects than this is chance, so the class keeps the one that it has.
MIN_OBJECTS = 20

# By set, then by class.
Tallies = dict[str, dict[str, Tally]]
Report = dict[str, dict[str, Figures]]


def score_sets(detector: Detector, sets: Mapping[str, Sequence[Example]], observe: Observer | None = None) -> Tallies:
    with progress_bar() as bar:
        return {
            name: evaluate(detector, bar.track(examples, description=name), observe) for name, examples in sets.items()
        }


def ap50_by_class(
    model: ModelFolder, engine: str, precision: str, val: Mapping[str, Sequence[Example]]
) -> dict[str, float]:
    with closing(open_backend(model, engine, precision)) as backend:
        tallies = score_sets(Detector(model.spec, backend), val)
    return {f"{name} in {path}": each.figures(0).ap50 for path, own in tallies.items() for name, each in own.items()}


def thresholds_of(detector: Detector) -> dict[str, float]:
    return dict(zip(detector.spec.classes, detector.thresholds.tolist(), strict=True))


def figures_at(tallies: Tallies, thresholds: Mapping[str, float]) -> Report:
    return {
        set_name: {name: tally.figures(round(thresholds[name], 4)) for name, tally in by_class.items()}
        for set_name, by_class in tallies.items()
    }


def choose_thresholds(tallies: Tallies, settings: Thresholds, min_objects: int = MIN_OBJECTS) -> dict[str, float]:
    """The best mean F1 (F2 where recall is favoured) among thresholds that are precise enough on every set."""
    chosen = {}
    for name in {name for by_class in tallies.values() for name in by_class}:
        own = [by_class[name] for by_class in tallies.values() if name in by_class]
        if sum(tally.objects for tally in own) < min_objects:
            continue
        precision, recall = np.stack([tally.precision_and_recall(CANDIDATE_THRESHOLDS) for tally in own], axis=1)
        weight = 4 if name in settings.favour_recall else 1
        merit = ((1 + weight) * precision * recall / np.maximum(weight * precision + recall, 1e-9)).mean(axis=0)
        precise = (precision.min(axis=0) >= settings.min_precision) & (merit >= KEPT_MERIT * merit.max())
        best = (merit + precise).argmax() if precise.any() else np.flatnonzero(merit >= TIED_MERIT * merit.max())[-1]
        chosen[name] = float(CANDIDATE_THRESHOLDS[best])
    return chosen


def print_figures(report: Report) -> None:
    """Precision and recall are at IoU 0.5 and the threshold shown."""
    for set_name, by_class in report.items():
        headings = ("objects", "AP50", "AP75", "AP50:95", "precision", "recall", "threshold")
        table = Table("class", *(Column(heading, justify="right") for heading in headings), box=None)
        for name, each in by_class.items():
            values = (each.ap50, each.ap75, each.ap50_95, each.precision, each.recall)
            table.add_row(name, str(each.objects), *(f"{value:.3f}" for value in values), f"{each.threshold:.2f}")
        print(set_name)
        Console(markup=False, emoji=False, highlight=False).print(table)
