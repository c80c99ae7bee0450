"""Anchors for a set's boxes, how well they fit, and the plot that shows it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from engines.errors import SettingsError
from training.anchors import fit_anchors
from training.datasets.labels import LabelledSet
from training.overlap import shape_iou
from training.reports.drawing import add_key, colour_of, figure_in

RECALL_IOU = 0.5
MAX_DOTS = 15_000

# (n, 2) widths and heights, by class.
Sizes = dict[str, NDArray[np.float32]]


@dataclass(frozen=True, slots=True)
class AnchorFit:
    """The IoU is each box's with its best anchor, and `recall` is the share of boxes that reach `RECALL_IOU`."""

    anchors: tuple[tuple[float, float], ...]
    boxes: int
    mean_iou: float
    recall: float


def box_sizes(labelled: LabelledSet, input_size: int, stretch: bool) -> Sizes:
    """In the pixels of the network's input."""
    sizes: dict[str, list[tuple[float, float]]] = {name: [] for name in labelled.classes}
    for image in labelled.images.values():
        width, height = (image.width, image.height) if stretch else [max(image.width, image.height)] * 2
        for box in image.boxes:
            x1, y1, x2, y2 = box.xyxy
            if not box.ignored:
                sizes[box.name].append(((x2 - x1) * input_size / width, (y2 - y1) * input_size / height))
    return {name: np.array(own, np.float32) for name, own in sizes.items() if own}


def fit(sizes: Sizes, count: int) -> AnchorFit:
    if (boxes := sum(map(len, sizes.values()))) < count:
        raise SettingsError(f"The set has {boxes} boxes, too few for {count} anchors; label more, or lower --count.")
    together = np.concatenate(list(sizes.values()))
    anchors = fit_anchors(together, count)
    best = shape_iou(torch.from_numpy(together), torch.tensor(anchors)).amax(dim=1).numpy()
    return AnchorFit(anchors, boxes, float(best.mean()), float((best >= RECALL_IOU).mean()))


def plot_anchors(sizes: Sizes, found: AnchorFit, file: Path) -> None:
    with figure_in(file, 8, 7) as figure:
        axes = figure.subplots()
        every = found.boxes // MAX_DOTS + 1
        for index, own in enumerate(sizes.values()):
            axes.scatter(own[::every, 0], own[::every, 1], s=8, color=colour_of(index), alpha=0.5, lw=0)
        widths, heights = np.transpose(found.anchors)
        axes.scatter(widths, heights, s=120, color="black", marker="X", edgecolors="white")
        axes.set(xscale="log", yscale="log", xlabel="width (pixels of the input)", ylabel="height")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter("{x:g}")
        axes.set_title(f"{len(found.anchors)} anchors: mean IoU {found.mean_iou:.3f}, recall {found.recall:.3f}")
        add_key(figure, [(name, colour_of(index), False) for index, name in enumerate(sizes)])
