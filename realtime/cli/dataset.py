"""`dataset check`, `convert`, `split` and `preview`."""

import json
import logging
from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from engines.errors import PalletwatchError
from realtime.cli import sets

log = logging.getLogger(__name__)
app = typer.Typer(help="Check, convert, split and preview Pascal VOC, YOLO and COCO sets.")


class FormatName(str, Enum):
    VOC = "voc"
    YOLO = "yolo"
    COCO = "coco"


def _part(value: float) -> float:
    if not 0 <= value < 1:
        raise typer.BadParameter("it must be a share from 0 to below 1, such as 0.2")
    return value


NewFolder = Annotated[Path, typer.Option(help="A new folder, for copies of the pictures and their labels.")]
SkipBroken = Annotated[bool, typer.Option("--skip-broken", help="Leave out pictures with errors, instead of stopping.")]


@app.command()
def check(
    path: sets.SetPath,
    as_json: sets.AsJson = False,
    strict: Annotated[bool, typer.Option("--strict", help="Fail if there is any problem.")] = False,
    decode: Annotated[bool, typer.Option("--decode", help="Also decode each picture, to find damaged ones.")] = False,
    pictures: sets.Pictures = None,
) -> None:
    """Count a set's pictures and boxes, and list its problems by file and line."""
    from training.datasets.checking import decoded, print_summary, summary
    from training.datasets.reader import read_set

    labelled = decoded(read_set(path, pictures)) if decode else read_set(path, pictures)
    if as_json:
        print(json.dumps(summary(labelled), indent=2))
    else:
        print_summary(labelled)
    if strict and labelled.problems:
        raise PalletwatchError(f"{path} has problems ({len(labelled.problems):,}); mend them, or leave out --strict.")


@app.command()
def convert(
    path: sets.SetPath,
    to: Annotated[FormatName, typer.Option(help="The format to write.", case_sensitive=False)],
    out: NewFolder,
    class_map: sets.ClassMap = None,
    skip_broken: SkipBroken = False,
    pictures: sets.Pictures = None,
) -> None:
    """Write a set in another format."""
    from training.datasets.writer import write_set

    sets.require_new(out)
    labelled = sets.usable_set(path, class_map, pictures, skip_broken)
    write_set(labelled, out, to.value)
    log.info("%s has %d pictures with %s labels.", out, len(labelled.images), to.value)


@app.command()
def split(
    path: sets.SetPath,
    out: NewFolder,
    test: Annotated[float, typer.Option(callback=_part, help="The share of all pictures for testing.")] = 0.2,
    val: Annotated[float, typer.Option(callback=_part, help="The share of the rest for validation.")] = 0.1,
    seed: Annotated[int, typer.Option(help="Another seed picks other videos.")] = 0,
    to: Annotated[
        FormatName | None, typer.Option(help="The format to write.", show_default="the set's own", case_sensitive=False)
    ] = None,
    class_map: sets.ClassMap = None,
    skip_broken: SkipBroken = False,
    pictures: sets.Pictures = None,
) -> None:
    """Copy a set into train, val and test folders, keeping the frames of one video together."""
    from training.datasets import splitting
    from training.datasets.writer import write_set

    sets.require_new(out)
    labelled = sets.usable_set(path, class_map, pictures, skip_broken)
    present = {box.name for image in labelled.images.values() for box in image.boxes}
    for part, names in splitting.split(labelled.images, test, val, seed).items():
        images = {name: labelled.images[name] for name in names}
        write_set(replace(labelled, images=images), out / part, to.value if to else labelled.formats[0], parts=False)
        own = [box.name for image in images.values() for box in image.boxes]
        lacking = f" It has no {', '.join(sorted(absent))}." if (absent := present.difference(own)) else ""
        log.info("%s: %d pictures, %d boxes.%s", out / part, len(images), len(own), lacking)


@app.command()
def preview(
    path: Annotated[Path, typer.Argument(help="A labelled set, or a recipe, whose sets and augmentation are used.")],
    out: Annotated[Path | None, typer.Option(help="A new folder.", show_default="a new preview*")] = None,
    count: Annotated[int, typer.Option(min=1, help="How many pictures, spread over the set.")] = 12,
    pictures: sets.Pictures = None,
) -> None:
    """Draw the labels on some pictures, before and after augmentation."""
    from training.datasets.examples import load_sets

    sets.require_new(out := out or sets.free_name("preview"))
    recipe = sets.recipe_for(path, None, pictures)
    examples = [example for each in load_sets(recipe.sets, recipe.classes).values() for example in each]

    from training.reports.preview import write_previews

    log.info("%s has %d pictures.", out, write_previews(examples, recipe, count, out))
