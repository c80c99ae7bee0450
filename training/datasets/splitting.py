"""Split a set so that no model is scored on the neighbours of frames that it learnt from."""

import logging
import random
import re
import statistics
from collections.abc import Callable, Iterable

from engines.errors import SettingsError
from training.datasets.layout import natural_order, plain_name, stem_of

log = logging.getLogger(__name__)

# What Roboflow adds to each augmented copy of a picture, and `convert` to a name that is taken.
COPY_MARK = re.compile(r"(_(jpe?g|png|bmp|webp))?\.rf\.\w+$|~\d+$", re.IGNORECASE)
FRAME_NUMBER = re.compile(r"[\W_]*\d+\D{0,3}$")
# With fewer pictures than this to a name, the names are those of photos or times, not of videos.
MIN_VIDEO_FRAMES = 3


def original_of(name: str) -> str:
    """The same for every copy of a picture, whichever part of an earlier split it lies in."""
    return COPY_MARK.sub("", stem_of(plain_name(name, parts=False)))


def video_of(name: str) -> str:
    """The folder and the name up to the frame's number."""
    folder, slash, stem = original_of(name).rpartition("/")
    return folder + slash + FRAME_NUMBER.sub("", stem)


def split(names: Iterable[str], test: float, val: float, seed: int = 0) -> dict[str, list[str]]:
    """`test` is a share of all pictures, and `val` a share of the rest. Empty parts are left out."""
    rest, parts = sorted(names, key=lambda name: natural_order(original_of(name))), {}
    for part, share in (("test", test), ("val", val)):
        if share:
            held = _hold_out(rest, share, part, random.Random(seed))
            parts[part], rest = [each for each in rest if each in held], [each for each in rest if each not in held]
    return {"train": rest, **dict(reversed(parts.items()))}


def _hold_out(names: list[str], share: float, part: str, rng: random.Random) -> set[str]:
    wanted, videos = max(1.0, share * len(names)), _grouped(names, video_of)
    if statistics.median(map(len, videos)) < MIN_VIDEO_FRAMES:
        videos.reverse()
    else:
        rng.shuffle(videos)
    held = _about(wanted, videos) or min(videos, key=len)
    if wanted / 3 <= len(held) <= max(len(names) / 2, 1.5 * wanted) and len(held) < len(names):
        return set(held)

    longest = max(videos, key=len)
    held = held if len(held) < wanted else []
    pictures = _grouped(longest, original_of)[1:]
    if not pictures:
        raise SettingsError(f"There are too few pictures to keep some for {part}; add more, or give --{part} 0.")
    tail = pictures.pop()
    while pictures and len(held) + len(tail) + len(pictures[-1]) / 2 < wanted:
        tail += pictures.pop()
    message = "No whole videos come near the share for %s, so it gets the last %d pictures of the series from %s."
    log.warning(message, part, len(tail), longest[0])
    return {*held, *tail}


def _about(wanted: float, groups: list[list[str]]) -> list[str]:
    """Take each group in turn that brings the count nearer to what is wanted."""
    held: list[str] = []
    for group in groups:
        if len(held) + len(group) / 2 < wanted:
            held += group
    return held


def _grouped(names: list[str], key: Callable[[str], str]) -> list[list[str]]:
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(key(name), []).append(name)
    return list(groups.values())
