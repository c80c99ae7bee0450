"""What a SOURCE on the command line means, and a name for it that is safe to show."""

import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import quote, urlsplit

from engines.errors import SettingsError
from engines.paths import resolve_user_path
from realtime.capture.urls import redact_credentials, redact_url, split_url

SCHEMES = ("rtsp", "rtsps", "http", "https")
USB_FORMATS = {"linux": "v4l2", "win32": "dshow", "darwin": "avfoundation"}


@dataclass(frozen=True, slots=True)
class Source:
    """`address` is what FFmpeg opens. It may hold a password, so only `name` is ever shown."""

    name: str
    kind: Literal["file", "network", "usb"]
    address: str = field(repr=False)
    format: str | None = None
    named: bool = False
    transport: Literal["auto", "tcp", "udp"] = "auto"
    hardware_decoding: bool = True
    usb_size: str | None = None
    loops: bool = True
    for_detection: "Source | None" = None


def parse_source(text: str, folder: Path = Path(), login: tuple[str, str] | None = None) -> Source:
    """An RTSP or HTTP URL, a USB index or device, or a video file relative to `folder`.

    A `login` is taken exactly as typed, and replaces any in the URL.
    """
    if "://" in text:
        return _network_source(text.strip(), login)
    if text.startswith(("/dev/video", "/dev/v4l/", "video=")) or (text.isdecimal() and not (folder / text).is_file()):
        return _usb_source(text)
    return file_source(resolve_user_path(folder, text))


def file_source(path: Path, name: str | None = None) -> Source:
    if not path.is_file():
        # A URL typed without its scheme ends up here.
        problem = "is a folder" if path.is_dir() else "does not exist"
        raise SettingsError(
            f"{redact_credentials(str(path))} {problem}; give a video file, a USB index or an rtsp:// or http:// URL."
        )
    # The prefix keeps a name such as `concat:a.mp4` from being read as a protocol.
    return Source(name or str(path), "file", f"file:{path.absolute()}")


def folder_name(source: Source) -> str:
    """A camera's own name, or a tidy one from its file or URL."""
    if source.named:
        return source.name
    plain = Path(source.name).stem if source.kind == "file" else source.name.rpartition("://")[2]
    return re.sub(r"\W+", "-", plain)[:60].strip("-") or "camera"


def _network_source(url: str, login: tuple[str, str] | None) -> Source:
    name = redact_url(url)
    scheme, userinfo, location = split_url(url)
    if scheme not in SCHEMES:
        raise SettingsError(f"{name} is not a camera's URL; it must start with one of {', '.join(SCHEMES)}.")
    if login:
        address = f"{scheme}://{':'.join(quote(part, safe='') for part in login)}@{location}"
    elif userinfo is not None:
        address = f"{scheme}://{':'.join(map(_escape, userinfo.split(':', 1)))}@{location}"
    else:
        address = f"{scheme}://{location}"
    try:
        parts = urlsplit(address)
        valid = bool(parts.hostname) and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise SettingsError(f"{name} has no valid host and port; write it as rtsp://user:password@host:554/path.")
    return Source(name, "network", address)


def _escape(text: str) -> str:
    """Percent-encode a login as it was typed, keeping escapes that are there already."""
    return quote(re.sub(r"%(?![0-9A-Fa-f]{2})", "%25", text), safe="%")


def _usb_source(text: str) -> Source:
    device = text
    if text.isdecimal() and sys.platform == "linux":
        device = f"/dev/video{int(text)}"
    return Source(f"USB {device}", "usb", device, USB_FORMATS.get(sys.platform))
