"""Label a folder picture by picture, so that a run can be stopped, corrected and taken up again."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import supervision as sv

from engines.errors import SettingsError
from engines.images import Rgb, read_image
from engines.progress import progress_bar
from training.datasets.coco import ANNOTATIONS_NAME, write_coco
from training.datasets.labels import Box, LabelledImage
from training.datasets.reader import LABELLING_NAME, read_set
from training.datasets.vetting import vetted
from training.datasets.voc import write_voc
from training.labelling.teacher import Teacher

UNSURE_SHARE = 0.55
SAME_OBJECT_IOU = 0.6

# For each of the teacher's class indices that is wanted: our name, and the unsure and sure confidences.
Rules = dict[int, tuple[str, float, float]]


def label_folder(
    folder: Path, out: Path, teacher: Teacher, wanted: dict[str, str], sure: float | None, unsure: float | None
) -> dict[str, LabelledImage]:
    """Write an XML file for each picture that has none, then one COCO file from all of them."""
    rules = _rules(teacher, wanted, sure, unsure)
    existing = read_set(folder, without=out)
    if existing.formats:
        vetted(existing, exclude=existing.unlabelled)
    folder, files = existing.folder, _label_files(list(existing.images), out)
    _claim(out, {"pictures": str(folder.resolve()), "model": teacher.name, "rules": list(map(list, rules.values()))})

    made_by = f"Model-labelled by {teacher.name}."
    with progress_bar() as bar:
        for name, file in bar.track(files.items(), description=folder.name):
            if not file.exists():
                image = _label(read_image(folder / name), teacher, rules, existing.images[name].boxes)
                write_voc(file, Path(name).name, image, made_by)
    written = read_set(out, folder)
    labelled = vetted(written, exclude=written.unlabelled).images
    classes = [name for name, _, _ in rules.values()] + [box.name for image in labelled.values() for box in image.boxes]
    write_coco(
        out / ANNOTATIONS_NAME, list(dict.fromkeys(classes)), labelled, f"{made_by} Crowd boxes are regions to ignore."
    )
    return labelled


def _rules(teacher: Teacher, wanted: dict[str, str], sure: float | None, unsure: float | None) -> Rules:
    rules = {}
    for theirs, ours in (wanted or {name: name for name in teacher.classes}).items():
        if theirs not in teacher.classes:
            raise SettingsError(
                f"{teacher.name} has no class {theirs!r}; it has {', '.join(dict.fromkeys(teacher.classes))}."
            )
        index = teacher.classes.index(theirs)
        high = teacher.sure[index] if sure is None else sure
        low = round(high * UNSURE_SHARE, 4) if unsure is None else min(unsure, high)
        rules[index] = (ours, low, high)
    return rules


def _label_files(names: Sequence[str], out: Path) -> dict[str, Path]:
    owners: dict[Path, str] = {}
    for name in names:
        file = (out / name).with_suffix(".xml")
        if not file.resolve().is_relative_to(out.resolve()):
            raise SettingsError(f"{name} lies outside its set's folder; move the pictures into it.")
        if owners.setdefault(file, name) != name:
            raise SettingsError(f"{owners[file]} and {name} would share one label file; rename one of them.")
    return {name: file for file, name in owners.items()}


def _claim(out: Path, settings: dict[str, object]) -> None:
    """Only an empty folder, or one from the same job, is written to: nobody's labels get replaced or mixed."""
    file, text = out / LABELLING_NAME, json.dumps(settings)
    if out.exists() and any(out.iterdir()) and not (file.is_file() and file.read_text(encoding="utf-8") == text):
        raise SettingsError(f"{out} holds other files, or labels made with other settings; give a new folder.")
    out.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")


def _label(rgb: Rgb, teacher: Teacher, rules: Rules, known: list[Box]) -> LabelledImage:
    height, width = rgb.shape[:2]
    rows = teacher.find(rgb, min(low for _, low, _ in rules.values()))
    rows[:, :4] = rows[:, :4].clip(0, (width, height, width, height))
    if known and len(rows):
        rows = rows[sv.box_iou_batch(rows[:, :4], np.array([box.xyxy for box in known])).max(axis=1) < SAME_OBJECT_IOU]
    boxes = []
    for x1, y1, x2, y2, confidence, index in rows.tolist():
        if int(index) in rules and min(x2 - x1, y2 - y1) > 1:
            name, low, high = rules[int(index)]
            if confidence >= low:
                boxes.append(Box(name, (round(x1), round(y1), round(x2), round(y2)), ignored=confidence < high))
    return LabelledImage(width, height, boxes)
