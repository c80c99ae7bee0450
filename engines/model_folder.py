"""A model on disk: `model.json`, `model.onnx` and `weights.safetensors`."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from engines.errors import ModelError, SettingsError, one_line
from engines.spec import VARIANT_KEYS, ModelSpec

EDGE_MODEL = "warehouse-edge"
LARGE_MODEL = "warehouse-large"
# Stands for one of those two; see `choose_model`.
AUTO_MODEL = "auto"
BUNDLED = Path(__file__).parent / "models"
SPEC_NAME, GRAPH_NAME, WEIGHTS_NAME = "model.json", "model.onnx", "weights.safetensors"
# A compact model's weights, numbered from 1.
SHARD_NAME = "weights.fp16.{}.safetensors"
# Version 2 adds compact weights and the spec's variant keys. A model that uses neither is still written as version 1.
FORMAT_VERSIONS = (1, 2)
REMEDY = "copy or export the model again."
EXPORT_ONNX = "export a YOLOv8, 11 or 26 detection model with `yolo export format=onnx`"
OTHER_FORMATS = {
    ".pt": f"it is a pickle, which could run any code, so {EXPORT_ONNX}",
    **dict.fromkeys((".weights", ".cfg"), "make a model of it with `palletwatch import-darknet`"),
}


@dataclass(frozen=True, slots=True)
class ModelFolder:
    path: Path
    spec: ModelSpec
    sha256: dict[str, str]

    def read(self, name: str) -> bytes:
        """One of the folder's files. A flipped bit in a weight would load and give wrong boxes, so it is checked."""
        file = self.path / name
        if not file.is_file():
            raise ModelError(f"{file} is missing; {REMEDY}")
        data = file.read_bytes()
        if hashlib.sha256(data).hexdigest() != self.sha256.get(name):
            raise ModelError(f"{file} is damaged (its checksum is not the one in {SPEC_NAME}); {REMEDY}")
        return data

    def files(self) -> dict[str, bytes]:
        return {name: self.read(name) for name in self.sha256}

    @property
    def name(self) -> str:
        return self.path.resolve().name

    @property
    def shard_names(self) -> list[str]:
        """Empty unless the model is compact."""
        return _list_shard_names(self.sha256)

    def read_fp32_graph(self) -> bytes:
        """A self-contained ONNX graph."""
        graph = self.read(GRAPH_NAME)
        if not self.shard_names:
            return graph
        from engines.external_weights import embed_weights  # importing onnx would delay every start

        return embed_weights(graph, self.read)

    def graph(self, engine: str, precision: str) -> bytes:
        return self.read(graph_name(engine, precision)) if precision == "int8" else self.read_fp32_graph()

    def get_graph_checksums(self, engine: str, precision: str) -> tuple[str, ...]:
        """Those of every file that `graph` may read."""
        return tuple(self.sha256.get(name, "") for name in (graph_name(engine, precision), *self.shard_names))


@dataclass(frozen=True, slots=True)
class UltralyticsFile(ModelFolder):
    """A lone ONNX file, at `path`. Its graph takes `batch` frames of `dtype` at once."""

    batch: int
    dtype: str

    def read(self, name: str) -> bytes:
        return self.path.read_bytes()


def graph_name(engine: str, precision: str) -> str:
    """FP16 derives from the FP32 graph. An INT8 graph is validated for one engine, and is named after it."""
    return f"model.int8.{engine}.onnx" if precision == "int8" else GRAPH_NAME


def _list_shard_names(file_names: Iterable[str]) -> list[str]:
    return [name for name in file_names if fnmatchcase(name, SHARD_NAME.format("*"))]


def bundled_models() -> list[str]:
    return sorted(file.parent.name for file in BUNDLED.glob(f"*/{SPEC_NAME}"))


def open_model(name_or_path: str | Path) -> ModelFolder:
    """Open a bundled model by its name, any model by its folder or a file in that, or an Ultralytics ONNX file."""
    path = BUNDLED / name_or_path if name_or_path in bundled_models() else Path(name_or_path)
    is_model_file = path.name in (SPEC_NAME, GRAPH_NAME, WEIGHTS_NAME) or _list_shard_names([path.name])
    if is_model_file and path.with_name(SPEC_NAME).is_file():
        path = path.parent
    elif path.is_file() and path.suffix.lower() == ".onnx":
        return _open_ultralytics(path)
    elif path.is_file() and (advice := OTHER_FORMATS.get(path.suffix.lower())):
        raise SettingsError(f"{path} can't be run as it is; {advice}.")
    file = path / SPEC_NAME
    if not file.is_file():
        raise SettingsError(
            f"{name_or_path} is not a model; give a folder that holds {SPEC_NAME}, an Ultralytics ONNX file, "
            f"or one of: {', '.join(bundled_models())}."
        )
    try:
        fields = json.loads(file.read_bytes())
        if (version := fields.pop("format_version")) not in FORMAT_VERSIONS:
            raise ModelError(f"{file} has format version {version!r}, not 1 or 2; upgrade Palletwatch.")
        sha256 = dict(fields.pop("sha256"))
        if any(Path(name).name != name for name in sha256):
            raise ValueError("sha256 must name files in the same folder")
        return ModelFolder(path, ModelSpec.from_json(fields), sha256)
    except KeyError as error:
        raise ModelError(f"{file} lacks the key {error}; {REMEDY}") from error
    except (ValueError, TypeError, AttributeError) as error:
        raise ModelError(f"{file} is not valid ({one_line(error)}); mend it, or {REMEDY}") from error


def _open_ultralytics(path: Path) -> UltralyticsFile:
    from engines.backends.onnxruntime import inspect_graph
    from engines.ultralytics import describe

    if path.stat().st_size >= 2**31:
        raise SettingsError(f"{path} is past ONNX's limit of 2 GB; {EXPORT_ONNX}.")
    graph = path.read_bytes()
    try:
        spec, batch, dtype = describe(inspect_graph(graph))
    except Exception as error:  # the runtime has its own exception types
        cause = one_line(error).rstrip(".")
        raise SettingsError(f"{path} is not an Ultralytics detector ({cause}); {EXPORT_ONNX}.") from error
    return UltralyticsFile(path, spec, {GRAPH_NAME: hashlib.sha256(graph).hexdigest()}, batch, dtype)


def write_model(path: Path, spec: ModelSpec, files: dict[str, bytes]) -> ModelFolder:
    """Every file is written in full before any replaces an old one, so a full disk spoils no model."""
    sha256 = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    spec_fields = spec.to_json()
    version = 2 if _list_shard_names(files) or spec_fields.keys() & VARIANT_KEYS else 1
    fields = {"format_version": version, **spec_fields, "sha256": sha256}
    lines = ",\n".join(f'  "{key}": {json.dumps(value, ensure_ascii=False)}' for key, value in fields.items())
    files = {**files, SPEC_NAME: f"{{\n{lines}\n}}\n".encode()}
    path.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (path / f"{name}.partial").write_bytes(data)
    for name in files:
        (path / f"{name}.partial").replace(path / name)
    return ModelFolder(path, spec, sha256)
