"""Write rules that were drawn in the window back to the site file."""

import os
import shutil
from pathlib import Path
from typing import Any

from ruamel.yaml.error import YAMLError

from engines.errors import SettingsError
from realtime.capture.source import Source, folder_name
from realtime.config.rules import Rules
from realtime.config.site import Site, read_site
from realtime.config.splicing import flow, with_changes

Plain = dict[str, Any]

SHAPES = ("zones", "lines", "masks")


def plain_rules(rules: Rules) -> Plain:
    """As the site file has them, with every rule's key present."""
    given = rules.model_dump(mode="json", by_alias=True, exclude_unset=True, include=set(Rules.model_fields))
    off = {"near_miss": "off", "speed_limit_mps": "off"}
    return {"floor": [], **{key: {} for key in SHAPES}, **off, **{k: v for k, v in given.items() if v is not None}}


def save_rules(path: Path, camera: str, loaded: Rules, edited: Rules) -> None:
    """Write what differs between the two. All else stays as it is on the disk, even if it has changed since."""
    path = path.resolve()
    before = read_site(path, offline=True)
    if camera not in before.cameras:
        raise SettingsError(f"{path} no longer has the camera {camera}; put it back.")
    wanted = {name: plain_rules(each) for name, each in before.cameras.items()}
    wanted[camera] = _merged(wanted[camera], plain_rules(loaded), plain_rules(edited))
    stored = path.read_bytes()
    trial = path.with_name(f".{path.name}.partial")

    def try_out(text: str) -> Site:
        with open(trial, "w", encoding="utf-8", newline="\r\n" if b"\r\n" in stored else "\n", opener=_private) as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        return read_site(trial, offline=True)

    try:
        text, now = path.read_text(encoding="utf-8"), before
        # A camera that inherits from this one (`<<: *dock`) is given its old rules as its own.
        for name in [camera, *wanted]:
            if (has := plain_rules(now.cameras[name])) != wanted[name]:
                text = with_changes(text, ["cameras", name], has, wanted[name])
                now = try_out(text)
        faithful = _all_but_rules(now) == _all_but_rules(before) and all(
            plain_rules(each) == wanted[name] for name, each in now.cameras.items()
        )
    except (SettingsError, YAMLError, KeyError, ValueError):
        faithful = False
    try:
        if not faithful:
            typed = "; ".join(f"{k}: {flow(v)}" for k, v in wanted[camera].items() if v != plain_rules(loaded)[k])
            raise SettingsError(f"{path} is laid out so that saving would change more; add this to {camera}: {typed}")
        if trial.exists():
            shutil.copymode(path, trial)
            if hasattr(os, "chown") and os.geteuid() == 0:
                os.chown(trial, path.stat().st_uid, path.stat().st_gid)
            trial.replace(path)
    finally:
        trial.unlink(missing_ok=True)


def new_site_file(path: Path, sources: list[Source]) -> list[str]:
    """Returns the cameras' names. Only its owner can read it, since an address may hold a password."""
    names: list[str] = []
    for number, source in enumerate(sources, 1):
        taken = folder_name(source).casefold() in map(str.casefold, names)
        names.append(f"{folder_name(source)[:50]}-{number}" if taken else folder_name(source))
    lines = [
        f"  {flow(name)}:\n    source: {flow(source.address.removeprefix('file:').replace('${', '$${'))}\n"
        for name, source in zip(names, sources, strict=True)
    ]
    try:
        with open(path, "x", encoding="utf-8", opener=_private) as file:
            file.write("cameras:\n" + "".join(lines))
    except FileExistsError:
        raise SettingsError(f"{path} exists already; choose a new name, or start with --config to add to it.") from None
    return names


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _merged(current: Plain, loaded: Plain, edited: Plain) -> Plain:
    merged = current | {key: value for key, value in edited.items() if value != loaded[key] and key not in SHAPES}
    for key in SHAPES:
        kept = {name: shape for name, shape in current[key].items() if name in edited[key] or name not in loaded[key]}
        merged[key] = kept | {name: shape for name, shape in edited[key].items() if shape != loaded[key].get(name)}
    return merged


def _all_but_rules(site: Site) -> Plain:
    return site.model_dump(exclude={"cameras": {"__all__": set(Rules.model_fields)}})
