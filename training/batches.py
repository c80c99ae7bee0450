"""Training batches. Batch number n depends only on the seed and n, which makes resumption exact."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import Dataset

from engines.images import Rgb
from engines.letterbox import PAD_VALUE
from engines.spec import STRIDES
from training.colour import blank, darken, degrade, recolour
from training.example import Example
from training.pasting import Rectangle, hidden_by, paste_places
from training.recipe import Recipe
from training.tiles import cut_tile

CELL_PX = STRIDES[0]
WIDE_ASPECT = 16 / 9


class Batch(NamedTuple):
    frames: Tensor  # (batch, height, width, 3) uint8
    objects: Tensor  # (n, 6): x1, y1, x2, y2, class and the frame's index
    background: Tensor  # (batch, classes, height / 8, width / 8): the weight of a negative in each cell

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(tensor.to(device, non_blocking=True) for tensor in self))


@dataclass(frozen=True, slots=True)
class Composition:
    rgb: Rgb
    objects: NDArray[np.float32]  # (n, 5): x1, y1, x2, y2 and class
    background: NDArray[np.float32]


def finishing(recipe: Recipe) -> Recipe:
    """The recipe for a run's last share: full-size crops, the only ones that hold the largest objects."""
    batch = max(min(recipe.batch, 4), round(recipe.batch * recipe.crop_size / recipe.input_size))
    return replace(recipe, crop_size=recipe.input_size, batch=batch)


class Batches(Dataset[Batch]):
    """`share` picks this process's frames out of each batch."""

    def __init__(self, examples: Sequence[Example], recipe: Recipe, share: slice = slice(None)) -> None:
        self._indices = range(recipe.batch)[share]
        self._examples = examples
        self._recipe = recipe
        self._cumulative_repeat = np.cumsum([example.repeat for example in examples])
        self._pasted = []
        for name, mean_count in recipe.augmentation.paste.items():
            class_id = recipe.classes.index(name)
            cumulative = np.cumsum([each.repeat * (class_id in each.class_id[~each.ignored]) for each in examples])
            if cumulative[-1]:
                self._pasted.append((class_id, mean_count, cumulative))

    def __getitem__(self, step: int) -> Batch:
        width = height = self._recipe.crop_size
        if (
            np.random.default_rng([self._recipe.seed, step, self._recipe.batch]).random()
            < self._recipe.augmentation.wide
        ):
            height = math.ceil(width / WIDE_ASPECT / STRIDES[-1]) * STRIDES[-1]
        frames = [self._compose(step, index, width, height) for index in self._indices]
        objects = [np.insert(frame.objects, 5, index, axis=1) for index, frame in enumerate(frames)]
        return Batch(
            torch.from_numpy(np.stack([frame.rgb for frame in frames])),
            torch.from_numpy(np.concatenate(objects)),
            torch.from_numpy(np.stack([frame.background for frame in frames])),
        )

    def _compose(self, step: int, index: int, width: int, height: int) -> Composition:
        rng = np.random.default_rng([self._recipe.seed, step, index])
        # Evenly spaced draws give every batch the same mix of sets, which steadies batch normalisation.
        draw = ((index + step) % self._recipe.batch + rng.random()) / self._recipe.batch
        settings = self._recipe.augmentation
        rgb = np.empty((height, width, 3), np.uint8)
        background = np.ones((len(self._recipe.classes), height // CELL_PX, width // CELL_PX), np.float32)
        objects = np.empty((0, 5), np.float32)
        places = [(place, None) for place in self._layout(width, height, rng)] + list(self._pastes(width, height, rng))
        for (x1, y1, x2, y2), pasted in places:
            if not pasted and rng.random() < settings.blank:
                rgb[y1:y2, x1:x2] = _padded_blank(x2 - x1, y2 - y1, rng)
                continue
            example, aim = pasted or (self._examples[_drawn(self._cumulative_repeat, draw)], None)
            draw = rng.random()
            tile = cut_tile(example, (x2 - x1, y2 - y1), self._recipe.input_size, settings, rng, aim)
            pixels = recolour(tile.rgb, settings, rng)
            # No random number is drawn at `dim: 0`, so a seed's batches do not depend on an unused augmentation.
            if settings.dim and rng.random() < settings.dim:
                pixels = darken(pixels, rng)
            rgb[y1:y2, x1:x2] = degrade(pixels, rng) if rng.random() < settings.degrade else pixels
            hidden = hidden_by((x1, y1, x2, y2), objects[:, :4])
            for *xyxy, class_id in objects[hidden].tolist():
                background[(int(class_id), *_cells(*xyxy))] = 0
            boxes = np.column_stack([tile.xyxy + np.array([x1, y1, x1, y1]), tile.class_id]).astype(np.float32)
            objects = np.concatenate([objects[~hidden], boxes[~tile.ignored]])
            background[(slice(None), *_cells(x1, y1, x2, y2))] = example.background[:, None, None]
            for *xyxy, class_id in boxes[tile.ignored].tolist():
                background[(int(class_id), *_cells(*xyxy))] = 0
            # A second box on a labelled object is wrong even where its class is labelled only in part.
            for *xyxy, class_id in boxes[~tile.ignored].tolist():
                background[(int(class_id), *_cells(*xyxy))] = 1
        return Composition(rgb, objects, background)

    def _pastes(
        self, width: int, height: int, rng: np.random.Generator
    ) -> Iterator[tuple[Rectangle, tuple[Example, int] | None]]:
        for class_id, mean_count, cumulative_repeat in self._pasted:
            for place in paste_places(rng.poisson(mean_count), (width, height), CELL_PX, rng):
                yield place, (self._examples[_drawn(cumulative_repeat, rng.random())], class_id)

    def _layout(self, width: int, height: int, rng: np.random.Generator) -> list[Rectangle]:
        """One tile, or Mosaic's four. They meet between cells, so that no cell mixes two sets' labels."""
        if rng.random() >= self._recipe.augmentation.mosaic:
            return [(0, 0, width, height)]
        x, y = (round(at / STRIDES[-1]) * STRIDES[-1] for at in rng.uniform(0.3, 0.7, 2) * (width, height))
        return [(0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height)]


def _padded_blank(width: int, height: int, rng: np.random.Generator) -> Rgb:
    """Letterboxing gives a black or bare frame an edge, and it must not pass for an object because of that."""
    rgb = blank(width, height, rng)
    rgb[round(height * rng.uniform(0.85, 1.03)) :] = rgb[:, round(width * rng.uniform(0.85, 1.3)) :] = PAD_VALUE
    return rgb


def _drawn(cumulative_weight: NDArray[np.float64], draw: float) -> int:
    return int(cumulative_weight.searchsorted(draw * cumulative_weight[-1], "right"))


def _cells(x1: float, y1: float, x2: float, y2: float) -> tuple[slice, slice]:
    return slice(int(y1 / CELL_PX), math.ceil(y2 / CELL_PX)), slice(int(x1 / CELL_PX), math.ceil(x2 / CELL_PX))
