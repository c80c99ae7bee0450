"""Where a set's files lie, and which picture each label file is for."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

PICTURE_FOLDERS = ("images", "jpegimages", "pictures", "imgs", "img")
LABEL_FOLDERS = ("labels", "annotations", "xmls", "xml")
ROLE_FOLDERS = PICTURE_FOLDERS + LABEL_FOLDERS
# Each folder name, and the part of a split that it holds.
PART_FOLDERS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}
# Pascal VOC's masks and lists, and what systems leave on a drive, are neither pictures nor labels.
PASSED_OVER = (
    *("imagesets", "segmentationclass", "segmentationobject"),
    *("__macosx", "lost+found", "$recycle.bin", "system volume information", "@eadir"),
)


def natural_order(name: str) -> tuple[str, str]:
    """Sorts frame2 before frame10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name


def files_under(root: Path) -> list[str]:
    """Names relative to `root`, hidden ones aside. Links are followed, as sets often link to their pictures."""
    names, seen = [], set()
    for folder, folders, files in os.walk(root, followlinks=True, onerror=_raise):
        if (real := os.path.realpath(folder)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(each for each in folders if not each.startswith(".") and each.lower() not in PASSED_OVER)
        prefix = "".join(f"{part}/" for part in Path(folder).relative_to(root).parts)
        names += [prefix + each for each in files if not each.startswith(".")]
    return sorted(names, key=natural_order)


def _raise(error: OSError) -> None:
    raise error


def suffix_of(name: str) -> str:
    return os.path.splitext(name)[1].lower()  # noqa: PTH122 (a Path for each of 100,000 names is slow)


def stem_of(name: str) -> str:
    """With the folders kept."""
    return name[: len(name) - len(suffix_of(name))]


def counterpart(folder: Path, roles: tuple[str, ...]) -> Path | None:
    """The folder of one of these roles that mirrors this one: `images/train` for `labels/train`."""
    folder = folder.absolute()
    for role in (folder, folder.parent):
        if role.name.lower() in ROLE_FOLDERS:
            siblings = (each for each in sorted(role.parent.iterdir()) if each.name.lower() in roles and each != role)
            return next(filter(Path.is_dir, (each / folder.relative_to(role) for each in siblings)), None)
    return None


def plain_name(name: str, parts: bool = True) -> str:
    """A file's place in a set whatever the layout: `train/a.jpg` for both `images/train/` and `train/images/`.

    Without `parts` it is `a.jpg`.
    """
    dropped = (*ROLE_FOLDERS, "", ".", "..", *(() if parts else PART_FOLDERS))
    *folders, file = name.replace("\\", "/").split("/")
    return "/".join([*(each for each in folders if each.lower() not in dropped), file])


class PictureIndex:
    """Finds pictures by their name or stem. Case, and how accents are encoded, may differ."""

    def __init__(self, pictures: Iterable[str]) -> None:
        self._pictures: dict[tuple[str, str], list[str]] = defaultdict(list)
        for picture in pictures:
            for key in (*_keys(picture), *_keys(stem_of(picture))):
                self._pictures[key].append(picture)

    def in_place(self, name: str) -> list[str]:
        exact, place, _ = _keys(name)
        return self._pictures.get(exact) or self._pictures.get(place, [])

    def anywhere(self, name: str) -> list[str]:
        return self._pictures.get(_keys(name)[2], [])


def _keys(name: str) -> tuple[tuple[str, str], ...]:
    place = unicodedata.normalize("NFC", plain_name(name)).casefold()
    return ("exact", name), ("place", place), ("file", place.rpartition("/")[2])
