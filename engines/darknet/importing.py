"""A Darknet network's three files as one of our networks."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from engines.darknet.assembly import Layer, assemble, input_shape, mask_of, outputs_of
from engines.darknet.cfg import CfgError, Section, parse_cfg, section_text
from engines.darknet.network import Darknet
from engines.darknet.weights import FLOAT, file_tensors, read_weights, size_of, stored_size
from engines.errors import SettingsError
from engines.spec import Level, ModelSpec

MAX_TEXT_BYTES = 1_000_000
# Darknet's own defaults.
THRESHOLD, NMS_IOU = 0.25, 0.45


def import_darknet(cfg: Path, weights: Path, names: Path) -> Darknet:
    classes, stored = _read_names(names), stored_size(weights)
    spec = read_cfg(cfg)
    if len(classes) != len(spec.classes):
        raise SettingsError(
            f"{names} lists {len(classes)} names, but {cfg} has classes={len(spec.classes)}; "
            "give the names that the network was trained with, one a line."
        )
    thresholds = dict.fromkeys(classes, THRESHOLD)
    network = Darknet(
        replace(spec, classes=classes, thresholds=thresholds, trained_on=f"Imported from {weights.name}.")
    )
    layers = file_tensors(network)
    if stored != size_of(layers):
        size = weights.stat().st_size
        needed = size + FLOAT.itemsize * (size_of(layers) - stored)
        raise SettingsError(
            f"{weights} has the wrong size: {size:,} bytes, where {cfg} needs {needed:,.0f}; "
            "give the whole weights file that was trained with that .cfg file."
        )
    read_weights(weights, layers)
    return network.eval()


def read_cfg(path: Path) -> ModelSpec:
    """Its classes are named by their numbers."""
    try:
        return _spec_of(parse_cfg(_read_text(path)))
    except CfgError as error:
        raise SettingsError(f"{path}, {error}") from None


def _read_text(path: Path) -> str:
    if not path.is_file() or path.stat().st_size > MAX_TEXT_BYTES:
        raise SettingsError(
            f"{path} is not a text file of up to {MAX_TEXT_BYTES // 10**6} MB; give CFG WEIGHTS --names NAMES."
        )
    return path.read_text("utf-8-sig", errors="replace")


def _read_names(path: Path) -> tuple[str, ...]:
    lines = (line.strip() for line in _read_text(path).splitlines())
    names = tuple(line for line in lines if line and not line.startswith("#"))
    if any("\N{REPLACEMENT CHARACTER}" in name or "\0" in name for name in names):
        raise SettingsError(f"{path} is not UTF-8 text; save it as that, with one name a line.")
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise SettingsError(f"{path} lists {twice[0]!r} twice; give each class a name of its own.")
    return names


def _spec_of(sections: list[Section]) -> ModelSpec:
    net, yolos = sections[0], [section for section in sections if section.kind == "yolo"]
    first = yolos[0] if yolos else net
    classes, new_coords = first.integer("classes", 20, 1), first.integer("new_coords", 0)
    layers = assemble(sections, 5 + classes)
    if not yolos:
        raise net.error("is followed by no [yolo] layer", "give the .cfg file of a detector")
    for yolo in yolos:
        if (yolo.integer("classes", 20), yolo.integer("new_coords", 0)) != (classes, new_coords):
            raise yolo.error("has other `classes` or `new_coords` than the first [yolo] layer", "make them the same")
    size, outputs = input_shape(net), outputs_of(layers)
    for index in outputs:
        _check_predictor(layers[index - 1], bool(new_coords))
    return ModelSpec(
        "darknet",
        "darknet",
        tuple(map(str, range(classes))),
        tuple(anchor for index in outputs for anchor in _anchors(layers[index].section)),
        max(size),
        "centre" if net.integer("letter_box", 0) else "stretch",
        nms_iou=NMS_IOU,
        canvas=size,
        own_levels=tuple(_level(layers[index], size) for index in outputs),
        new_coords=bool(new_coords),
        cfg="".join(section_text(section.kind, **section.options) for section in sections),
    )


def _check_predictor(layer: Layer, new_coords: bool) -> None:
    """With `new_coords`, the sigmoid that decoding applies is written as this layer's activation."""
    section = layer.section
    if (filters := section.integer("filters", 1, 1, 2**24)) != layer.shape[0]:
        raise section.error(f"has filters={filters}, but (classes + 5) x the anchors in `mask` is {layer.shape[0]}")
    allowed = ("linear", "logistic") if new_coords else ("linear",)
    if section.options.get("activation", "logistic") not in allowed or section.integer("batch_normalize", 0):
        raise section.error(f"before a [yolo] layer must have activation={allowed[-1]}, and no batch_normalize")


def _anchors(yolo: Section) -> list[tuple[float, float]]:
    sides, mask = yolo.numbers("anchors"), mask_of(yolo)
    if len(sides) % 2 or not all(0 <= index < len(sides) // 2 for index in mask) or min(sides) < 0:
        raise yolo.error("needs a width and a height in `anchors` for each entry of `mask`")
    return [(sides[2 * index], sides[2 * index + 1]) for index in mask]


def _level(yolo: Layer, size: tuple[int, int]) -> Level:
    _, rows, columns = yolo.shape
    stride = size[0] // columns
    if (columns * stride, rows * stride) != size:
        problem = f"has {columns}x{rows} cells, which don't divide {size[0]}x{size[1]} pixels evenly"
        raise yolo.section.error(problem, "make width and height multiples of 32")
    return Level(stride, len(mask_of(yolo.section)), yolo.section.number("scale_x_y", 1, 0, 16))
