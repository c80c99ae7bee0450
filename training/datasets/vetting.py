"""What a command does about a set's problems: errors stop it, and warnings are told."""

import logging
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from engines.errors import PalletwatchError, SettingsError
from training.datasets.labels import LabelledSet, Problem

log = logging.getLogger(__name__)


def vetted(labelled: LabelledSet, exclude: Collection[str] = (), skip_broken: bool = False) -> LabelledSet:
    """The set without the pictures in `exclude`, and with `skip_broken` without those that have errors."""
    if not labelled.formats:
        raise SettingsError(f"{labelled.folder} has no VOC, YOLO or COCO labels; make some with `palletwatch label`.")
    left_out = set(exclude)
    problems = [each for each in labelled.problems if each.picture not in left_out]
    errors = [each for each in problems if each.severity == "error"]
    if errors and not skip_broken:
        more = f" That is the first of {len(errors)} errors, which `dataset check` lists." if len(errors) > 1 else ""
        raise PalletwatchError(f"{errors[0]}{more}")
    for line in briefly(problems, each_kind=1):
        log.warning("%s", line)
    if broken := {each.picture for each in errors if each.picture}:
        log.warning("Pictures left out for their errors: %d.", len(broken))
    left_out |= broken
    return replace(labelled, images={name: image for name, image in labelled.images.items() if name not in left_out})


def briefly(problems: Iterable[Problem], each_kind: int | None) -> Iterator[str]:
    """Errors first, and of each kind only the first few."""
    kinds: dict[tuple[str, str], list[Problem]] = {}
    for problem in sorted(problems, key=lambda each: each.severity):
        kinds.setdefault((problem.severity, problem.kind), []).append(problem)
    for (severity, _), alike in kinds.items():
        lines = [f"{severity.capitalize()}: {each}" for each in alike[:each_kind]]
        if more := len(alike) - len(lines):
            lines[-1] += f" ({more:,} more like this)"
        yield from lines
