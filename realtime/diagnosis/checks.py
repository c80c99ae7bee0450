"""Whether this machine can run Palletwatch, with the remedy for each thing that is wrong."""

import importlib.util
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from engines import card
from engines.backends.tensorrt.library import find_library_module, load_library
from engines.default_model import CPU_ENGINES, ModelChoice, expects_gpu
from engines.detector import Detector
from engines.errors import PalletwatchError, SettingsError, one_line
from engines.images import ArrayImage
from engines.selection import ENGINES, start_engine
from realtime import demo
from realtime.capture.container import UNDECODABLE, SourceError, open_video
from realtime.capture.decoding import Decoder
from realtime.capture.files import read_frames
from realtime.capture.source import Source
from realtime.config.site import Site, StorageSettings
from realtime.gui.availability import missing_qt_libraries, why_no_window
from realtime.storage.database import DATABASE_NAME, reading
from realtime.storage.retention import GB, reserve_bytes, validate_reserve

FIRST_PICTURE_S = 12
QT_PACKAGES = "libegl1 libgl1 libxkbcommon-x11-0 libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-shape0"

# `absent` is for what this machine may well do without.
Verdict = Literal["ok", "absent", "failed"]


@dataclass(frozen=True, slots=True)
class Finding:
    subject: str
    verdict: Verdict
    detail: str


def check_gpu(site_engine: str) -> Iterator[Finding]:
    """A GPU that is present must be usable, unless the site file names a CPU engine."""
    unusable: Verdict = "absent" if site_engine in CPU_ENGINES else "failed"
    has_gpu = card.has_card()
    if has_gpu:
        yield Finding("NVIDIA driver", "ok", _describe_gpus())
    elif driver_error := card.get_driver_error():
        yield Finding("NVIDIA driver", unusable, driver_error)
    elif shutil.which("nvidia-smi"):
        # The tool comes with the driver, so with it here the card ought to work.
        yield Finding(
            "NVIDIA driver", unusable, "it is installed but doesn't start; run nvidia-smi, then reboot or reinstall it"
        )
    else:
        yield Finding(
            "NVIDIA driver", "absent", "the CPU will detect; for a card, install its driver (in Docker, add --gpus all)"
        )
    try:
        library = load_library()
        if has_gpu:
            library.create_builder()
        yield Finding("TensorRT", "ok", library.version)
    except PalletwatchError as error:
        if find_library_module():
            yield Finding("TensorRT", unusable, str(error))
        else:
            verdict = unusable if has_gpu and not expects_gpu("auto") else "absent"
            yield Finding("TensorRT", verdict, f"{error}; on Jetson, make the environment with --system-site-packages")
    except (ImportError, OSError) as error:
        yield Finding("TensorRT", "failed", f"{one_line(error)}; install a build for this driver's CUDA version")


def _describe_gpus() -> str:
    if not shutil.which("nvidia-smi"):
        return "CUDA starts"
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    return "; ".join(subprocess.run(query, capture_output=True, text=True, check=False).stdout.splitlines())


def check_engines(models: ModelChoice, wanted: str, precision: str) -> Iterator[Finding]:
    """Each detects in the demo's first frame. The site's own engine has to work."""
    with closing(read_frames(demo.CLIP)) as frames:
        image = next(frames).image
    picture = ArrayImage(image.rgb(image.size))
    for name in ENGINES:
        model = models.get_model(name)
        try:
            with closing(start_engine(model, name, precision if name == wanted else "auto")) as backend:
                detector = Detector(model.spec, backend)
                detector.detect([picture])
                started = time.perf_counter()
                (found,) = detector.detect([picture])
                took_ms = 1000 * (time.perf_counter() - started)
            ran = f"{model.name} in {backend.precision} on the {'card' if backend.on_card else 'CPU'}, {took_ms:.0f} ms"
            yield Finding(f"Engine {name}", "ok", f"{ran}, {len(found)} boxes in the demo")
        except PalletwatchError as error:
            installed = any(map(importlib.util.find_spec, {"tensorrt": ("tensorrt", "tensorrt_rtx")}.get(name, [name])))
            needed = name in (wanted, "openvino") or (installed and (name in CPU_ENGINES or card.has_card()))
            remedy = "; mend that, or choose another detector.engine" * needed
            yield Finding(f"Engine {name}", "failed" if needed else "absent", f"{str(error).rstrip('.')}{remedy}")


def check_window() -> Finding:
    if missing := missing_qt_libraries():
        return Finding(
            "Window", "failed", f"Qt lacks {', '.join(missing)}; on Debian or Ubuntu, apt install {QT_PACKAGES}"
        )
    if obstacle := why_no_window():
        verdict: Verdict = "failed" if obstacle.startswith("Qt") else "absent"
        return Finding("Window", verdict, f"{obstacle} (`view` runs headless; `record` and `serve` need none)")
    return Finding("Window", "ok", "Qt reaches the display")


def check_disk(storage: StorageSettings) -> Iterator[Finding]:
    folder = next(each for each in (storage.path.absolute(), *storage.path.absolute().parents) if each.exists())
    subject = f"Disk {storage.path}"
    try:
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            file.write(bytes(4096))
        disk = shutil.disk_usage(folder)
        validate_reserve(storage)
    except SettingsError as error:
        yield Finding(subject, "failed", str(error).rstrip("."))
        return
    except OSError as error:
        yield Finding(subject, "failed", f"{error.strerror}; let this user write to {folder}, or change storage.path")
        return
    free = f"{disk.free / GB:.1f} of {disk.total / GB:.0f} GB free"
    # A recorder that has filled its disk holds the free space at the reserve, give or take a segment.
    if disk.free < reserve_bytes(storage, disk.total) / 2:
        yield Finding(
            subject, "failed", f"{free}, so footage is deleted at once; make room, or lower storage.min_free_gb"
        )
    else:
        yield Finding(subject, "ok", free)
    if (path := storage.path / DATABASE_NAME).exists():
        yield _check_database(path)


def _check_database(path: Path) -> Finding:
    try:
        with reading(path) as database:
            (verdict,) = database.execute("PRAGMA quick_check(1)").fetchone()
    except PalletwatchError as error:
        verdict = str(error).rstrip(".")
    remedy = "to start a new one, stop the service and move it aside"
    return (
        Finding("Events", "ok", f"{path} is sound")
        if verdict == "ok"
        else Finding("Events", "failed", f"{verdict}; {remedy}")
    )


def check_cameras(site: Site, cameras: list[Source]) -> Iterator[Finding]:
    streams = {f"Camera {camera.name}": camera for camera in cameras}
    streams |= {
        f"{subject}, detect_source": each.for_detection for subject, each in streams.items() if each.for_detection
    }
    with ThreadPoolExecutor(16) as pool:
        yield from pool.map(_check_stream, streams, streams.values())
    for name, settings in site.cameras.items():
        if floor := settings.floor_map():
            yield Finding(f"Floor of {name}", "ok", floor.describe())


def _check_stream(subject: str, source: Source) -> Finding:
    deadline = time.monotonic() + FIRST_PICTURE_S
    try:
        with open_video(source) as (container, stream):
            decoder = Decoder(stream)
            for packet in container.demux(stream):
                for _, image in decoder.decode(packet):
                    rate = f" at {float(stream.guessed_rate):.0f} fps" if stream.guessed_rate else ""
                    return Finding(subject, "ok", f"{stream.codec_context.name}, {image.size[0]}x{image.size[1]}{rate}")
                if time.monotonic() > deadline:
                    break
    except SourceError as error:
        return Finding(subject, "failed", error.reason)
    return Finding(subject, "failed", UNDECODABLE)
