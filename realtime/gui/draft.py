"""One camera's rules while they are being drawn, when they needn't be valid yet."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from realtime.config.rules import Rules
from realtime.config.saving import Plain, plain_rules

IN_METRES = ("floor", "near_miss", "speed_limit_mps")


@dataclass(frozen=True, slots=True)
class Handle:
    """A point that can be dragged. `owner` is its shape's name, or its index among the floor points."""

    kind: str
    owner: Any
    point: list[float]


class Draft:
    """`rules` is as much of it as is valid, and `fault` says what is wrong with the rest."""

    def __init__(self, rules: Rules) -> None:
        self.saved = self.rules = rules
        self.plain: Plain = plain_rules(rules)
        self.fault = ""

    @property
    def unsaved(self) -> bool:
        return self.plain != plain_rules(self.saved)

    def handles(self) -> Iterator[Handle]:
        for index, point in enumerate(self.plain["floor"]):
            yield Handle("floor", index, point["image"])
        for kind in ("zones", "masks", "lines"):
            for name, shape in self.plain[kind].items():
                yield from (Handle(kind, name, point) for point in shape.get("polygon") or (shape["from"], shape["to"]))

    def free_name(self, kind: str) -> str:
        names = (f"{kind[:-1]} {number}" for number in range(1, len(self.plain[kind]) + 2))
        return next(name for name in names if name not in self.plain[kind])

    def check(self) -> None:
        """A floor that is half done doesn't hold the other rules back."""
        self.fault, valid = "", plain_rules(self.rules)
        for plain in (self.plain, self.plain | {key: valid[key] for key in IN_METRES}):
            try:
                self.rules = Rules.model_validate(copy.deepcopy(plain))
                return
            except ValidationError as error:
                problem = error.errors()[0]
                place = "".join(f"{part}: " for part in problem["loc"][:2])
                self.fault = f"{place}{problem['msg'].removeprefix('Value error, ')}"
