"""`frames`: pictures to label, from videos and cameras."""

import logging
import math
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from engines.errors import PalletwatchError, SettingsError
from engines.stopping import stop_request
from realtime.cli import options

if TYPE_CHECKING:
    from engines.images import Image

log = logging.getLogger(__name__)

DEFAULT_EVERY_S = 1.0
JPEG_QUALITY = 95


def frames(
    sources: Annotated[list[str], typer.Argument(metavar="SOURCE...", help="Videos, folders of them, or one camera.")],
    out: Annotated[Path, typer.Option(help="The folder for the pictures. Those already there are kept.")],
    every: Annotated[
        float | None, typer.Option(callback=options.positive, help="Seconds between pictures.", show_default="1")
    ] = None,
    every_frames: Annotated[int | None, typer.Option(min=1, help="Frames between pictures, instead.")] = None,
    keep_all: Annotated[bool, typer.Option("--keep-all", help="Keep blurred, blocked and repeated ones too.")] = False,
    limit: Annotated[int | None, typer.Option(min=1, help="Stop after this many pictures.")] = None,
    duration: Annotated[
        float | None, typer.Option(callback=options.positive, help="Use only this many seconds of each source.")
    ] = None,
) -> None:
    """Save a picture every few seconds, passing over blurred, blocked and near-duplicate ones."""
    from engines.progress import progress_bar
    from realtime.cli.sampling import frames_of, series_name, sources_in, spaced
    from training.frame_picking import FramePicker

    if every and every_frames:
        raise SettingsError("--every and --every-frames contradict each other; give one of them.")
    opened, counts, failures = sources_in(sources), Counter[str](), []
    out.mkdir(parents=True, exist_ok=True)
    with stop_request() as stop_requested, progress_bar() as bar:

        def should_stop() -> bool:
            return stop_requested() or counts["saved"] == limit

        task = bar.add_task("", total=None)
        for source in (each for each in opened if not should_stop()):
            picker = FramePicker()
            try:
                series = series_name(source)
                with closing(frames_of(source, duration or math.inf, should_stop)) as decoded:
                    for time_s, image in spaced(decoded, every or DEFAULT_EVERY_S, every_frames):
                        fault = None if keep_all else picker.fault_of(image)
                        counts[fault or _save(image, out / f"{series}_{round(time_s * 1000):09}.jpg")] += 1
                        bar.update(task, description=f"{source.name}: {counts['saved']} saved")
            except PalletwatchError as error:
                failures.append(str(error))
        if stop_requested() and opened[0].kind == "file":
            failures.append("Stopped before the end; run the same command again for the rest.")

    if counts or not failures:
        passed = ", ".join(f"{count} {fault}" for fault, count in counts.items() if fault != "saved")
        log.info("Saved %d pictures in %s.%s", counts["saved"], out, f" Passed over: {passed}." if passed else "")
    if failures:
        raise PalletwatchError(" ".join(failures))
    if counts and not counts["saved"] + counts["there already"]:
        raise PalletwatchError("Every frame was blurred or blocked; check the footage, or give --keep-all.")


def _save(image: "Image", file: Path) -> str:
    import cv2

    if file.exists():
        return "there already"
    bgr = cv2.cvtColor(image.rgb(image.size), cv2.COLOR_RGB2BGR)
    partial = file.with_name(f".{file.name}")
    partial.write_bytes(cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes())
    partial.replace(file)
    return "saved"
