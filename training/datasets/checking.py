"""What `dataset check` reports."""

from collections import Counter
from dataclasses import asdict, replace
from typing import Any

from rich.console import Console
from rich.table import Column, Table

from engines.errors import PalletwatchError
from engines.images import read_image
from engines.progress import progress_bar
from training.datasets.labels import LabelledSet, Problem
from training.datasets.vetting import briefly

SHOWN_OF_EACH_KIND = 10


def decoded(labelled: LabelledSet) -> LabelledSet:
    """The set with a problem added for each picture whose header is sound, but whose pixels are not."""
    problems = list(labelled.problems)
    known = {each.picture for each in problems if each.kind in ("no-picture", "bad-picture")}
    with progress_bar() as bar:
        for name in bar.track([name for name in labelled.images if name not in known], description="decoding"):
            try:
                read_image(labelled.folder / name)
            except PalletwatchError:
                message = "it is damaged or cut short; replace or remove it."
                problems.append(Problem("error", "bad-picture", str(labelled.folder / name), None, message, name))
    return replace(labelled, problems=tuple(problems))


def summary(labelled: LabelledSet) -> dict[str, Any]:
    """`boxes` counts every box, and `ignored` says how many of those are regions to ignore."""
    boxes = [box for image in labelled.images.values() for box in image.boxes]
    pictures = Counter(name for image in labelled.images.values() for name in {box.name for box in image.boxes})
    counts, ignored = Counter(box.name for box in boxes), Counter(box.name for box in boxes if box.ignored)
    used = [name for name in labelled.classes if counts[name]]
    return {
        "format": "+".join(labelled.formats) or None,
        "images": len(labelled.images),
        "empty_images": sum(not image.boxes for image in labelled.images.values()),
        "classes": labelled.classes,
        "boxes": {name: counts[name] for name in used},
        "ignored": {name: ignored[name] for name in used},
        "images_with": {name: pictures[name] for name in used},
        "problems": [asdict(each) for each in labelled.problems],
    }


def print_summary(labelled: LabelledSet) -> None:
    facts = summary(labelled)
    print(f"{facts['images']:,} pictures, {facts['empty_images']:,} with no box. Labels: {facts['format'] or 'none'}.")
    table = Table("class", *(Column(each, justify="right") for each in ("boxes", "to ignore", "pictures")), box=None)
    for name in labelled.classes:
        table.add_row(name, *(f"{facts[key].get(name, 0):,}" for key in ("boxes", "ignored", "images_with")))
    Console(markup=False, emoji=False, highlight=False).print(table)
    for line in briefly(labelled.problems, SHOWN_OF_EACH_KIND):
        print(line)
    errors = sum(each.severity == "error" for each in labelled.problems)
    print(f"Errors: {errors:,}. Warnings: {len(labelled.problems) - errors:,}.")
