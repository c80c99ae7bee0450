"""Open a source with FFmpeg, and say in plain words why it failed."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import av
from av.container import InputContainer
from av.device import enumerate_input_devices

from engines.errors import PalletwatchError
from realtime.capture.source import Source

log = logging.getLogger(__name__)

OPEN_TIMEOUT_S, READ_TIMEOUT_S = 6.0, 3.0
MAX_PIXELS = 8192 * 4320
# What a decoder may allocate, for streams that grow after they were opened. Codecs pad their frames.
MAX_CODED_PIXELS = MAX_PIXELS * 11 // 10
TIMED_OUT = "it timed out; check the camera and the network"
LOGIN_REFUSED = "the login was refused; check the user name and password"
UNDECODABLE = "no frame of it can be decoded; check that it plays elsewhere"

# Before 19, which Python 3.10 can't have, PyAV refuses a title that is not UTF-8 unless it is told otherwise.
ANY_METADATA: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
NETWORK_OPTIONS = {"analyzeduration": "1000000"}
RTSP_OPTIONS = {**NETWORK_OPTIONS, "allowed_media_types": "video", "buffer_size": "4000000"}
# FFmpeg would send a camera's login to the `http_proxy` of the environment. It ignores a value that is not a URL.
HTTP_OPTIONS = {**NETWORK_OPTIONS, "http_proxy": "none"}
TRANSPORTS = {"auto": {"rtsp_flags": "prefer_tcp"}, "tcp": {"rtsp_transport": "tcp"}, "udp": {"rtsp_transport": "udp"}}

REASONS: tuple[tuple[type[Exception] | tuple[type[Exception], ...], str], ...] = (
    ((av.HTTPUnauthorizedError, av.HTTPForbiddenError), LOGIN_REFUSED),
    ((av.HTTPNotFoundError, av.HTTPBadRequestError), "there is no stream at that path; check the URL"),
    (ConnectionRefusedError, "the connection was refused; check the host and port"),
    ((av.ExitError, TimeoutError), TIMED_OUT),
    (FileNotFoundError, "it was not found; check that it is there and plugged in"),
    (PermissionError, "permission was denied; check this user's access to it"),
    (av.DecoderNotFoundError, "its codec is not supported; use H.264, H.265 or MJPEG"),
    ((av.InvalidDataError, EOFError), "it is damaged or is not a video; check that it plays elsewhere"),
)


class SourceError(PalletwatchError):
    def __init__(self, source: Source, reason: str) -> None:
        super().__init__(f"Cannot read {source.name}: {reason}.")
        self.reason = reason


@contextmanager
def open_video(source: Source) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """FFmpeg's errors, also those from inside the block, become `SourceError`: their text holds the whole URL."""
    deadline = time.monotonic() + OPEN_TIMEOUT_S
    try:
        with _open(source) as container:
            deadline = math.inf
            stream = container.streams.best("video")
            if not isinstance(stream, av.VideoStream):
                raise SourceError(source, "it holds no video; check the file or the URL's path")
            if (decoder := stream.codec_context) is None:
                raise av.DecoderNotFoundError(0, "")
            if decoder.width * decoder.height > MAX_PIXELS:
                raise SourceError(source, "its frames are larger than 8K; use a smaller stream")
            decoder.options["max_pixels"] = str(MAX_CODED_PIXELS)
            decoder.thread_type = "AUTO"
            yield container, stream
    except av.FFmpegError as error:
        # FFmpeg reports a camera that never answered as invalid data.
        cause = TimeoutError() if source.kind != "file" and time.monotonic() >= deadline else error
        known = (reason for kinds, reason in REASONS if isinstance(cause, kinds))
        raise SourceError(source, next(known, f"{error.strerror}; check its address and connection")) from None


def _windows_camera(source: Source) -> str:
    """DirectShow knows cameras only by name, and the list changes as they are plugged in."""
    cameras = [device for device in enumerate_input_devices("dshow") if "video" in device.media_types]
    if int(source.address) >= len(cameras):
        raise SourceError(source, "it was not found; check that it is plugged in")
    return f"video={cameras[int(source.address)].name}"


def _open(source: Source) -> InputContainer:
    def attempt(options: dict[str, str]) -> InputContainer:
        timeout = None if source.kind == "file" else (OPEN_TIMEOUT_S, READ_TIMEOUT_S)
        container: InputContainer = av.open(
            _windows_camera(source) if source.format == "dshow" and source.address.isdecimal() else source.address,
            "r",
            source.format,
            container_options=options,
            timeout=timeout,
            **ANY_METADATA,
        )
        return container

    if source.address.startswith("rtsp"):
        return attempt({**RTSP_OPTIONS, **TRANSPORTS[source.transport]})
    if source.kind != "usb":
        return attempt(HTTP_OPTIONS if source.kind == "network" else {})
    mode = {"video_size": source.usb_size} if source.usb_size else {}
    try:
        # Many USB cameras manage only a few frames a second in their raw format, so that is the second choice.
        container = attempt({**mode, "input_format": "mjpeg"})
    except av.FFmpegError:
        container = attempt(mode)
    for stream in container.streams.video:
        log.info(
            "%s gives %s at %dx%d and %g fps.",
            source.name,
            stream.codec_context.name,
            stream.codec_context.width,
            stream.codec_context.height,
            stream.average_rate or 0,
        )
    return container
