"""Videos, images and folders, read frame by frame with none dropped."""

import logging
from collections.abc import Generator, Sequence
from pathlib import Path

from engines.errors import SettingsError
from engines.images import IMAGE_SUFFIXES, ArrayImage, media_in, read_image
from realtime.capture.container import UNDECODABLE, SourceError, open_video
from realtime.capture.decoding import Decoder
from realtime.capture.frame import Frame
from realtime.capture.source import file_source
from realtime.capture.urls import redact_credentials

log = logging.getLogger(__name__)

VIDEO_SUFFIXES = frozenset(
    {".264", ".265", ".3gp", ".asf", ".avi", ".dav", ".flv", ".h264", ".h265", ".hevc", ".m2ts", ".m4v", ".mjpeg"}
    | {".mjpg", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts", ".webm", ".wmv"}
)


def expand_inputs(inputs: Sequence[str]) -> list[Path]:
    """Files as given, and the videos and images in and below each folder, hidden ones aside."""
    files = []
    for text in inputs:
        path = Path(text)
        if "://" in text:
            raise SettingsError(
                f"{redact_credentials(text)} is a URL; `detect` reads files, and `view` watches cameras."
            )
        if path.is_dir():
            if not (found := media_in(path, IMAGE_SUFFIXES | VIDEO_SUFFIXES)):
                raise SettingsError(f"{path} holds no videos or images; give a folder that does.")
            files += found
        elif path.is_file():
            files.append(path)
        else:
            raise SettingsError(
                f"{redact_credentials(text)} does not exist; give a video, an image or a folder of them."
            )
    return files


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def count_frames(path: Path) -> int:
    """For a progress bar: an estimate, and 0 if there is none."""
    if is_image(path):
        return 1
    try:
        with open_video(file_source(path)) as (container, stream):
            return stream.frames or round((container.duration or 0) / 1e6 * float(stream.average_rate or 0))
    except SourceError:
        return 0


def read_frames(path: Path) -> Generator[Frame, None, None]:
    if is_image(path):
        yield Frame(str(path), 0, 0.0, ArrayImage(read_image(path)))
        return
    source, index = file_source(path), 0
    with open_video(source) as (container, stream):
        decoder = Decoder(stream)
        packets = 0
        for packet in container.demux(stream):
            packets += packet.size > 0
            for time_s, image in decoder.decode(packet):
                yield Frame(source.name, index, time_s, image)
                index += 1
        # AVI's count includes the empty packets that stand for repeated frames.
        cut_short = packets < stream.frames and container.format.name != "avi"
    if not index:
        raise SourceError(source, UNDECODABLE)
    if decoder.damaged or cut_short:
        log.warning("%s is damaged or cut short; the %d frames that could be decoded were used.", path, index)
