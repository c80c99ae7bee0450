"""Carry what another network, or a Darknet weights file, has learnt into a new one."""

from collections.abc import Iterable
from itertools import accumulate
from pathlib import Path

import torch
from torch import Tensor, nn

from engines.darknet.published import ANCHORS
from engines.darknet.weights import file_tensors, read_weights, size_of, stored_size
from engines.errors import SettingsError
from engines.networks.architectures import build_network
from engines.networks.network import Network
from engines.spec import ANCHORS_PER_CELL, ModelSpec
from training.recipe import Recipe

# How many of a prediction's values come before those of the classes, by the head's form.
CLASSLESS_VALUES = {"darknet": 5, "scores": 4, "regions": 1}
MAX_CLASSES = 10_000


@torch.no_grad()
def carry_over(source: Network, network: Network, backbone_only: bool) -> bool:
    """Copy the weights, unless the layers differ. The last keep what they know of boxes and of namesake classes."""
    known, wanted = _tensors(source.stages()), _tensors([network.backbone] if backbone_only else network.stages())
    predicting = set(map(id, _tensors(network.predictors())))
    pairs = list(zip(wanted, known, strict=False))
    if len(known) < len(wanted) or (len(known) > len(wanted) and not backbone_only):
        return False
    for new, old in pairs:
        if new.shape[1:] != old.shape[1:] or (new.shape != old.shape and id(new) not in predicting):
            return False
    new_names, old_names = ([*range(CLASSLESS_VALUES[x.spec.head]), *x.spec.classes] for x in (network, source))
    shared = [name for name in new_names if name in old_names]
    for new, old in pairs:
        if id(new) in predicting:
            rows = torch.unflatten(old, 0, (-1, len(old_names)))[:, list(map(old_names.index, shared))]
            torch.unflatten(new, 0, (-1, len(new_names)))[:, list(map(new_names.index, shared))] = rows
        else:
            new.copy_(old)
    return True


def _tensors(modules: Iterable[nn.Module]) -> list[Tensor]:
    return [tensor for module in modules for tensor in module.state_dict(keep_vars=True).values()]


def darknet_source(path: Path, recipe: Recipe) -> Network | None:
    """The published network that the file holds whole, for however many classes; None if its size fits none."""
    if recipe.architecture not in ANCHORS:
        raise SettingsError(
            f"{path} can start only an `architecture` of {', '.join(ANCHORS)}; for another Darknet network, "
            "run `palletwatch import-darknet`, and start from that model."
        )

    def with_classes(classes: tuple[str, ...]) -> Network:
        return build_network(ModelSpec(recipe.architecture, "darknet", classes, ANCHORS[recipe.architecture]))

    stored, network = stored_size(path), with_classes(recipe.classes)
    per_class = ANCHORS_PER_CELL * sum(tensor[0].numel() for tensor in _tensors(network.predictors()))
    count = len(recipe.classes) + (stored - size_of(file_tensors(network))) / per_class
    if not (count.is_integer() and 1 <= count <= MAX_CLASSES):
        return None
    # The file doesn't name its classes. As in Darknet, the same number of them is taken to be the same ones.
    if count != len(recipe.classes):
        network = with_classes(tuple(f"unnamed class {index}" for index in range(int(count))))
    read_weights(path, file_tensors(network))
    return network


def load_first_layers(path: Path, network: Network, backbone_only: bool) -> None:
    """From a file that `darknet partial` cut before the first prediction, such as yolov4.conv.137."""
    layers, stored = file_tensors(network), stored_size(path)
    predicting = set(map(id, _tensors(network.predictors())))
    layers = layers[: next(index for index, layer in enumerate(layers) if id(layer[-1]) in predicting)]
    ends = list(accumulate(size_of([layer]) for layer in layers))
    if stored not in ends:
        raise SettingsError(
            f"{path} holds {stored:,.0f} numbers, which is neither a whole `{network.spec.architecture}` nor its "
            "first layers; check `architecture`, or download the file again."
        )
    layers = layers[: ends.index(int(stored)) + 1]
    backbone = set(map(id, network.backbone.parameters()))
    read_weights(path, [layer for layer in layers if id(layer[-1]) in backbone or not backbone_only])
