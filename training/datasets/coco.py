"""Read and write COCO detection files. Crowd boxes are regions to ignore."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engines.errors import PalletwatchError, one_line
from training.datasets.labels import Box, LabelledImage, Xyxy, class_name
from training.datasets.listing import Listing, flag, number, read_limited, stated_size

ANNOTATIONS_NAME = "_annotations.coco.json"
MAX_BYTES = 1_000_000_000
MALFORMED = (KeyError, ValueError, TypeError, AttributeError, RecursionError)


@dataclass(frozen=True, slots=True)
class CocoFile:
    """`rest` holds the problems of annotations that belong to no picture."""

    classes: tuple[str, ...]
    listings: list[Listing]
    rest: Listing


def read_coco(file: Path) -> CocoFile | None:
    """None if the file is some other JSON."""
    try:
        document = json.loads(read_limited(file, MAX_BYTES))
        return _parse(document, file) if isinstance(document, dict) and "images" in document else None
    except MALFORMED as error:
        raise PalletwatchError(f"{file} is not valid COCO ({_cause(error)}); mend it, or export it again.") from error


def _parse(document: dict[str, Any], file: Path) -> CocoFile:
    names: dict[str, str] = {}
    for category in document["categories"]:
        name = class_name("" if category["name"] is None else str(category["name"]))
        if names.setdefault(_id(category["id"]), name) != name:
            raise ValueError(f"two categories have the id {category['id']}")
    info = document.get("info")
    origin = " ".join(str(info.get("description") or "").split()) if isinstance(info, dict) else ""
    listings: dict[str, Listing] = {}
    for entry in document["images"]:
        size = stated_size(entry.get("width"), entry.get("height"))
        listing = Listing(file, "coco", entry["file_name"].strip(), size, f"image {entry['id']}", origin)
        if listings.setdefault(_id(entry["id"]), listing) is not listing:
            raise ValueError(f"two images have the id {entry['id']}")

    rest = Listing(file, "coco")
    for index, entry in enumerate(document["annotations"] or (), 1):
        place = f"annotation {entry['id']}" if "id" in entry else f"annotation number {index}"
        listing = listings.get(_id(entry.get("image_id")), rest)
        try:
            if listing is rest:
                raise ValueError(f"there is no image with the id {entry['image_id']}")
            if (category := _id(entry["category_id"])) not in names:
                raise ValueError(f"there is no category with the id {category}")
            listing.boxes.append((Box(names[category], _corners(entry), flag(entry.get("iscrowd"))), place))
        except MALFORMED as error:
            listing.fail("unreadable", place, f"{_cause(error)}; mend or remove the annotation.")
    return CocoFile(tuple(names.values()), list(listings.values()), rest)


def _id(value: object) -> str:
    """7, 7.0 and "7" are one id."""
    return str(value).strip().removesuffix(".0")


def _corners(entry: dict[str, Any]) -> Xyxy:
    if not entry.get("bbox") and isinstance(polygons := entry.get("segmentation"), list) and polygons:
        values = [number(value) for polygon in polygons for value in polygon]
        return min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])
    if not isinstance(entry["bbox"], list) or len(entry["bbox"]) != 4:
        raise ValueError("its bbox is not [x, y, width, height]")
    x, y, width, height = map(number, entry["bbox"])
    return x, y, x + width, y + height


def _cause(error: Exception) -> str:
    return f"the key {error} is missing" if isinstance(error, KeyError) else one_line(error)


def write_coco(file: Path, classes: Sequence[str], images: Mapping[str, LabelledImage], description: str) -> None:
    entries: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for image_id, (name, image) in enumerate(images.items(), 1):
        entries.append({"id": image_id, "file_name": name, "width": image.width, "height": image.height})
        for box in image.boxes:
            x1, y1, x2, y2 = box.xyxy
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
                    "category_id": classes.index(box.name) + 1,
                    "bbox": [round(value, 2) for value in (x1, y1, x2 - x1, y2 - y1)],
                    "area": round((x2 - x1) * (y2 - y1)),
                    "iscrowd": int(box.ignored),
                }
            )
    document = {
        "info": {"description": description},
        "categories": [{"id": index, "name": name} for index, name in enumerate(classes, 1)],
        "images": entries,
        "annotations": annotations,
    }
    file.write_text(json.dumps(document, separators=(",", ":")), encoding="utf-8")
