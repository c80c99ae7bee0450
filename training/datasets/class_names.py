"""The list of class names that goes with a folder of label files."""

from pathlib import Path

from engines.errors import PalletwatchError, one_line
from training.datasets.labels import class_name
from training.datasets.layout import PART_FOLDERS, ROLE_FOLDERS
from training.datasets.listing import read_limited, read_lines

NAMES_FILE = "classes.txt"
LISTS = (NAMES_FILE, "labels.txt", "names.txt", "class_names.txt", "predefined_classes.txt")
YAML_SUFFIXES = (".yaml", ".yml")
# Where Darknet's users keep their pictures.
DARKNET_FOLDERS = ("obj", "obj_train_data", "obj_valid_data", "obj_validation_data", "obj_test_data", "custom")


def is_names_list(name: str) -> bool:
    return name.lower() in LISTS or name.lower().endswith((".names", ".labels"))


class ClassNames:
    """Looks in a label's own folder, then upwards: to the set's root, and beyond while folders belong to a set."""

    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._by_folder: dict[Path, tuple[str, ...]] = {}

    def near(self, folder: Path) -> tuple[str, ...]:
        if folder not in self._by_folder:
            place = folder.resolve() if folder.name in ("", "..") else folder
            inside = place.name.lower() in (*ROLE_FOLDERS, *PART_FOLDERS, *DARKNET_FOLDERS)
            inside = inside or self._root in (place.parent.resolve(), *place.parent.resolve().parents)
            climbs = inside and place.parent != place
            self._by_folder[folder] = _names_in(folder) or (self.near(place.parent) if climbs else ())
        return self._by_folder[folder]


def _names_in(folder: Path) -> tuple[str, ...]:
    files = (each for each in folder.iterdir() if is_names_list(each.name) or each.suffix.lower() in YAML_SUFFIXES)
    lists = {names: file for file in sorted(files) if not file.name.startswith(".") and (names := names_in_file(file))}
    if len(lists) > 1:
        first, second, *_ = lists.values()
        raise PalletwatchError(f"{first} and {second} list different classes; remove the one that is not this set's.")
    return next(iter(lists), ())


def names_in_file(file: Path) -> tuple[str, ...]:
    try:
        names = _from_yaml(file) if file.suffix.lower() in YAML_SUFFIXES else _from_lines(file)
        return tuple(map(class_name, names))
    except (ValueError, TypeError) as error:
        raise PalletwatchError(f"Cannot read the class names in {file}: {one_line(error)}; mend it.") from error


def _from_lines(file: Path) -> list[str]:
    lines = [line.strip() for line in read_lines(file)]
    while lines and not lines[-1]:
        lines.pop()
    if "" in lines:
        raise ValueError(f"line {lines.index('') + 1} is blank, which leaves the numbers of the later classes in doubt")
    return lines


def _from_yaml(file: Path) -> list[str]:
    """`names` as Ultralytics and Roboflow write it. Other YAML files, such as recipes, give none."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        # The base loader leaves every value as text, so a class called `no` or `007` stays that.
        document = YAML(typ="base").load(read_limited(file))
    except YAMLError as error:
        raise ValueError(one_line(error)) from error
    names = document.get("names", []) if isinstance(document, dict) else []
    if isinstance(names, dict):
        by_index = {int(index): name for index, name in names.items()}
        if sorted(by_index) != list(range(len(by_index))):
            raise ValueError("`names` must be numbered from 0 with no gaps")
        names = [by_index[index] for index in range(len(by_index))]
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ValueError("`names` must be a list, such as [pallet, worker]")
    return names
