"""The loss curve, precision-recall curves and the confusion matrix."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from training.metrics import RECALL_STEPS
from training.reports.drawing import colour_of, figure_in
from training.scoring import Report, Tallies

NOT_LOSSES = ("steps", "frames", "seconds")
MAX_NUMBERED_CLASSES = 25


def plot_losses(log: Path, file: Path) -> None:
    # A run that was killed leaves half a line, and repeats the steps since its checkpoint.
    by_step: dict[int, dict[str, float]] = {}
    for line in log.read_bytes().splitlines():
        with suppress(ValueError):
            row = json.loads(line)
            by_step[row["steps"]] = {name: value for name, value in row.items() if name not in NOT_LOSSES}
    steps = sorted(by_step)
    window = len(steps) // 30 + 1
    with figure_in(file, 8, 5) as figure:
        axes = figure.subplots()
        for index, name in enumerate(dict.fromkeys(name for row in by_step.values() for name in row)):
            values = [by_step[step].get(name, np.nan) for step in steps]
            axes.plot(steps, values, color=colour_of(index), alpha=0.2, linewidth=0.6)
            smooth = (np.convolve(each, np.ones(window) / window, "valid") for each in (steps, values))
            axes.plot(*smooth, color=colour_of(index), label=name, marker="o" if len(steps) < 30 else None)
        axes.set(xlabel="step", ylabel="loss", ylim=(0, None), title="Training loss")
        axes.grid(alpha=0.3)
        if steps:
            axes.legend()


def plot_precision_recall(tallies: Tallies, report: Report, classes: Sequence[str], file: Path) -> None:
    """A panel for each set. The dot on a curve is the class's threshold."""
    columns = min(2, len(tallies))
    rows = -(-len(tallies) // columns)
    with figure_in(file, 7 * columns, 5.5 * rows) as figure:
        for number, (set_name, by_class) in enumerate(tallies.items(), 1):
            axes, curves, names = figure.add_subplot(rows, columns, number), [], []
            for name, tally in by_class.items():
                colour, figures = colour_of(classes.index(name)), report[set_name][name]
                curves += axes.plot(RECALL_STEPS, tally.precision_curve(), color=colour)
                axes.plot(figures.recall, figures.precision, "o", color=colour)
                names.append(f"{name}: AP50 {figures.ap50:.3f}, dot at {figures.threshold:.2f}")
            title = "/".join(Path(set_name).parts[-2:])
            axes.set(xlabel="recall", ylabel="precision at IoU 0.5", xlim=(0, 1), ylim=(0, 1.02), title=title)
            axes.grid(alpha=0.3)
            axes.legend(curves, names, fontsize=9)


def plot_confusion(counts: NDArray[np.int64], names: Sequence[str], title: str, file: Path) -> None:
    """Each row is shaded by its shares."""
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    side = min(20, 4 + 0.5 * len(names))
    with figure_in(file, side, side) as figure:
        axes = figure.subplots()
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        axes.set_xticks(range(len(names)), names, rotation=45, ha="right")
        axes.set_yticks(range(len(names)), names)
        axes.set(xlabel="found as", ylabel="labelled as", title=title)
        for row, column in np.argwhere(counts) if len(names) <= MAX_NUMBERED_CLASSES else ():
            colour = "white" if shares[row, column] > 0.55 else "black"
            axes.text(column, row, f"{counts[row, column]:,}", ha="center", va="center", color=colour)
