"""False forklifts and lost people on videos that show no forklift, at the default thresholds.

    python -m benchmarks.videos VIDEO... [--model NAME] [--fps N] [--sheets DIRECTORY]

The videos have no labels, so a person who is never detected shows only on the contact sheets: one frame a second.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from engines.detector import Detector
from engines.images import Rgb
from engines.model_folder import EDGE_MODEL, open_model
from engines.selection import open_backend
from realtime.analytics.tracker import NO_TRACK
from realtime.capture.files import read_frames
from realtime.capture.frame import Frame
from realtime.outputs.annotation import annotate
from realtime.pipeline.files import tracked_frames

THUMBNAIL_SIZE = (320, 180)
SHEET_COLUMNS = 8


def sample_frames(video: Path, max_fps: float) -> Iterator[Frame]:
    previous_interval = -1
    for frame in read_frames(video):
        interval = int(frame.time * max_fps)
        if interval != previous_interval:
            yield frame
        previous_interval = interval


def write_contact_sheet(thumbnails: list[Rgb], path: Path) -> None:
    padded = thumbnails + [np.zeros_like(thumbnails[0])] * (-len(thumbnails) % SHEET_COLUMNS)
    rows = [np.hstack(padded[start : start + SHEET_COLUMNS]) for start in range(0, len(padded), SHEET_COLUMNS)]
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), cv2.cvtColor(np.vstack(rows), cv2.COLOR_RGB2BGR))


def measure_video(detector: Detector, video: Path, max_fps: float, sheet_directory: Path | None) -> None:
    times_by_track: dict[tuple[str, int], list[float]] = defaultdict(list)
    thumbnails: list[Rgb] = []
    for frame, detections in tracked_frames(detector, sample_frames(video, max_fps)):
        for class_name, track_id in zip(detections.data["class_name"], np.asarray(detections.tracker_id), strict=True):
            if track_id != NO_TRACK:
                times_by_track[str(class_name), int(track_id)].append(frame.time)
        if sheet_directory and frame.time >= len(thumbnails):
            thumbnails.append(annotate(frame.image, detections, THUMBNAIL_SIZE))
    forklift_spans = [times[-1] - times[0] for (name, _), times in times_by_track.items() if name == "forklift"]
    worker_gaps = [np.diff(times).max(initial=0) for (name, _), times in times_by_track.items() if name == "worker"]
    print(
        f"{video.name}: longest forklift track {max(forklift_spans, default=0):.1f} s; "
        f"{len(worker_gaps)} worker tracks, with a longest gap of {max(worker_gaps, default=0):.1f} s",
        flush=True,
    )
    if sheet_directory:
        write_contact_sheet(thumbnails, sheet_directory / f"{video.stem}.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("videos", nargs="+", type=Path)
    parser.add_argument("--model", default=EDGE_MODEL)
    parser.add_argument("--fps", type=float, default=60, help="analyse at most this many frames a second")
    parser.add_argument("--sheets", type=Path)
    arguments = parser.parse_args()
    model = open_model(arguments.model)
    with closing(open_backend(model)) as backend:
        for video in arguments.videos:
            measure_video(Detector(model.spec, backend), video, arguments.fps, arguments.sheets)


if __name__ == "__main__":
    main()
