"""Turn a recipe's set into examples in the model's own classes."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from engines.errors import PalletwatchError, SettingsError
from training.datasets.labels import LabelledImage, LabelledSet
from training.datasets.layout import PART_FOLDERS
from training.datasets.reader import read_set
from training.datasets.vetting import vetted
from training.example import Example
from training.recipe import SetRecipe

log = logging.getLogger(__name__)

Row = tuple[float, float, float, float, int, bool]


def whole_set(path: Path, class_map: dict[str, str | None], pictures: Path | None = None) -> SetRecipe:
    """A set on its own, taken to label all of its classes completely."""
    names = (class_map.get(name, name) for name in read_set(path, pictures).classes)
    return SetRecipe(path, tuple(dict.fromkeys(filter(None, names))), class_map, pictures)


def load_sets(recipes: Sequence[SetRecipe], classes: Sequence[str]) -> dict[str, list[Example]]:
    """The examples of each set, by its path."""
    sets: dict[str, list[Example]] = {}
    for recipe in recipes:
        sets.setdefault(str(recipe.path), []).extend(load_examples(recipe, classes))
    return sets


def load_examples(recipe: SetRecipe, classes: Sequence[str]) -> list[Example]:
    labelled = _read_own(recipe)
    ids = _class_ids(recipe.path, labelled, recipe.class_map, classes)
    extras = []
    for extra in recipe.extra_labels:
        added = read_set(extra.path, labelled.folder)
        added = vetted(added, exclude={*added.unlabelled, *recipe.exclude})
        if strangers := sorted(added.images.keys() - labelled.images.keys()):
            raise SettingsError(f"{extra.path} labels {strangers[0]}, which {recipe.path} lacks; check both paths.")
        extras.append((added, _class_ids(extra.path, added, {}, classes), extra.repeat))

    if strangers := sorted(set(recipe.repeat_with).difference(labelled.classes, *(each[0].classes for each in extras))):
        raise SettingsError(
            f"`repeat_with` names {strangers[0]!r}, which {recipe.path} lacks; use the set's own names."
        )

    examples = []
    for name, image in labelled.images.items():
        rows, complete, repeat = _rows(image, ids), set(recipe.complete), recipe.repeat
        boxes = list(image.boxes)
        for added, added_ids, added_repeat in extras:
            if name in added.images:
                rows += _rows(added.images[name], added_ids)
                boxes += added.images[name].boxes
                complete.update(added.classes)
                repeat *= added_repeat
        repeat *= max((recipe.repeat_with.get(box.name, 1) for box in boxes if not box.ignored), default=1)
        table = np.array(rows, np.float32).reshape(-1, 6)
        background = [1 if each in complete else recipe.background.get(each, 0) for each in classes]
        examples.append(
            Example(
                labelled.folder / name,
                xyxy=table[:, :4].clip(0, 1),
                class_id=table[:, 4].astype(np.int64),
                ignored=table[:, 5].astype(bool),
                background=np.array(background, np.float32),
                repeat=repeat,
                scale=recipe.scale,
            )
        )
    if not examples:
        raise PalletwatchError(f"{recipe.path} lists no pictures; give a set that has some.")
    return examples


def _read_own(recipe: SetRecipe) -> LabelledSet:
    labelled = vetted(read_set(recipe.path, recipe.pictures), recipe.exclude)
    folders = {folder.lower() for name in labelled.images for folder in name.split("/")[:-1]}
    if len(parts := sorted(folders & PART_FOLDERS.keys())) > 1:
        log.warning(
            "%s is read whole, with its %s folders; give one to keep them apart.", recipe.path, ", ".join(parts)
        )
    return labelled


def _class_ids(
    path: Path, labelled: LabelledSet, class_map: dict[str, str | None], classes: Sequence[str]
) -> dict[str, int]:
    """The model's index for each name that the set uses, leaving out those mapped to nothing."""
    used = {box.name for image in labelled.images.values() for box in image.boxes}
    mapped = {name: class_map.get(name, name) for name in sorted(used)}
    for name, target in mapped.items():
        if target is not None and target not in classes:
            raise SettingsError(
                f"{path} has the class {name!r}; map it to one of {', '.join(classes)}, or to nothing "
                "(`class_map` in a recipe, --class on the command line)."
            )
    return {name: classes.index(target) for name, target in mapped.items() if target is not None}


def _rows(image: LabelledImage, ids: dict[str, int]) -> list[Row]:
    return [
        (x1 / image.width, y1 / image.height, x2 / image.width, y2 / image.height, ids[box.name], box.ignored)
        for box in image.boxes
        if box.name in ids
        for x1, y1, x2, y2 in [box.xyxy]
    ]
