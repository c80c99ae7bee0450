"""The site file's schema."""

import re
import socket
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, SecretStr, field_validator

from engines.errors import SettingsError
from engines.model_folder import AUTO_MODEL, bundled_models
from engines.paths import resolve_user_path
from engines.settings_file import read_settings
from realtime.capture.source import Source, parse_source
from realtime.config.rules import Name, Roles, Rules
from realtime.config.section import OFFLINE, Password, Section
from realtime.config.service import MqttSettings, WebhookSettings, WebSettings
from realtime.storage.database import DATABASE_NAME, MEDIA_NAME

MAX_CAMERAS = 256
WINDOWS_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def _usable_as_folder(name: str) -> str:
    if (
        not re.fullmatch(r'[^\x00-\x1f/\\:*?"<>|]{1,60}', name)
        or name != name.strip(". ")
        or WINDOWS_DEVICES.fullmatch(name)
    ):
        raise ValueError(
            "a camera's name is also its folder's: up to 60 characters, none of / \\ : * ? \" < > |, no dot at an end"
        )
    if name.casefold().startswith((DATABASE_NAME, MEDIA_NAME)):
        raise ValueError("the events are stored under that name; choose another")
    return name


class StorageSettings(Section):
    path: Path = Field(default=Path("recordings"), description="Where recordings go, relative to the site file.")
    segment_s: float = Field(
        default=300, ge=1, le=3600, description="A segment ends at the first keyframe after this long."
    )
    keep_days: float | None = Field(default=None, gt=0, description="Delete older segments.")
    max_gb: float | None = Field(default=None, gt=0, description="Delete the oldest segments beyond this total.")
    min_free_gb: float | None = Field(
        default=None, ge=0, description="Delete the oldest segments to keep this much free."
    )
    annotated: bool = Field(default=False, description="Also keep a copy with the boxes drawn in.")


class EventSettings(Section):
    before_s: float = Field(default=5, ge=0, le=60, description="A clip starts at least this long before its event.")
    after_s: float = Field(default=3, ge=0, le=60, description="And ends this long after it.")
    blur_people: bool = Field(default=False, description="In snapshots and clips.")
    keep_days: float | None = Field(default=None, gt=0, description="Delete older snapshots and clips.")
    max_gb: float | None = Field(default=None, gt=0, description="Their total; a quarter of the disk if left out.")


class DetectorSettings(Section):
    model: str = Field(
        default=AUTO_MODEL,
        description="auto, a bundled model's name, or a folder relative to the site file.",
    )
    engine: Literal["auto", "tensorrt", "torch", "openvino", "onnxruntime"] = "auto"
    precision: Literal["auto", "fp32", "fp16", "int8"] = "auto"
    min_confidence: float | None = Field(
        default=None, ge=0, le=1, description="Replaces the model's per-class thresholds."
    )


class CameraSettings(Rules):
    source: SecretStr = Field(description="An RTSP or HTTP URL, a USB index or device, or a video file.")
    detect_source: SecretStr | None = Field(
        default=None, description="A smaller stream of the same view, for detection."
    )
    username: str | None = None
    password: Password = Field(default=None, description="Any characters, as typed.")
    transport: Literal["auto", "tcp", "udp"] = Field(default="auto", description="For RTSP. auto tries TCP, then UDP.")
    usb_size: str | None = Field(default=None, pattern=r"^\d+x\d+$", description="The mode to ask for, as 1280x720.")
    hardware_decoding: bool = Field(default=True, description="Decode on a graphics card where there is one.")


class Site(Section):
    name: Name = Field(default_factory=lambda: socket.gethostname()[:60], description="This box, in events and topics.")
    storage: StorageSettings = StorageSettings()
    events: EventSettings = EventSettings()
    roles: Roles = Roles()
    web: WebSettings = WebSettings()
    mqtt: MqttSettings | None = None
    webhooks: dict[Name, WebhookSettings] = Field(default={}, max_length=16)
    detector: DetectorSettings = DetectorSettings()
    cameras: dict[Annotated[str, AfterValidator(_usable_as_folder)], CameraSettings] = Field(
        default={}, max_length=MAX_CAMERAS
    )

    @field_validator("cameras")
    @classmethod
    def _distinct_folders(cls, cameras: dict[str, CameraSettings]) -> dict[str, CameraSettings]:
        if len({name.casefold() for name in cameras}) < len(cameras):
            raise ValueError("two names differ only in case, and would share a folder on some disks")
        return cameras


def read_site(path: Path, offline: bool = False) -> Site:
    """The settings, with their paths resolved. `offline`, passwords and addresses need not be in the environment."""
    site, folder = read_settings(path, Site, "docs/site-file.md", OFFLINE if offline else None), path.parent

    def resolved(section: Section) -> Section:
        return section.model_copy(
            update={key: resolve_user_path(folder, value) for key, value in section if isinstance(value, Path)}
        )

    sections = {key: resolved(value) for key, value in site if isinstance(value, Section)}
    if (model := site.detector.model) not in (AUTO_MODEL, *bundled_models()):
        sections["detector"] = site.detector.model_copy(update={"model": str(resolve_user_path(folder, model))})
    return site.model_copy(update=sections)


def read_sources(path: Path, site: Site) -> list[Source]:
    """The cameras of the site file at `path`."""
    sources = []
    for name, camera in site.cameras.items():
        try:
            sources.append(_source(name, camera, path.parent))
        except SettingsError as error:
            raise SettingsError(f"{path}: cameras.{name}: {error}") from None
    return sources


def check_classes(site: Site, classes: Collection[str]) -> None:
    for name, camera in site.cameras.items():
        for fault in camera.class_faults(site.roles, classes):
            raise SettingsError(f"In the site file, {'' if fault.startswith('roles') else f'camera {name}: '}{fault}.")


def _source(name: str, camera: CameraSettings, folder: Path) -> Source:
    if camera.password is not None and camera.username is None:
        raise SettingsError("it has a password but no username; add one.")
    password = camera.password.get_secret_value() if camera.password else ""
    login = None if camera.username is None else (camera.username, password)

    def stream(text: SecretStr, **more: Any) -> Source:
        source = parse_source(text.get_secret_value(), folder, login)
        return replace(
            source,
            name=name,
            named=True,
            transport=camera.transport,
            usb_size=camera.usb_size,
            hardware_decoding=camera.hardware_decoding,
            **more,
        )

    return stream(camera.source, for_detection=camera.detect_source and stream(camera.detect_source))
