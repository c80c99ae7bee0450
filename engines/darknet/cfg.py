"""Darknet's `.cfg` format: `[kind]` headings, each followed by `key=value` lines."""

import math
import re
from dataclasses import dataclass, field

ALIASES = {"network": "net", "conv": "convolutional", "max": "maxpool", "avg": "avgpool"}


class CfgError(ValueError):
    """The message starts with the line's number, and ends with the remedy."""


@dataclass(frozen=True, slots=True)
class Section:
    kind: str
    line: int
    options: dict[str, str] = field(default_factory=dict)

    def error(self, problem: str, remedy: str = "give the .cfg file that the weights were trained with") -> CfgError:
        return CfgError(f"line {self.line}: [{self.kind}] {problem}; {remedy}.")

    def numbers(self, key: str) -> list[float]:
        """A comma-separated list, which is empty if the key is missing."""
        try:
            values = [float(each) for each in self.options.get(key, "").split(",") if each]
            if all(map(math.isfinite, values)):
                return values
        except ValueError:
            pass
        raise self.error(f"has {key}={self.options[key][:40]}", "write numbers there")

    def number(self, key: str, default: float, low: float, high: float) -> float:
        values = self.numbers(key) if key in self.options else [default]
        if len(values) != 1 or not low <= values[0] <= high:
            problem = f"has {key}={self.options[key][:40]}" if key in self.options else f"lacks `{key}`"
            raise self.error(problem, f"give one number from {low} to {high}")
        return values[0]

    def integer(self, key: str, default: int, low: int = 0, high: int = 2**16) -> int:
        return int(self.number(key, default, low, high))


def parse_cfg(text: str) -> list[Section]:
    """The `[net]` section, then the layers."""
    sections: list[Section] = []
    for number, raw in enumerate(text.splitlines(), 1):
        line = "".join(re.split("[#;]", raw)[0].split())
        key, equals, value = line.partition("=")
        if heading := re.fullmatch(r"\[(\w+)]", line):
            sections.append(Section(ALIASES.get(heading[1], heading[1]), number))
        elif equals and sections:
            sections[-1].options.setdefault(key, value)  # Darknet takes the first of two
        elif line:
            raise CfgError(
                f"line {number}: {line[:30]!a} is neither a [section] nor a key=value in one; "
                "give a Darknet .cfg file, saved as UTF-8."
            )
    if not sections or sections[0].kind != "net":
        raise CfgError("line 1: there is no [net] section at the start; give a Darknet .cfg file.")
    return sections


def section_text(kind: str, **options: object) -> str:
    return f"[{kind}]\n" + "".join(f"{key}={value}\n" for key, value in options.items())
