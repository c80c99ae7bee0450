"""Read a YAML file that a user wrote, strictly, with errors that name the key and quote no value."""

from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError, SafeConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import CollectionNode, MappingNode, Node

from engines.errors import SettingsError
from engines.settings_errors import describe_error

MAX_BYTES = 1_000_000
MAX_EXPANDED_NODES = 1_000_000

Settings = TypeVar("Settings")


class _AsTyped(SafeConstructor):
    """Leaves it to the schema what a value is, so that a password of 007 or a class named `no` stays as typed."""


for _tag in ("bool", "int", "float", "timestamp", "value"):
    _AsTyped.add_constructor(f"tag:yaml.org,2002:{_tag}", SafeConstructor.construct_scalar)


def read_settings(path: Path, kind: type[Settings], manual: str, context: Any = None) -> Settings:
    if not path.is_file():
        raise SettingsError(f"{path} does not exist; give a YAML file, such as those in configs/.")
    if path.stat().st_size > MAX_BYTES:
        raise SettingsError(f"{path} is larger than {MAX_BYTES // 10**6} MB; give a settings file.")
    yaml, adapter = YAML(typ="safe", pure=True), TypeAdapter(kind)
    yaml.Constructor = _AsTyped
    try:
        document = yaml.compose(path)
        if _count_nodes(document, {}) > MAX_EXPANDED_NODES:
            raise SettingsError(f"{path}: its aliases expand to over {MAX_EXPANDED_NODES:,} values; use fewer.")
        values = None if document is None else yaml.constructor.construct_document(document)
        return adapter.validate_python(values, context=context)
    except (YAMLError, RecursionError) as error:
        # The library's own message quotes the line, which may hold a password.
        mark = getattr(error, "problem_mark", None)
        advice = "check its indentation (spaces, no tabs), save it as UTF-8, and quote values with special characters"
        cause = (
            "a key is given twice; remove one" if isinstance(error, DuplicateKeyError) else f"not valid YAML; {advice}"
        )
        raise SettingsError(f"{path}{f', line {mark.line + 1}' if mark else ''}: {cause}.") from None
    except ValidationError as error:
        description = describe_error(error, adapter, document)
        raise SettingsError(f"{path}: {description}; see {manual}.") from None


def _count_nodes(node: Node | None, counts: dict[int, int]) -> int:
    """With every alias expanded. `counts` memoises by identity, so this is linear in the file's size."""
    if not isinstance(node, CollectionNode):
        return 1
    if id(node) not in counts:
        children = chain.from_iterable(node.value) if isinstance(node, MappingNode) else node.value
        counts[id(node)] = 1 + sum(_count_nodes(child, counts) for child in children)
    return counts[id(node)]
