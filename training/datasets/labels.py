"""Labels in pixels with the set's own class names, and what was wrong with the files that held them."""

import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from engines.errors import SettingsError

Xyxy = tuple[float, float, float, float]
Format = Literal["voc", "yolo", "coco"]


@dataclass(frozen=True, slots=True)
class Box:
    name: str
    xyxy: Xyxy
    ignored: bool = False


@dataclass(frozen=True, slots=True)
class LabelledImage:
    """Boxes are in pixels of the upright picture, which has this width and height."""

    width: int
    height: int
    boxes: list[Box] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Problem:
    """After a warning the labels can be used, as its message says. After an error, `picture`'s can't."""

    severity: Literal["warning", "error"]
    kind: str
    file: str
    line: int | None
    message: str
    picture: str | None = None

    def __str__(self) -> str:
        return f"{self.file}{f', line {self.line}' if self.line else ''}: {self.message}"


@dataclass(frozen=True, slots=True)
class LabelledSet:
    """`images` is keyed by the file's name, relative to `folder`.

    The `unlabelled` pictures have no label file. They are in `images` with no boxes, unless the set is COCO.
    `origin` is what the files say of who made them, such as that they are model-labelled.
    """

    folder: Path
    classes: tuple[str, ...]
    images: dict[str, LabelledImage]
    formats: tuple[Format, ...] = ()
    unlabelled: frozenset[str] = frozenset()
    origin: str = ""
    problems: tuple[Problem, ...] = ()


def class_name(text: str) -> str:
    """One spelling for names that look the same: macOS splits accents off, and editors leave spaces."""
    name = unicodedata.normalize("NFC", " ".join(text.split()))
    if not name or any(unicodedata.category(each) in ("Cc", "Cs") for each in name):
        raise SettingsError(f"{text[:40]!r} is not a class name")
    return name
