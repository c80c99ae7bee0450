"""`detect`: every frame of files, to JSON Lines and annotated video."""

import logging
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from engines.errors import PalletwatchError, SettingsError
from engines.model_folder import AUTO_MODEL
from engines.stopping import stop_request
from realtime.cli import options

if TYPE_CHECKING:
    from realtime.capture.frame import Frame

log = logging.getLogger(__name__)


def detect(
    inputs: Annotated[list[str], typer.Argument(metavar="INPUT...", help="Videos, images, or folders of them.")],
    jsonl: Annotated[
        Path | None, typer.Option(help="Write a JSON line for each frame here; - is standard output.")
    ] = None,
    video: Annotated[
        Path | None, typer.Option(help="Write all frames with their boxes to this .mp4, .mkv or .mov.")
    ] = None,
    min_confidence: options.MinConfidence = None,
    model: options.Model = AUTO_MODEL,
    engine: options.Engine = options.EngineName.AUTO,
    precision: options.Precision = options.PrecisionName.AUTO,
) -> None:
    """Analyse every frame of videos, images and folders."""
    from engines.progress import progress_bar
    from realtime.capture.files import count_frames, expand_inputs
    from realtime.outputs.annotated_video import AnnotatedVideoWriter
    from realtime.outputs.jsonl import STANDARD_OUTPUT, JsonLinesWriter
    from realtime.pipeline.files import tracked_frames

    files = expand_inputs(inputs)
    _check_outputs(files, None if jsonl == STANDARD_OUTPUT else jsonl, video)
    unreadable: list[str] = []
    frames, boxes = 0, Counter[str]()
    with ExitStack() as stack:
        detector = stack.enter_context(options.open_detector(model, engine, precision, min_confidence))
        writers: list[JsonLinesWriter | AnnotatedVideoWriter] = []
        if jsonl:
            writers.append(stack.enter_context(closing(JsonLinesWriter(jsonl))))
        if video:
            writers.append(stack.enter_context(closing(AnnotatedVideoWriter(video))))
        should_stop = stack.enter_context(stop_request())
        bar = stack.enter_context(progress_bar(shown=jsonl != STANDARD_OUTPUT))
        task = bar.add_task("", total=None if bar.disable else sum(map(count_frames, files)) or None)
        started = time.perf_counter()
        results = tracked_frames(detector, _readable_frames(files, unreadable))
        for frame, detections in stack.enter_context(closing(results)):
            if should_stop():
                raise PalletwatchError(
                    f"Stopped after {frames} frames; the outputs hold those, so run it again for the rest."
                )
            for writer in writers:
                writer.write(frame, detections)
            frames += 1
            boxes.update(list(detections.data["class_name"]))
            bar.update(task, advance=1, description=Path(frame.source).name)
    seconds = time.perf_counter() - started

    if frames:
        log.info(
            "Analysed %d frames in %.1f s (%.*f fps).", frames, seconds, 1 + (frames < 10 * seconds), frames / seconds
        )
        log.info("Boxes: %s.", ", ".join(f"{name} {boxes[name]}" for name in detector.spec.classes))
        if not writers:
            log.info("Add --jsonl or --video to keep them.")
    if unreadable:
        for message in unreadable[:-1]:
            log.error("Error: %s", message)
        raise PalletwatchError(unreadable[-1])


def _readable_frames(files: list[Path], unreadable: list[str]) -> Iterator["Frame"]:
    """One bad file among a thousand is noted, and doesn't cost the rest."""
    from realtime.capture.files import read_frames

    for path in files:
        try:
            yield from read_frames(path)
        except PalletwatchError as error:
            unreadable.append(str(error))
        except OSError as error:
            unreadable.append(f"Cannot read {path}: {error.strerror}; check the file and its permissions.")


def _check_outputs(files: list[Path], jsonl: Path | None, video: Path | None) -> None:
    from engines.images import IMAGE_SUFFIXES
    from realtime.capture.files import VIDEO_SUFFIXES
    from realtime.outputs.video import SUFFIXES

    for output in filter(None, (jsonl, video)):
        if output.is_dir() or not output.parent.is_dir():
            raise SettingsError(f"Cannot write {output}; give a file's name in a folder that exists.")
        if output.exists() and any(map(output.samefile, files)):
            raise SettingsError(f"{output} is also an input; write to another file.")
    # `--jsonl *.mp4` would otherwise take the first video for the output, and destroy it.
    if jsonl and jsonl.suffix.lower() in VIDEO_SUFFIXES | IMAGE_SUFFIXES:
        raise SettingsError(f"--jsonl {jsonl} names a video or an image; give a name such as boxes.jsonl.")
    if video and video.suffix.lower() not in SUFFIXES:
        raise SettingsError(f"--video {video} has an unsupported ending; use one of {', '.join(SUFFIXES)}.")
