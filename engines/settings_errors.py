"""Describe a settings file's validation error by its key, without quoting anything that could be a secret.

A key can hold a secret too: YAML reads `{password:hunter2}` as one key, and `{password: a,b}` as two.
"""

import difflib
import re
from collections.abc import Iterator
from typing import Any

from pydantic import TypeAdapter, ValidationError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

UNKNOWN_KEY = ("extra_forbidden", "unexpected_keyword_argument")
MESSAGES = {
    **dict.fromkeys(("dataclass_type", "model_type", "dict_type"), "expected keys with values"),
    **dict.fromkeys(("tuple_type", "list_type"), "expected a list, such as [a, b]"),
    "missing": "it is missing",
    "float_parsing": "expected a number, such as 2.5, without a unit",
    "string_type": "expected text; put it in quotes",
}
# An unknown key is quoted only if it is this similar to a known one, and so is a misspelling.
MIN_QUOTED_SIMILARITY = 0.75
MIN_SUGGESTED_SIMILARITY = 0.5
# A name that the user chose is quoted unless it looks like a URL or a `key:value`, or has a control character.
QUOTABLE_NAME = re.compile(r"[^:@=?\x00-\x1f\x7f-\x9f]{1,80}")


def describe_error(error: ValidationError, adapter: TypeAdapter[Any], document: Node) -> str:
    # A misspelt key is the cause of the missing one that comes with it, so it goes first.
    problem = min(error.errors(), key=lambda each: each["type"] not in UNKNOWN_KEY)
    key_path = [str(part) for part in problem["loc"] if part != "[key]"]
    labels = [
        key if QUOTABLE_NAME.fullmatch(key) else _format_placeholder(document, key_path[: depth + 1])
        for depth, key in enumerate(key_path)
    ]
    message = MESSAGES.get(problem["type"], problem["msg"].removeprefix("Value error, "))
    if problem["type"] in UNKNOWN_KEY:
        schema = adapter.json_schema()
        known_keys = list(_list_keys(schema, key_path[:-1], schema.get("$defs", {})))
        message = f"unknown key ({_suggest_key(key_path[-1], known_keys)})"
        if not _is_misspelling(key_path[-1], known_keys):
            labels[-1] = _format_placeholder(document, key_path)
    return ": ".join(filter(None, [".".join(labels), message]))


def _is_misspelling(key: str, known_keys: list[str]) -> bool:
    matches = difflib.get_close_matches(key.lower(), known_keys, 1, MIN_QUOTED_SIMILARITY)
    return any(len(key) <= len(match) + 1 for match in matches) and re.fullmatch(r"[A-Za-z_ -]+", key) is not None


def _suggest_key(key: str, known_keys: list[str]) -> str:
    prefix, colon, _ = key.partition(":")
    if colon and prefix in known_keys:
        return f"put a space after `{prefix}:`"
    matches = difflib.get_close_matches(key.lower(), known_keys, 1, MIN_SUGGESTED_SIMILARITY)
    return f"did you mean {matches[0]}?" if matches else f"known: {', '.join(known_keys)}"


def _format_placeholder(document: Node, key_path: list[str]) -> str:
    """Names the position of the last key, or of its nearest ancestor if a merge supplied it."""
    node = document
    mark = node.start_mark
    for key in key_path:
        if isinstance(node, SequenceNode) and key.isdecimal() and int(key) < len(node.value):
            node = node.value[int(key)]
        elif isinstance(node, MappingNode):
            for key_node, value_node in node.value:
                if key_node.value == key:
                    mark = key_node.start_mark
                    node = value_node
                    break
    return f"<the key at line {mark.line + 1}, column {mark.column + 1}>"


def _list_keys(schema: dict[str, Any], key_path: list[str], definitions: dict[str, Any]) -> Iterator[str]:
    schema = definitions.get(schema.get("$ref", "").rpartition("/")[2], schema)
    for option in schema.get("anyOf", ()):
        yield from _list_keys(option, key_path, definitions)
    if not key_path:
        yield from schema.get("properties", ())
        return
    child = schema.get("properties", {}).get(key_path[0]) or schema.get("items") or schema.get("additionalProperties")
    if child:
        yield from _list_keys(child, key_path[1:], definitions)
