"""Options that several commands share, and opening the detector that they describe."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from engines.errors import SettingsError

if TYPE_CHECKING:
    from engines.detector import Detector


class EngineName(str, Enum):
    AUTO = "auto"
    TENSORRT = "tensorrt"
    TORCH = "torch"
    OPENVINO = "openvino"
    ONNXRUNTIME = "onnxruntime"


class PrecisionName(str, Enum):
    AUTO = "auto"
    FP32 = "fp32"
    FP16 = "fp16"
    INT8 = "int8"


def share(value: float | None) -> float | None:
    if value is not None and not 0 <= value <= 1:
        raise typer.BadParameter("it must be from 0 to 1")
    return value


def positive(value: float | None) -> float | None:
    if value is not None and not value > 0:
        raise typer.BadParameter("it must be above 0")
    return value


_MODEL = typer.Option(
    help="A bundled model's name, a model folder, or an ONNX file from Ultralytics. "
    "auto is warehouse-large on a GPU, else warehouse-edge."
)
_ENGINE = typer.Option(help="auto takes the first that works.", case_sensitive=False)
_PRECISION = typer.Option(help="auto takes the fastest that agrees with FP32.", case_sensitive=False)

Model = Annotated[str, _MODEL]
Engine = Annotated[EngineName, _ENGINE]
Precision = Annotated[PrecisionName, _PRECISION]
MinConfidence = Annotated[
    float | None, typer.Option(callback=share, help="From 0 to 1. Replaces the model's per-class thresholds.")
]
Config = Annotated[Path | None, typer.Option(help="A site file, with cameras and their settings.")]
Duration = Annotated[float | None, typer.Option(callback=positive, help="Stop after this many seconds.")]
# For commands that read a site file, which these override only when they are given.
SiteModel = Annotated[str | None, _MODEL]
SiteEngine = Annotated[EngineName | None, _ENGINE]
SitePrecision = Annotated[PrecisionName | None, _PRECISION]


def class_pairs(pairs: list[str] | None) -> dict[str, str | None]:
    """Read THEIRS=OURS arguments. A name alone maps to itself, and `THEIRS=` to nothing."""
    mapped: dict[str, str | None] = {}
    for pair in pairs or []:
        theirs, equals, ours = (part.strip() for part in pair.partition("="))
        if not theirs or theirs in mapped:
            raise SettingsError(f"{pair!r} names no class, or one that is given twice; write it as person=worker.")
        mapped[theirs] = (ours or None) if equals else theirs
    return mapped


@contextmanager
def open_detector(
    model: str,
    engine: EngineName = EngineName.AUTO,
    precision: PrecisionName = PrecisionName.AUTO,
    min_confidence: float | None = None,
) -> Iterator["Detector"]:
    from engines.default_model import choose_model

    models = choose_model(model, engine.value, precision.value)

    from engines.detector import Detector
    from engines.selection import start_backend

    started = start_backend(models, engine.value, precision.value)
    with closing(started.backend):
        yield Detector(started.model.spec, started.backend, min_confidence)
