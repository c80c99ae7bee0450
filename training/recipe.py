"""A training recipe as plain dataclasses. `recipe_file` reads one from YAML."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from engines.spec import PARTS, STRIDES, TWO_STAGE, VARIANT_KEYS, HeadForm, Trainable, validate_variant


class Strict:
    """Makes pydantic refuse unknown keys, without this module importing it."""

    __pydantic_config__ = {"extra": "forbid", "allow_inf_nan": False}  # noqa: RUF012

    def _require(self, low: float, high: float, *names: str) -> None:
        for name in names:
            value = getattr(self, name)
            values = value.values() if isinstance(value, dict) else value if isinstance(value, tuple) else [value]
            if not all(each is None or low <= each <= high for each in values):
                raise ValueError(f"{name} must be from {low:g} to {high:g}")


@dataclass(frozen=True)
class ExtraLabels(Strict):
    """A COCO file that labels its categories completely on those of a set's pictures that it lists."""

    path: Path
    repeat: float = 1.0

    def __post_init__(self) -> None:
        self._require(0.001, 1000, "repeat")


@dataclass(frozen=True)
class SetRecipe(Strict):
    """One labelled set. `docs/training.md` describes each key."""

    path: Path
    complete: tuple[str, ...]
    class_map: dict[str, str | None] = field(default_factory=dict)
    pictures: Path | None = None
    background: dict[str, float] = field(default_factory=dict)
    extra_labels: tuple[ExtraLabels, ...] = ()
    exclude: tuple[str, ...] = ()
    repeat: float = 1.0
    repeat_with: dict[str, float] = field(default_factory=dict)
    scale: tuple[float, float] = (0.6, 1.6)

    def __post_init__(self) -> None:
        self._require(0, 1, "background")
        self._require(0.001, 1000, "repeat", "repeat_with")
        self._require(0.05, 10, "scale")


@dataclass(frozen=True)
class Augmentation(Strict):
    mosaic: float = 0.5
    wide: float = 0.0
    flip: float = 0.5
    aspect: float = 1.3
    tilt_degrees: float = 4.0
    hue: float = 0.03
    any_hue: float = 0.0
    saturation: float = 1.6
    exposure: float = 1.5
    grey: float = 0.08
    dim: float = 0.0
    degrade: float = 0.2
    blank: float = 0.01
    paste: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._require(0, 1, "mosaic", "wide", "flip", "hue", "any_hue", "grey", "dim", "degrade", "blank")
        self._require(1, 4, "aspect", "saturation", "exposure")
        self._require(0, 45, "tilt_degrees")
        self._require(0, 20, "paste")


@dataclass(frozen=True)
class LossWeights(Strict):
    box: float = 2.0
    objectness: float = 1.0
    classes: float = 2.0
    taught_boxes: float = 3.0
    taught_scores: float = 3.0
    taught_features: float = 5.0
    ignore_iou: float = 0.7
    per_class: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._require(0, 1000, "box", "objectness", "classes", "per_class")
        self._require(0, 1000, "taught_boxes", "taught_scores", "taught_features")
        self._require(0, 1, "ignore_iou")


@dataclass(frozen=True)
class Optimiser(Strict):
    """Adam, with decoupled weight decay."""

    learning_rate: float = 0.003
    backbone_factor: float = 0.1
    weight_decay: float = 0.03
    warmup_steps: int = 150

    def __post_init__(self) -> None:
        self._require(0, 1, "learning_rate", "backbone_factor", "weight_decay")
        self._require(0, 1e6, "warmup_steps")


@dataclass(frozen=True)
class Thresholds(Strict):
    """How each class's default confidence threshold is chosen on the val sets."""

    min_precision: float = 0.0
    favour_recall: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self._require(0, 1, "min_precision")


@dataclass(frozen=True)
class Recipe(Strict):
    classes: tuple[str, ...]
    sets: tuple[SetRecipe, ...] = ()
    val: tuple[SetRecipe, ...] = ()
    sets_from: Path | None = None
    description: str = ""
    architecture: Trainable = "yolov4-edge"
    head: HeadForm | None = None
    bifpn: bool | None = None
    roi_align: bool | None = None
    outer_product: bool | None = None
    width: float | None = None
    token_adapter: bool | None = None
    cached_crops: int = 0
    start_from: str | None = None
    teacher: str | None = None
    backbone_only: bool = False
    pretrained_backbone: bool = True
    frozen: tuple[str, ...] = ()
    frozen_statistics: bool = False
    average_with_start: bool = False
    input_size: int = 608
    crop_size: int = 608
    finish_share: float = 0.1
    batch: int = 16
    epochs: float | None = None
    minutes: float | None = None
    seed: int = 0
    optimiser: Optimiser = Optimiser()
    loss: LossWeights = field(default_factory=LossWeights)
    augmentation: Augmentation = field(default_factory=Augmentation)
    thresholds: Thresholds = Thresholds()

    def __post_init__(self) -> None:
        if self.epochs is None and self.minutes is None:
            raise ValueError("give epochs, minutes or both")
        if self.sets_from and (self.sets or self.val):
            raise ValueError("sets_from stands in for sets and val; give it or them")
        if not self.sets and not self.sets_from:
            raise ValueError("sets must list at least one labelled set")
        if not self.classes or len(set(self.classes)) != len(self.classes):
            raise ValueError("classes must list one or more different names")
        self._require(0.001, 1e6, "epochs", "minutes")
        self._require(1, 4096, "batch")
        self._require(0, 1, "finish_share")
        self._require(0, 2**32, "seed")
        self._require(0, 1e7, "cached_crops")
        self._require(64, 2048, "input_size", "crop_size")
        if self.input_size % STRIDES[-1] or self.crop_size % STRIDES[-1]:
            raise ValueError(f"input_size and crop_size must be multiples of {STRIDES[-1]}")
        self._check_network()
        named = {*self.loss.per_class, *self.thresholds.favour_recall, *self.augmentation.paste}
        for each in self.sets + self.val:
            named |= {*each.complete, *each.background, *filter(None, each.class_map.values())}
        if unknown := sorted(named - set(self.classes)):
            raise ValueError(f"{unknown[0]!r} is not one of the classes ({', '.join(self.classes)})")

    @property
    def parts(self) -> tuple[str, ...]:
        """Those that are switched on, here or by the architecture."""
        usual = {"faster-rcnn-bifpn": PARTS, "swin": ("roi_align",)}.get(self.architecture, ())
        return tuple(part for part in PARTS if (part in usual if getattr(self, part) is None else getattr(self, part)))

    @property
    def variant(self) -> dict[str, Any]:
        """The `ModelSpec` fields that this recipe sets; the others keep the value of `start_from`, or the default."""
        return {key: getattr(self, key) for key in VARIANT_KEYS if getattr(self, key) is not None}

    def _check_network(self) -> None:
        validate_variant(self.architecture, 1 if self.width is None else self.width, bool(self.token_adapter))
        if self.cached_crops and self.architecture != "yolov4-dinov2":
            raise ValueError(f"cached_crops applies only to `architecture: yolov4-dinov2`, got {self.architecture}")
        two_stage = self.architecture in TWO_STAGE
        if self.head and (self.head == "regions") != two_stage:
            raise ValueError(f"{self.architecture} can't have `head: {self.head}`; leave that key out")
        if self.parts and not two_stage:
            raise ValueError(f"{self.parts[0]} is for {', '.join(TWO_STAGE)}")
        if self.backbone_only and not self.start_from:
            raise ValueError("backbone_only needs start_from")
        for key in ("frozen_statistics", "average_with_start"):
            if getattr(self, key) and (self.backbone_only or not self.start_from):
                raise ValueError(f"{key} needs the whole of a trained model; give start_from")
        if self.architecture == "darknet" and (self.backbone_only or not self.start_from):
            raise ValueError("the darknet architecture goes on from the whole of an imported model; give start_from")
