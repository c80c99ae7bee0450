"""One picture's YOLO text file: a row for each box, with its class, centre and size from 0 to 1."""

import re
from collections.abc import Sequence
from pathlib import Path

from engines.errors import one_line
from training.datasets.labels import Box, LabelledImage, Xyxy
from training.datasets.listing import Listing, number, read_lines

# Tools overshoot 1 a little. Beyond this, the values are pixels or percentages.
MAX_VALUE = 1.5
MAX_UNNAMED_CLASSES = 10_000


def write_yolo(file: Path, classes: Sequence[str], image: LabelledImage) -> None:
    """The format has no regions to ignore, so those are left out."""
    rows = []
    for box in image.boxes:
        x1, y1, x2, y2 = (value / side for value, side in zip(box.xyxy, (image.width, image.height) * 2, strict=True))
        if not box.ignored:
            rows.append(
                f"{classes.index(box.name)} {(x1 + x2) / 2:.6f} {(y1 + y2) / 2:.6f} {x2 - x1:.6f} {y2 - y1:.6f}\n"
            )
    file.write_text("".join(rows), encoding="utf-8")


def read_yolo(file: Path, names: Sequence[str]) -> Listing:
    """With no `names`, the classes are called by their numbers."""
    listing = Listing(file, "yolo")
    try:
        lines = read_lines(file)
    except (ValueError, OSError) as error:
        listing.fail("unreadable", None, f"it can't be read ({one_line(error)}); save it again as UTF-8 text.")
        return listing
    for line, text in enumerate(lines, 1):
        if not (fields := _fields(text)):
            continue
        try:
            index, *values = map(number, fields)
            listing.boxes.append((Box(_name(index, names), _corners(values)), line))
        except ValueError as error:
            listing.fail("unreadable", line, f"{error}; write each row as: class x y width height.")
            continue
        if len(values) == 5:
            listing.warn("sixth-value", line, "the row has a sixth value, such as a confidence; it is not used.")
        elif len(values) > 5:
            listing.warn("polygon", line, f"the row is a polygon of {len(values) // 2} points; its bounds are used.")
    return listing


def _fields(text: str) -> list[str]:
    row = text.partition("#")[0]
    if "," not in row and ";" not in row:
        return row.split()
    # Between spaces or semicolons, a comma that joins digits is a decimal one.
    fields = [each.strip(",") for each in re.split(r"[\s;]+", row)]
    return [each.replace(",", ".") for each in (fields if len(fields) >= 5 else row.split(",")) if each.strip()]


def _name(index: float, names: Sequence[str]) -> str:
    count = len(names) or MAX_UNNAMED_CLASSES
    if not (index.is_integer() and 0 <= index < count):
        raise ValueError(f"there is no class {index:g}, as the classes run from 0 to {count - 1}")
    return names[int(index)] if names else str(int(index))


def _corners(values: list[float]) -> Xyxy:
    is_box = len(values) in (4, 5)
    if not is_box and (len(values) < 6 or len(values) % 2):
        raise ValueError(f"the row has {len(values) + 1} values, which is neither a box nor a polygon")
    if (largest := max(map(abs, values[:4] if is_box else values))) > MAX_VALUE:
        raise ValueError(f"{largest:g} is not a share of the picture from 0 to 1")
    if is_box:
        x, y, width, height = values[:4]
        return x - width / 2, y - height / 2, x + width / 2, y + height / 2
    return min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])
