"""What a model is: the contents of `model.json`."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple, get_args

STRIDES = (8, 16, 32)
ANCHORS_PER_CELL = 3
MAX_CANDIDATES = 3000
MAX_SIDE_PX = 4096
DEFAULT_THRESHOLD = 0.35
# A two-stage network takes a second look at one region for this many pixels: 418 in a wide frame at 608.
PIXELS_PER_REGION, MAX_REGIONS = 512, 1000

TwoStage = Literal["faster-rcnn", "faster-rcnn-bifpn", "swin"]
Trainable = Literal["yolov4", "yolov4-edge", "yolov4-dinov2", "yolov4-tiny", "yolov3", TwoStage, "darknet"]
Architecture = Literal[Trainable, "ultralytics"]
HeadForm = Literal["darknet", "scores", "regions"]
Resize = Literal["letterbox", "stretch", "centre"]

TWO_STAGE: tuple[str, ...] = get_args(TwoStage)
VARIANT_KEYS = ("width", "token_adapter")
OPTIONAL_KEYS = ("canvas", "parts", "own_levels", "new_coords", "cfg", *VARIANT_KEYS)
WIDTH_STEP = 0.125
MAX_WIDTH = 2.0
PARTS = ("bifpn", "roi_align", "outer_product")
# The published `scale_x_y` at each stride.
CENTRE_REACH = {"yolov3": {8: 1.0, 16: 1.0, 32: 1.0}, "yolov4-tiny": {16: 1.05, 32: 1.05}}
YOLOV4_REACH, SCORES_REACH = {8: 1.2, 16: 1.1, 32: 1.05}, 4.0


class Level(NamedTuple):
    """One output map. `reach` is how many cells wide a cell's reach for a box's centre is: Darknet's `scale_x_y`."""

    stride: int
    anchors: int
    reach: float


def standard_levels(architecture: str, head: str) -> tuple[Level, ...]:
    reaches = CENTRE_REACH.get(architecture, YOLOV4_REACH)
    return tuple(
        Level(stride, ANCHORS_PER_CELL, SCORES_REACH if head == "scores" else reach)
        for stride, reach in reaches.items()
    )


def validate_variant(architecture: str, width: float, token_adapter: bool) -> None:
    if not 0 < width <= MAX_WIDTH or width % WIDTH_STEP:
        raise ValueError(f"width must be a multiple of {WIDTH_STEP} up to {MAX_WIDTH:g}, got {width:g}")
    if width != 1 and architecture != "yolov4":
        raise ValueError(f"width applies only to `architecture: yolov4`, got {architecture}")
    if token_adapter and architecture != "yolov4-dinov2":
        raise ValueError(f"token_adapter applies only to `architecture: yolov4-dinov2`, got {architecture}")


@dataclass(frozen=True, slots=True)
class ModelSpec:
    """Everything but the weights. Anchors are (width, height) in input pixels, level by level, finest first."""

    architecture: Architecture
    head: HeadForm
    classes: tuple[str, ...]
    anchors: tuple[tuple[float, float], ...]
    input_size: int = 608
    resize: Resize = "letterbox"
    thresholds: dict[str, float] = field(default_factory=dict)
    nms_iou: float = 0.45
    trained_on: str = ""
    # The rest are written only where they are set.
    canvas: tuple[int, ...] = ()  # the one (width, height) that the model runs at
    parts: tuple[str, ...] = ()  # those of PARTS that a two-stage network has
    own_levels: tuple[Level, ...] = ()
    new_coords: bool = False
    cfg: str = ""  # an imported Darknet network's layers
    width: float = 1.0  # the channel multiplier of a `yolov4`
    token_adapter: bool = False  # whether a `yolov4-dinov2` adds its tokens to a whole `yolov4-edge`

    def __post_init__(self) -> None:
        for name, kind in (("architecture", Architecture), ("head", HeadForm), ("resize", Resize)):
            if getattr(self, name) not in get_args(kind):
                raise ValueError(f"{name} must be one of {', '.join(get_args(kind))}")
        validate_variant(self.architecture, self.width, self.token_adapter)
        if not self.classes or len(set(self.classes)) != len(self.classes):
            raise ValueError("classes must list one or more different names")
        if self.architecture != "ultralytics" and len(self.anchors) != (count := sum(x.anchors for x in self.levels)):
            raise ValueError(f"there must be {count} anchors")
        if not all(0 <= side < math.inf for anchor in self.anchors for side in anchor):
            raise ValueError("anchors must be sizes in pixels")
        if self.canvas and (len(self.canvas) != 2 or not all(0 < side <= MAX_SIDE_PX for side in self.canvas)):
            raise ValueError(f"canvas must be a width and a height of up to {MAX_SIDE_PX}")
        if not self.canvas and (not 64 <= self.input_size <= MAX_SIDE_PX or self.input_size % self.size_step):
            raise ValueError(f"input_size must be a multiple of {self.size_step} from 64 to {MAX_SIDE_PX}")
        if unknown := sorted(set(self.thresholds) - set(self.classes)):
            raise ValueError(f"thresholds names {unknown[0]!r}, which is not one of the classes")
        if not all(0 <= value <= 1 for value in (*self.thresholds.values(), self.nms_iou)):
            raise ValueError("thresholds and nms_iou must be from 0 to 1")

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "ModelSpec":
        """Build one from `to_json`'s output after a trip through JSON."""
        if not isinstance(fields["classes"], list) or not all(isinstance(name, str) for name in fields["classes"]):
            raise ValueError("classes must be a list of names")
        typed = {
            "classes": tuple(fields["classes"]),
            "anchors": tuple((float(width), float(height)) for width, height in fields["anchors"]),
            "input_size": int(fields["input_size"]),
            "canvas": tuple(map(int, fields.get("canvas", ()))),
            "parts": tuple(fields.get("parts", ())),
            "own_levels": tuple(Level(*level) for level in fields.get("own_levels", ())),
        }
        return cls(**{**fields, **typed})

    def to_json(self) -> dict[str, Any]:
        return {
            key: value
            for key, value in asdict(self).items()
            if key not in OPTIONAL_KEYS or value != self.__dataclass_fields__[key].default
        }

    @property
    def levels(self) -> tuple[Level, ...]:
        return self.own_levels or standard_levels(self.architecture, self.head)

    @property
    def size_step(self) -> int:
        """What the sides of an input must be multiples of."""
        return max(STRIDES[-1], self.levels[-1].stride)

    @property
    def canvases(self) -> list[tuple[int, int]]:
        """The few (width, height) inputs that frames are fitted into, smallest first."""
        size, step = self.input_size, self.size_step
        if self.canvas or self.resize == "stretch":
            width, height = self.canvas or (size, size)
            return [(width, height)]
        shorts = [math.ceil(size * share / step) * step for share in (9 / 16, 3 / 4, 1)]
        if self.resize == "centre":  # Ultralytics pads no more than it must
            shorts = list(range(shorts[0], size + 1, step))
        return list(dict.fromkeys(shape for short in shorts for shape in ((size, short), (short, size))))

    @property
    def candidates(self) -> int:
        """How many boxes the graph returns for each frame."""
        pixels = math.prod(self.canvases[0])
        if self.head == "regions":
            return min(MAX_REGIONS, pixels // PIXELS_PER_REGION)
        return min(MAX_CANDIDATES, sum(pixels // level.stride**2 * level.anchors for level in self.levels))
