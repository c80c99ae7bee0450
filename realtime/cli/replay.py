"""`replay`: the tracker and rules over stored detections."""

import logging
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Annotated, TextIO

import typer

from engines.errors import SettingsError
from realtime.cli import options

log = logging.getLogger(__name__)

STANDARD_OUTPUT = Path("-")


def replay(
    inputs: Annotated[
        list[Path],
        typer.Argument(metavar="DETECTIONS.jsonl...", help="From `detect --jsonl`, or a recording's folder."),
    ],
    config: Annotated[Path, typer.Option(help="The site file with the rules.")],
    events: Annotated[Path, typer.Option(help="Write a JSON line for each event here.")] = STANDARD_OUTPUT,
    jsonl: Annotated[Path | None, typer.Option(help="Write the detections here, with their track ids.")] = None,
    camera: Annotated[str | None, typer.Option(help="Use this camera's rules, whatever the source.")] = None,
    min_confidence: options.MinConfidence = None,
) -> None:
    """Run the tracker and rules over stored detections, to tune the rules without the detector."""
    from engines.model_folder import AUTO_MODEL, EDGE_MODEL, LARGE_MODEL, open_model
    from engines.progress import progress_bar
    from engines.spec import DEFAULT_THRESHOLD
    from realtime.config.site import check_classes, read_site
    from realtime.outputs.jsonl import json_line
    from realtime.pipeline.replay import Replay, read_lines

    site, files = read_site(config, offline=True), _files(inputs)
    _check_outputs([config, *files], events, jsonl)
    if camera is not None and camera not in site.cameras:
        raise SettingsError(f"{config} has no camera {camera!r}; it has {', '.join(site.cameras) or 'none'}.")
    for name, settings in site.cameras.items():
        if floor := settings.floor_map():
            log.info("%s's floor: %s.", name, floor.describe())
    # With `auto`, either model may have made the detections, so each class takes the lower of their thresholds.
    model_names = (EDGE_MODEL, LARGE_MODEL) if site.detector.model == AUTO_MODEL else (site.detector.model,)
    specs = [open_model(name).spec for name in model_names]
    thresholds = {
        name: min(spec.thresholds.get(name, DEFAULT_THRESHOLD) for spec in specs) for name in specs[0].classes
    }
    run = Replay(site, thresholds, site.detector.min_confidence if min_confidence is None else min_confidence, camera)

    with _whole_file(events) as events_file, _whole_file(jsonl) if jsonl else nullcontext() as tracks_file:
        with progress_bar(shown=jsonl != STANDARD_OUTPUT) as bar:
            for file in bar.track(files, description="Replaying"):
                for line in read_lines(file):
                    run.add(line)
                    if tracks_file:
                        tracks_file.write(json_line(line))
        # The detections may be another model's, so its classes are known only now.
        check_classes(site, {*run.classes, *site.roles.people, *site.roles.vehicles, *site.roles.loads})
        found = run.finish()
        events_file.writelines(json_line(event.record()) for event in found)
    counts = ", ".join(f"{kind} {count}" for kind, count in sorted(Counter(each.type for each in found).items()))
    log.info("Replayed %d frames. Events: %s.", run.frames, counts or "none")


def _files(inputs: list[Path]) -> list[Path]:
    files = []
    for path in inputs:
        found = sorted(path.rglob("*.jsonl")) if path.is_dir() else [path] * path.exists()
        if not found:
            problem = "holds no .jsonl files" if path.is_dir() else "does not exist"
            raise SettingsError(f"{path} {problem}; give what `detect --jsonl` or `record` wrote.")
        files += found
    return files


def _check_outputs(inputs: list[Path], events: Path, jsonl: Path | None) -> None:
    if jsonl and jsonl.resolve() == events.resolve():
        raise SettingsError("--events and --jsonl are the same; give each a file of its own.")
    for output in (each for each in (events, jsonl) if each and each != STANDARD_OUTPUT):
        if output.is_dir() or not output.parent.is_dir():
            raise SettingsError(f"Cannot write {output}; give a file's name in a folder that exists.")
        if output.exists() and any(map(output.samefile, inputs)):
            raise SettingsError(f"{output} is also an input; write to another file.")


@contextmanager
def _whole_file(path: Path) -> Iterator[TextIO]:
    """A run that fails leaves the old file as it was."""
    if path == STANDARD_OUTPUT:
        yield sys.stdout
        return
    is_device = path.exists() and not path.is_file()
    written = path if is_device else path.resolve().with_name(f"{path.name}.partial")
    try:
        with written.open("w", encoding="utf-8") as file:
            yield file
        if not is_device:
            written.replace(path.resolve())
    finally:
        if not is_device:
            written.unlink(missing_ok=True)
