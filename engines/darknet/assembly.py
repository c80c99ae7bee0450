"""Wire a cfg's sections into layers, refusing by name whatever would not compute as Darknet does."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import nn

from engines.darknet.cfg import CfgError, Section
from engines.darknet.layers import LAYERS, convolution
from engines.spec import MAX_SIDE_PX

MAX_LAYERS, MAX_WEIGHTS, MAX_MAP_VALUES = 2000, 4 * 10**8, 2**30
# Keys that change a layer's results, with the value at which they don't. Other unknown keys concern training.
NEUTRAL = {
    **dict.fromkeys(("antialiasing", "binary", "xnor", "bin_output", "flipped", "coordconv", "cbn"), "0"),
    **dict.fromkeys(("sway", "rotate", "stretch", "stretch_sway", "dontload", "dontloadscales"), "0"),
    **dict.fromkeys(("maxpool_depth", "scale_wh"), "0"),
    **dict.fromkeys(("share_index", "stride_x", "stride_y", "embedding_layer"), ""),
    **dict.fromkeys(("scale", "alpha", "beta"), "1"),
    "weights_type": "none",
}
SUPPORTED = "import a YOLOv3 or YOLOv4 network, or one made of the same layers"


@dataclass(frozen=True, slots=True)
class Layer:
    """`sources` are indices of earlier layers, or -1 for the picture. `shape` is channels, rows and columns."""

    section: Section
    module: nn.Module
    sources: list[int]
    shape: tuple[int, ...]


def input_shape(net: Section) -> tuple[int, int]:
    """Width and height."""
    if (channels := net.integer("channels", 3)) != 3:
        raise net.error(f"has channels={channels}, which is not supported", "import a network for colour pictures")
    return net.integer("width", 0, 32, MAX_SIDE_PX), net.integer("height", 0, 32, MAX_SIDE_PX)


def mask_of(yolo: Section) -> list[int]:
    return [int(index) for index in yolo.numbers("mask")] or list(range(yolo.integer("num", 1, 1, 256)))


def assemble(sections: list[Section], values: int) -> list[Layer]:
    """The convolution before each `[yolo]` is bare, with `values` outputs for each anchor."""
    net, *body = sections
    _refuse_the_unsupported(sections)
    # An empty batch finds every shape, and every mismatch, without computing anything.
    outputs = {-1: torch.empty(0, 3, *input_shape(net)[::-1])}
    layers, weights = [], 0
    for index, (section, following) in enumerate(pairwise([*body, net])):
        sources = _sources(section, index)
        channels = [outputs[source].shape[1] for source in sources]
        try:
            if following.kind == "yolo":
                module: nn.Module = convolution(section, channels[0], len(mask_of(following)) * values, bias=True)
            else:
                module = LAYERS[section.kind](section, channels)
            with torch.no_grad():
                outputs[index] = module.eval()(*(outputs[source] for source in sources))
        except CfgError:
            raise
        except (RuntimeError, ValueError) as error:
            shapes = " and ".join("x".join(map(str, outputs[source].shape[:0:-1])) for source in sources)
            remedy = "check its settings, and that width and height are multiples of 32"
            raise section.error(f"doesn't fit its input of {shapes}", remedy) from error
        weights += sum(each.numel() for each in module.parameters())
        if weights > MAX_WEIGHTS or outputs[index].shape[1:].numel() > MAX_MAP_VALUES:
            raise section.error(f"takes the network past {MAX_WEIGHTS:,} weights or a map of {MAX_MAP_VALUES:,} values")
        layers.append(Layer(section, module.train(), sources, tuple(outputs[index].shape[1:])))
    return layers


def outputs_of(layers: list[Layer]) -> list[int]:
    """The indices of the `[yolo]` layers, finest first."""
    found = [index for index, layer in enumerate(layers) if layer.section.kind == "yolo"]
    return sorted(found, key=lambda index: -layers[index].shape[2])


def _refuse_the_unsupported(sections: list[Section]) -> None:
    if len(sections) > 1 + MAX_LAYERS:
        raise sections[1 + MAX_LAYERS].error(f"is past the limit of {MAX_LAYERS} layers")
    for before, section in pairwise(sections):
        if section.kind not in LAYERS:
            raise section.error("is not a supported layer", SUPPORTED)
        for key, value in section.options.items():
            if NEUTRAL.get(key, value) not in (value, value.removesuffix(".0")):
                raise section.error(f"has {key}={value}, which is not supported", SUPPORTED)
        if section.kind == "yolo" and before.kind != "convolutional":
            raise section.error("must follow a [convolutional] layer")


def _sources(section: Section, index: int) -> list[int]:
    key = {"route": "layers", "shortcut": "from", "scale_channels": "from", "sam": "from"}.get(section.kind)
    if key is None:
        return [index - 1]
    named = [int(each) + (index if each < 0 else 0) for each in section.numbers(key)]
    if not named or not all(0 <= each < index for each in named):
        raise section.error(f"needs `{key}` to name earlier layers")
    return named if section.kind == "route" else [index - 1, *named]
