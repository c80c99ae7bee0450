"""Where compiled engines are kept. Everything there can be deleted and is made again."""

import os
from pathlib import Path


def cache_folder() -> Path:
    if chosen := os.environ.get("PALLETWATCH_CACHE"):
        return Path(chosen)
    import platformdirs  # a bare GPU machine lacks it, and sets the variable

    return platformdirs.user_cache_path("palletwatch")
