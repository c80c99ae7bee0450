"""Paths as users type them."""

import os.path
from pathlib import Path


def resolve_user_path(base_directory: Path, path: str | Path) -> Path:
    """As in a shell, `~name` is a literal file name if there is no such user; `Path.expanduser` would raise."""
    return base_directory / os.path.expanduser(path)  # noqa: PTH111
