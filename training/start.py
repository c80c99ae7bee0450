"""The network that a new run starts from."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from engines.errors import SettingsError
from engines.model_folder import open_model
from engines.networks.architectures import build_network
from engines.networks.network import Network
from engines.networks.storage import load_network
from engines.spec import DEFAULT_THRESHOLD, STRIDES, TWO_STAGE, VARIANT_KEYS, HeadForm, ModelSpec, standard_levels
from training.anchors import anchors_for
from training.batches import Batches
from training.carrying import carry_over, darknet_source, load_first_layers
from training.example import Example
from training.recipe import Recipe

NOT_DARKNET = (".json", ".onnx", ".safetensors", ".pt", ".pth")


def initial_network(recipe: Recipe, examples: Sequence[Example]) -> Network:
    torch.manual_seed(recipe.seed)
    if recipe.start_from is None:
        return build_network(_fresh_spec(recipe, examples), recipe.pretrained_backbone)

    path = Path(recipe.start_from)
    if not path.is_file() or path.suffix in NOT_DARKNET:
        source = load_network(open_model(recipe.start_from))
    elif (whole := darknet_source(path, recipe)) is not None:
        source = whole
    else:
        network = build_network(_fresh_spec(recipe, examples))
        load_first_layers(path, network, recipe.backbone_only)
        return network

    if (source.spec.architecture, recipe.architecture) == ("yolov4-edge", "yolov4-dinov2"):
        return _extend_with_dinov2(source, recipe)
    spec = _fresh_spec(recipe, examples) if recipe.backbone_only else _inherited_spec(source.spec, recipe)
    if spec is not None:
        network = build_network(spec)
        if carry_over(source, network, recipe.backbone_only):
            return network
    has = "".join(f", `{part}: true`" for part in source.spec.parts)
    has += "".join(
        f", `{key}: {json.dumps(value)}`" for key, value in source.spec.to_json().items() if key in VARIANT_KEYS
    )
    raise SettingsError(
        f"{recipe.start_from} has `architecture: {source.spec.architecture}` and `head: {source.spec.head}`{has}; "
        "give the recipe the same, or leave out `start_from`."
    )


def _extend_with_dinov2(edge_network: Network, recipe: Recipe) -> Network:
    """Keeps the edge model's backbone, and with a token adapter its neck and heads too."""
    spec = replace(edge_network.spec, architecture=recipe.architecture, head=recipe.head or edge_network.spec.head)
    network = build_network(_as_recipe_says(spec, recipe), recipe.pretrained_backbone)
    network.get_submodule("backbone.mobile").load_state_dict(edge_network.backbone.state_dict())
    if network.spec.token_adapter and not recipe.backbone_only:
        if network.spec.classes != edge_network.spec.classes or network.spec.head != edge_network.spec.head:
            raise SettingsError(
                f"`token_adapter` keeps the heads of {recipe.start_from}, so it needs the same `classes` and `head`; "
                "to change them, start from warehouse-large or add `backbone_only: true`."
            )
        for name in ("neck", "head"):
            network.get_submodule(name).load_state_dict(edge_network.get_submodule(name).state_dict())
    return network


def _fresh_spec(recipe: Recipe, examples: Sequence[Example]) -> ModelSpec:
    usual: HeadForm = "scores" if recipe.architecture in ("yolov4-edge", "yolov4-dinov2") else "darknet"
    head: HeadForm = "regions" if recipe.architecture in TWO_STAGE else recipe.head or usual
    count = sum(level.anchors for level in standard_levels(recipe.architecture, head))
    anchors = open_model(recipe.teacher).spec.anchors if recipe.teacher else ()
    if len(anchors) != count:
        anchors = anchors_for(Batches(examples, recipe), recipe.batch, count)
    return _as_recipe_says(ModelSpec(recipe.architecture, head, recipe.classes, anchors), recipe)


def _inherited_spec(source: ModelSpec, recipe: Recipe) -> ModelSpec | None:
    """None if the recipe asks for another kind of network. An imported one may go on under its published name."""
    if recipe.head not in (None, source.head):
        return None
    if source.architecture == recipe.architecture:
        return _as_recipe_says(source, recipe)
    published = standard_levels(recipe.architecture, source.head)
    if source.cfg and [level[:2] for level in source.levels] == [level[:2] for level in published]:
        return _as_recipe_says(replace(source, architecture=recipe.architecture, cfg=""), recipe)
    return None


def _as_recipe_says(spec: ModelSpec, recipe: Recipe) -> ModelSpec:
    if recipe.input_size % spec.size_step or recipe.crop_size % spec.size_step:
        raise SettingsError(f"This network needs `input_size` and `crop_size` to be multiples of {spec.size_step}.")
    if recipe.augmentation.wide and spec.size_step > STRIDES[-1]:
        raise SettingsError(f"This network needs sides in multiples of {spec.size_step}; leave out `wide`.")
    return replace(
        spec,
        classes=recipe.classes,
        input_size=recipe.input_size,
        resize="letterbox",
        canvas=(),
        parts=recipe.parts,
        **recipe.variant,
        thresholds={name: spec.thresholds.get(name, DEFAULT_THRESHOLD) for name in recipe.classes},
        trained_on=recipe.description,
    )
