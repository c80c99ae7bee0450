"""Options that the commands for labelled sets share, and opening the set that they describe."""

import itertools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from engines.errors import SettingsError
from realtime.cli import options

if TYPE_CHECKING:
    from training.datasets.labels import LabelledSet
    from training.recipe import Recipe

SetPath = Annotated[Path, typer.Argument(help="A folder of VOC, YOLO or COCO labels, a COCO file, or a data.yaml.")]
Pictures = Annotated[Path | None, typer.Option(help="The pictures' folder, if they are not found by themselves.")]
ClassMap = Annotated[
    list[str] | None, typer.Option("--class", metavar="THEIRS=OURS", help="Rename a class; THEIRS= drops it.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead.")]


def usable_set(
    path: Path, class_map: list[str] | None, pictures: Path | None, skip_broken: bool = False
) -> "LabelledSet":
    from training.datasets.reader import read_set
    from training.datasets.vetting import vetted
    from training.datasets.writer import renamed

    return renamed(vetted(read_set(path, pictures), skip_broken=skip_broken), options.class_pairs(class_map))


def is_recipe(data: Path) -> bool:
    from training.datasets.class_names import YAML_SUFFIXES, names_in_file

    return data.suffix.lower() in YAML_SUFFIXES and not (data.is_file() and names_in_file(data))


def recipe_for(data: Path, class_map: list[str] | None, pictures: Path | None, needs_val: bool = False) -> "Recipe":
    """A recipe as it is, or one with the default settings whose training and val set is `data`."""
    from training.datasets.examples import whole_set
    from training.recipe import Recipe
    from training.recipe_file import read_recipe

    if not is_recipe(data):
        whole = whole_set(data, options.class_pairs(class_map), pictures)
        if not whole.complete:
            raise SettingsError(f"{data} has no labelled boxes; make some with `palletwatch label`.")
        return Recipe(whole.complete, (whole,), val=(whole,), epochs=1)
    recipe = read_recipe(data)
    if pictures:
        raise SettingsError("--pictures is for a labelled set; in a recipe, use `pictures`.")
    if needs_val and not recipe.val:
        raise SettingsError(f"{data} has no `val` sets; add some, or give a labelled folder.")
    return recipe


def require_new(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise SettingsError(f"{folder} is not an empty folder; give a new one, so that nothing is lost.")


def free_name(stem: str, suffix: str = "") -> Path:
    names = (Path(f"{stem}{f'-{number}' if number > 1 else ''}{suffix}") for number in itertools.count(1))
    return next(name for name in names if not name.exists())
