"""Read a recipe from YAML. Paths in it are relative to the file."""

from dataclasses import replace
from pathlib import Path

from engines.errors import SettingsError
from engines.model_folder import bundled_models
from engines.paths import resolve_user_path
from engines.settings_file import read_settings
from training.recipe import Recipe, SetRecipe


def read_recipe(path: Path) -> Recipe:
    recipe = _read_alone(path)
    if recipe.sets_from is None:
        return recipe
    other = _read_alone(recipe.sets_from)
    if other.sets_from or set(other.classes) != set(recipe.classes):
        raise SettingsError(f"{path}: sets_from must name a recipe that has the same classes and lists its own sets.")
    return replace(recipe, sets=other.sets, val=other.val, sets_from=None)


def _read_alone(path: Path) -> Recipe:
    recipe = read_settings(path, Recipe, "docs/training.md")

    def locate(relative: str | Path) -> Path:
        return resolve_user_path(path.parent, relative).resolve()

    def located(each: SetRecipe) -> SetRecipe:
        extras = tuple(replace(extra, path=locate(extra.path)) for extra in each.extra_labels)
        return replace(
            each, path=locate(each.path), pictures=each.pictures and locate(each.pictures), extra_labels=extras
        )

    def model(name: str | None) -> str | None:
        return name if name is None or name in bundled_models() else str(locate(name))

    return replace(
        recipe,
        sets=tuple(map(located, recipe.sets)),
        val=tuple(map(located, recipe.val)),
        sets_from=recipe.sets_from and locate(recipe.sets_from),
        start_from=model(recipe.start_from),
        teacher=model(recipe.teacher),
    )
