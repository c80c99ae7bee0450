"""The one reader of labelled sets. It recognises Pascal VOC, YOLO and COCO in their usual layouts."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from engines.errors import PalletwatchError, SettingsError
from engines.images import IMAGE_SUFFIXES
from training.datasets.class_names import NAMES_FILE, YAML_SUFFIXES, ClassNames, is_names_list
from training.datasets.coco import read_coco
from training.datasets.geometry import settle
from training.datasets.labels import LabelledSet, Problem
from training.datasets.layout import LABEL_FOLDERS, PICTURE_FOLDERS, counterpart, files_under, suffix_of
from training.datasets.listing import Listing
from training.datasets.pairing import Pairs, pair_entries, pair_files
from training.datasets.voc import read_voc
from training.datasets.yolo import read_yolo

LABEL_SUFFIXES = (".xml", ".txt", ".json")
# `label` leaves this beside its XML files, and the COCO file there is only a copy of them.
LABELLING_NAME = "labelling.json"


@dataclass(slots=True)
class _Found:
    pairs: Pairs
    classes: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def read_set(path: Path, pictures: Path | None = None, without: Path | None = None) -> LabelledSet:
    """`path` is a folder, a COCO file, or a `data.yaml`. `pictures` is their folder, if the layout doesn't tell.

    Label files in the folder `without` are not the set's.
    """
    for each in filter(None, (path, pictures)):
        if not each.exists():
            raise SettingsError(f"{each} does not exist; give a folder of labelled pictures, or a COCO file.")
    one_file = path.is_file() and path.suffix.lower() == ".json"
    if path.is_file() and path.suffix.lower() not in (".json", ".data", *YAML_SUFFIXES):
        raise SettingsError(f"{path} is not a set; give its folder, a COCO file or a data.yaml.")
    labels, label_names, folder, picture_names = _locate(path, pictures, one_file)
    if without:
        label_names = [each for each in label_names if not (labels / each).resolve().is_relative_to(without.resolve())]
    coco_files = [labels / name for name in label_names if suffix_of(name) == ".json"]

    found = _read_files(labels, label_names, picture_names)
    own_files = len(found.pairs.by_picture) if picture_names or not coco_files else 0
    if own_files:
        coco_files = [file for file in coco_files if not file.with_name(LABELLING_NAME).is_file()]
    if coco_files:
        found = _choose(found, own_files, _read_coco_files(coco_files, labels, folder, picture_names))
    if not found.pairs.by_picture and (one_file or not picture_names):
        raise SettingsError(f"{path} holds no pictures, and no VOC, YOLO or COCO labels; give a set that does.")
    return _settled(found, folder, [] if one_file else picture_names)


def _locate(path: Path, pictures: Path | None, one_file: bool) -> tuple[Path, list[str], Path, list[str]]:
    """The labels' folder and their names in it, then the same for the pictures."""
    labels = folder = path if path.is_dir() else path.parent
    # A COCO file may lie anywhere, so its folder is searched only if it has no other for pictures.
    names = [] if one_file and pictures else files_under(labels)
    label_names = [path.name] if one_file else _ending_in(LABEL_SUFFIXES, names)
    if all(map(is_names_list, label_names)) and (other := counterpart(labels, LABEL_FOLDERS)):
        labels, label_names = other, _ending_in(LABEL_SUFFIXES, files_under(other))
    if not pictures and not _ending_in(IMAGE_SUFFIXES, names):
        in_annotations = one_file and labels.absolute().name.lower() in LABEL_FOLDERS
        pictures = counterpart(labels, PICTURE_FOLDERS) or (labels.absolute().parent if in_annotations else None)
    if pictures:
        folder, names = pictures, files_under(pictures)
    return labels, label_names, folder, _ending_in(IMAGE_SUFFIXES, names)


def _ending_in(suffixes: Iterable[str], names: list[str]) -> list[str]:
    return [name for name in names if suffix_of(name) in suffixes]


def _read_files(labels: Path, names: list[str], pictures: list[str]) -> _Found:
    """A file for each picture: VOC and YOLO, which LabelImg may leave mixed."""
    class_names, listings = ClassNames(labels), {}
    for name in names:
        file = labels / name
        if suffix_of(name) == ".xml":
            listings[name] = read_voc(file)
        elif suffix_of(name) == ".txt" and not is_names_list(file.name):
            listings[name] = read_yolo(file, class_names.near(file.parent))
    found = _Found(pair_files(listings, pictures))
    for folder, form in dict.fromkeys((each.file.parent, each.format) for each in found.pairs.by_picture.values()):
        # VOC names its own classes. A list beside the files only gives their order.
        if form == "yolo" or (folder / NAMES_FILE).is_file():
            found.classes += class_names.near(folder)
        if form == "yolo" and not class_names.near(folder):
            message = f"there is no {NAMES_FILE}, .names file or data.yaml, so classes are called by their numbers."
            found.problems.append(Problem("warning", "no-names", str(folder), None, message))
    return found


def _read_coco_files(files: list[Path], labels: Path, folder: Path, pictures: list[str]) -> _Found:
    documents, damaged = [], []
    for file in files:
        try:
            if document := read_coco(file):
                documents.append(document)
        except PalletwatchError as error:
            damaged.append(Problem("error", "unreadable", str(file), None, str(error).replace(str(file), "it", 1)))
    pairs = pair_entries([each for document in documents for each in document.listings], labels, folder, pictures)
    pairs.strays.extend(document.rest for document in documents)
    return _Found(pairs, [name for document in documents for name in document.classes], damaged)


def _choose(files: _Found, own_files: int, coco: _Found) -> _Found:
    """Where a set has both, the files for each picture are the ones that get edited, unless they are only a few."""
    if not own_files:
        if coco.problems and not coco.pairs.by_picture:
            raise PalletwatchError(str(coco.problems[0]))
        return coco if coco.pairs.by_picture else files
    if not coco.pairs.by_picture:
        return replace(files, problems=files.problems + [replace(each, severity="warning") for each in coco.problems])
    used, other = (files, coco) if 2 * own_files >= len(coco.pairs.by_picture) else (coco, files)
    used_file, other_file = (next(iter(each.pairs.by_picture.values())) for each in (used, other))
    message = (
        f"the set's {other_file.format} labels are not used, as it also has {used_file.format} ones; keep one kind."
    )
    used.problems.append(Problem("warning", "two-formats", str(other_file.file), None, message))
    return used


def _settled(found: _Found, folder: Path, pictures: list[str]) -> LabelledSet:
    listings = dict(found.pairs.by_picture)
    formats = tuple(dict.fromkeys(each.format for each in listings.values()))
    origins = dict.fromkeys(each.origin for each in listings.values() if each.origin)
    problems = found.problems + [problem for each in found.pairs.strays for problem in each.problems]
    unlabelled = [name for name in pictures if name not in listings]
    if formats == ("coco",):
        message = "the COCO file doesn't list this picture, so it is not used."
        problems += [Problem("warning", "unlisted", str(folder / name), None, message, name) for name in unlabelled]
    else:
        for name in unlabelled:
            listings[name] = Listing(folder / name, "yolo")
            listings[name].warn("no-labels", None, "it has no label file, so it counts as showing nothing.")

    images = {}
    for name, listing in listings.items():
        images[name] = settle(listing, folder / name)
        problems += [replace(problem, picture=name) for problem in listing.problems]
    classes = tuple(dict.fromkeys(found.classes + [box.name for image in images.values() for box in image.boxes]))
    spellings: dict[str, str] = {}
    for name in classes:
        if (first := spellings.setdefault(name.casefold(), name)) != name:
            message = f"{first!r} and {name!r} count as two classes; if they are one, rename with --class."
            problems.append(Problem("warning", "spelling", str(folder), None, message))
    origin = " ".join(list(origins)[:10])
    return LabelledSet(folder, classes, images, formats, frozenset(unlabelled), origin, tuple(problems))
