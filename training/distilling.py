"""Learning from a larger model, which sees each training crop too."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from engines.errors import SettingsError
from engines.model_folder import open_model
from engines.networks.boxes import iou
from engines.networks.folding import fold_batch_norm
from engines.networks.head import Decoder
from engines.networks.network import Network
from engines.networks.storage import load_network
from engines.networks.yolo import Yolo
from training.loss import class_weights, quality_focal_loss
from training.precision import autocast_dtype
from training.recipe import LossWeights

# Below this confidence the teacher's box is of nothing in particular.
MIN_BOX_SCORE = 0.15
RIDGE = 0.01


class View(NamedTuple):
    """What a network makes of a batch: its head's maps, and the features on the way to them."""

    maps: list[Tensor]
    features: list[Tensor]


def view_of(network: Yolo, frames: Tensor, tokens: Tensor | None = None) -> View:
    backbone, neck = network.compute_features(network.pixels(frames), tokens)
    # At stride 8 a backbone has seen too little to know what things are.
    return View(network.head(neck), [*backbone[1:], *neck])


def load_teacher(name: str, student: Network, device: torch.device) -> Yolo:
    teacher = load_network(open_model(name))
    if not all(isinstance(each, Yolo) and each.spec.head == "scores" for each in (teacher, student)):
        raise SettingsError("A `teacher` and its student must each be a yolov4, -edge or -dinov2 with `head: scores`.")
    assert isinstance(teacher, Yolo)
    if teacher.spec.classes != student.spec.classes:
        raise SettingsError(f"The teacher's classes are {', '.join(teacher.spec.classes)}; give the recipe the same.")
    if teacher.spec.anchors != student.spec.anchors:
        raise SettingsError("The teacher has other anchors; give it and its student the same `start_from`, or none.")
    fold_batch_norm(teacher)
    teacher.to(device, autocast_dtype(device), memory_format=torch.channels_last)  # type: ignore[call-overload]
    return teacher.requires_grad_(False)


def imitation_loss(head: Decoder, own: View, taught: View, weights: LossWeights) -> dict[str, Tensor]:
    """The teacher's opinion counts everywhere, so it also fills in the classes that a set leaves unlabelled."""
    slots, wanted, priors = head.slots(own.maps), head.slots(taught.maps), head.priors(own.maps)
    class_weight = class_weights(head.spec, weights, slots)
    scores = head.scores(wanted)
    emphasis = (scores.square() * (scores > MIN_BOX_SCORE) * class_weight).amax(dim=2)
    total = emphasis.sum().clamp(min=len(slots))
    missed_overlap = 1 - iou(head.boxes(slots, priors), head.boxes(wanted, priors))
    missed_features = [unexplained(*pair) for pair in zip(own.features, taught.features, strict=True)]
    return {
        "taught boxes": weights.taught_boxes * (missed_overlap * emphasis).sum() / total,
        "taught scores": weights.taught_scores * quality_focal_loss(slots[..., 4:], scores, class_weight) / total,
        "taught features": weights.taught_features * torch.stack(missed_features).mean(),
    }


def unexplained(own: Tensor, taught: Tensor) -> Tensor:
    """The share of the variance in (batch, channels, rows, columns) features that no linear map from ours gives.

    The map is solved anew for each batch, so it is right from the first step and the network gains no layer.
    """
    x, y = (
        functional.batch_norm(each.permute(0, 2, 3, 1).flatten(0, 2).float(), None, None, training=True, eps=1e-3)
        for each in (own, taught)
    )
    squares, crossed = x.T @ x / len(x), x.T @ y / len(x)
    linear_map = torch.linalg.solve_ex(squares + RIDGE * torch.eye(len(squares), device=x.device), crossed).result
    missed: Tensor = 1 - (linear_map * crossed).sum() / y.shape[1]
    return missed
