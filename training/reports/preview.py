"""Labels drawn on their pictures, beside crops as training cuts them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from training.batches import Batches
from training.example import Example
from training.recipe import Recipe
from training.reports.drawing import add_key, colour_of, draw_boxes, figure_in, show_picture

CROPS = 2


def write_previews(examples: Sequence[Example], recipe: Recipe, count: int, out: Path) -> int:
    """Pictures from all through the set. Returns how many were drawn."""
    chosen = np.unique(np.linspace(0, len(examples) - 1, min(count, len(examples))).round().astype(int)).tolist()
    for number, index in enumerate(chosen, 1):
        name = Path(str(examples[index].picture))
        seeded = replace(recipe, batch=CROPS, seed=recipe.seed + index)
        _draw(examples[index], seeded, name.name, out / f"{number:03}-{name.stem[:100]}.jpg")
    return len(chosen)


def _draw(example: Example, recipe: Recipe, name: str, file: Path) -> None:
    rgb, batch = example.rgb(), Batches([example], recipe)[0]
    xyxy, objects = example.xyxy * np.array(rgb.shape[1::-1] * 2, np.float32), batch.objects.numpy()
    aspect = min(2, max(0.5, rgb.shape[1] / rgb.shape[0]))
    with figure_in(file, 5.5 * (aspect + CROPS), 6.2) as figure:
        labelled, *crops = figure.subplots(1, 1 + CROPS, width_ratios=[aspect] + [1] * CROPS)
        show_picture(labelled, rgb, name)
        for axes, crop in zip(crops, batch.frames.numpy(), strict=True):
            show_picture(axes, crop, "augmented")
        key = []
        for class_id in np.unique(example.class_id).tolist():
            colour = colour_of(class_id)
            for ignored in (False, True):
                if len(own := xyxy[(example.class_id == class_id) & (example.ignored == ignored)]):
                    draw_boxes(labelled, own, colour, dashed=ignored)
                    key.append((recipe.classes[class_id] + (" (to ignore)" if ignored else ""), colour, ignored))
            for index, axes in enumerate(crops):
                draw_boxes(axes, objects[(objects[:, 4] == class_id) & (objects[:, 5] == index), :4], colour)
        add_key(figure, key)
