"""Change values in YAML text and leave every other character, comments included, as it is."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

# Replace the text from one index to another.
Splice = tuple[int, int, str]


def with_changes(text: str, place: list[str], old: dict[str, Any], new: dict[str, Any]) -> str:
    """Within the mapping at `place`, write whatever differs between `old` and `new`, and nothing else."""
    node = YAML(typ="safe", pure=True).compose(text)
    for key in place:
        node = _entries(node)[key][1]
    for start, end, replacement in sorted(_changes(text, node, old, new), key=lambda each: each[:2])[::-1]:
        text = text[:start] + replacement + text[end:]
    return text


def flow(value: Any) -> str:
    """On one line."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow(key)}: {flow(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(flow, value))}]"
    if isinstance(value, str) and re.fullmatch(r"[^\W\d]([\w -]*\w)?", value) and value.lower() != "null":
        return value
    return json.dumps(value, ensure_ascii=False)


def _changes(text: str, node: Node, old: Any, new: Any) -> Iterator[Splice]:
    if old == new:
        return
    if isinstance(node, MappingNode) and isinstance(old, dict) and isinstance(new, dict):
        entries = _entries(node)
        gone = [key for key in entries if key in old and key not in new]
        if not gone or (new and not node.flow_style):
            for key in gone:
                yield _removal(text, *entries[key])
            for key, value in new.items():
                if key in entries:
                    yield from _changes(text, entries[key][1], old.get(key), value)
                elif value != old.get(key):
                    yield _insertion(text, node, key, value)
            return
    if isinstance(node, SequenceNode) and not node.flow_style and new and len(old or ()) == len(node.value):
        for item, was, value in zip(node.value, old, new, strict=False):
            yield from _changes(text, item, was, value)
        for item in node.value[len(new) :]:
            yield _removal(text, item, item)
        added = "".join(f"\n{' ' * node.start_mark.column}- {flow(value)}" for value in new[len(old) :])
        yield _line_end(text, _end(node)), _line_end(text, _end(node)), added
        return
    start, end = node.start_mark.index, _end(node)
    # A list may stand level with its key, which a value on one line may not.
    indent = " " * 2 * (isinstance(node, SequenceNode) and not node.flow_style)
    yield (
        start,
        end,
        indent + flow(new) + "".join(f"\n{each}" for each in _comments(text, start, end, node)) + _gap(text, node),
    )


def _gap(text: str, node: Node) -> str:
    """After kept comments, the rest of the line needs one of its own."""
    return "\n" + " " * node.start_mark.column if _comments(text, node.start_mark.index, _end(node), node) else ""


def _insertion(text: str, mapping: MappingNode, key: str, value: Any) -> Splice:
    if mapping.flow_style:
        at = _end(mapping.value[-1][1]) if mapping.value else mapping.end_mark.index - 1
        return at, at, f"{', ' * bool(mapping.value)}{flow(key)}: {flow(value)}" + ", " * (not mapping.value)
    margin, at = "\n" + " " * mapping.value[0][0].start_mark.column, _line_end(text, _end(mapping))
    if value and isinstance(value, list) and isinstance(value[0], dict):
        return at, at, f"{margin}{flow(key)}:" + "".join(f"{margin}  - {flow(each)}" for each in value)
    if value and isinstance(value, dict) and all(isinstance(each, dict) for each in value.values()):
        return at, at, f"{margin}{flow(key)}:" + "".join(f"{margin}  {flow(k)}: {flow(v)}" for k, v in value.items())
    return at, at, f"{margin}{flow(key)}: {flow(value)}"


def _removal(text: str, first: Node, last: Node) -> Splice:
    start, end = text.rindex("\n", 0, first.start_mark.index), _line_end(text, _end(last))
    return (
        start,
        end,
        "".join(f"\n{' ' * first.start_mark.column}{each}" for each in _comments(text, start, end, first, last)),
    )


def _comments(text: str, start: int, end: int, *nodes: Node) -> list[str]:
    """A # inside a value starts none."""
    letters = list(text[start:end])
    for scalar in (each for node in nodes for each in _scalars(node) if each.start_mark.index >= start):
        for index in range(scalar.start_mark.index, min(end, scalar.end_mark.index)):
            letters[index - start] = " "
    return [text[start + match.start() : start + match.end()] for match in re.finditer("#.*", "".join(letters))]


def _scalars(node: Node) -> list[Node]:
    return [node] if isinstance(node, ScalarNode) else [each for child in _children(node) for each in _scalars(child)]


def _children(node: Node) -> list[Node]:
    return [each for pair in node.value for each in pair] if isinstance(node, MappingNode) else list(node.value)


def _entries(node: Node) -> dict[str, tuple[Node, Node]]:
    return {key.value: (key, value) for key, value in node.value}


def _end(node: Node) -> int:
    """The parser ends a block after the comments that follow it, which belong to what comes next."""
    is_block = isinstance(node, MappingNode | SequenceNode) and not node.flow_style
    return max(map(_end, _children(node))) if is_block else int(node.end_mark.index)


def _line_end(text: str, index: int) -> int:
    return (text + "\n").index("\n", index)
