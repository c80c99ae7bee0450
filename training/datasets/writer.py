"""Write a set anew: copies of its pictures, with the labels beside them."""

import logging
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from engines.errors import SettingsError
from engines.progress import progress_bar
from training.datasets.class_names import NAMES_FILE, is_names_list
from training.datasets.coco import ANNOTATIONS_NAME, write_coco
from training.datasets.labels import Format, LabelledImage, LabelledSet, class_name
from training.datasets.layout import PART_FOLDERS, plain_name, stem_of
from training.datasets.voc import write_voc
from training.datasets.yolo import write_yolo

log = logging.getLogger(__name__)


def renamed(labelled: LabelledSet, class_map: Mapping[str, str | None]) -> LabelledSet:
    """Classes may merge. One that is mapped to nothing loses its boxes."""
    if strangers := [name for name in class_map if name not in labelled.classes]:
        raise SettingsError(f"The set has no class {strangers[0]!r}; it has {', '.join(labelled.classes)}.")
    names = {name: class_name(target) for name in labelled.classes if (target := class_map.get(name, name))}
    images = {
        file: replace(image, boxes=[replace(box, name=names[box.name]) for box in image.boxes if box.name in names])
        for file, image in labelled.images.items()
    }
    return replace(labelled, classes=tuple(dict.fromkeys(names.values())), images=images)


def write_set(labelled: LabelledSet, out: Path, form: Format, parts: bool = True) -> None:
    """With `parts`, the folders of an earlier split are kept."""
    names = _new_names(labelled.images, parts)
    out.mkdir(parents=True, exist_ok=True)
    with progress_bar() as bar:
        for old, new in bar.track(names.items(), description=out.name):
            picture = out / new
            picture.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(labelled.folder / old, picture)
            if form == "voc":
                write_voc(picture.with_suffix(".xml"), picture.name, labelled.images[old], labelled.origin)
            elif form == "yolo":
                write_yolo(picture.with_suffix(".txt"), labelled.classes, labelled.images[old])
    if form == "coco":
        # Each part of a split gets its own file, so that it can be read alone.
        by_part: dict[str, dict[str, LabelledImage]] = {}
        for old, new in names.items():
            first, _, rest = new.partition("/")
            part, name = (first, rest) if first.lower() in PART_FOLDERS else ("", new)
            by_part.setdefault(part, {})[name] = labelled.images[old]
        for part, images in by_part.items():
            write_coco(out / part / ANNOTATIONS_NAME, labelled.classes, images, labelled.origin)
        return
    # LabelImg looks for the list in each folder of labels.
    for folder in {(out / new).parent for new in names.values()}:
        (folder / NAMES_FILE).write_text("".join(f"{name}\n" for name in labelled.classes), encoding="utf-8")
    if form == "yolo" and labelled.origin:
        (out / "README.md").write_text(f"{labelled.origin}\n", encoding="utf-8")
    if form == "yolo" and (ignored := sum(box.ignored for image in labelled.images.values() for box in image.boxes)):
        log.warning("YOLO has no regions to ignore, so %d are left out of %s; VOC and COCO keep them.", ignored, out)


def _new_names(names: Iterable[str], parts: bool) -> dict[str, str]:
    """Names inside the new folder, of which no two share a label file, even where case doesn't count."""
    new_names, taken = {}, set()
    for name in names:
        new = plain_name(name, parts).replace(":", "")
        stem, suffix, count = stem_of(new), Path(new).suffix, 1
        while stem.casefold() in taken or is_names_list(f"{Path(stem).name}.txt"):
            count += 1
            stem = f"{stem_of(new)}~{count}"
        if count > 1:
            log.warning("%s is written as %s, since its label file's name is taken.", name, stem + suffix)
        taken.add(stem.casefold())
        new_names[name] = stem + suffix
    return new_names
