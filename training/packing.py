"""A recipe, its pictures, starting weights and teacher in one small folder that needs no network or YAML reader."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from engines.errors import PalletwatchError, SettingsError
from engines.images import decode_image, resize
from engines.model_folder import open_model, write_model
from engines.networks.network import Network
from engines.networks.storage import build_weight_shards, load_network
from engines.spec import TWO_STAGE
from training.example import Example
from training.recipe import Augmentation, LossWeights, Optimiser, Recipe, SetRecipe
from training.start import initial_network

RECIPE_NAME, DATA_NAME, START_NAME, TEACHER_NAME = "recipe.json", "examples.npz", "start", "teacher"
# WebP qualities, best first.
QUALITIES = (90, 80, 70, 60, 50, 42, 35, 28, 22, 16, 10, 5)
SAMPLED_PICTURES = 100


def write_pack(folder: Path, recipe: Recipe, examples: Sequence[Example], max_bytes: int) -> int:
    """Uses the best quality that fits, and returns the pack's size."""
    if folder.exists():
        raise SettingsError(f"{folder} exists already; remove it, or give another name.")
    folder.mkdir(parents=True)
    # A network with no pretrained weights to download is made where it is trained.
    downloads = recipe.pretrained_backbone and recipe.architecture in ("yolov4-edge", "yolov4-dinov2", *TWO_STAGE)
    if recipe.start_from or downloads:
        _write_fp16_weights(initial_network(recipe, examples), folder / START_NAME)
    if recipe.teacher:
        _write_fp16_weights(load_network(open_model(recipe.teacher)), folder / TEACHER_NAME)
    settings = {key: value for key, value in asdict(recipe).items() if key not in ("sets", "val", "thresholds")}
    settings.update(start_from=None, teacher=None, backbone_only=False)
    (folder / RECIPE_NAME).write_text(json.dumps(settings), encoding="utf-8")
    # A picture that several sets share is stored once, as the set that enlarges it most needs it.
    distinct = {_key(each): each for each in sorted(examples, key=lambda each: each.scale[1])}
    _write_examples(folder, examples, dict.fromkeys(distinct, b""))
    room = max_bytes - _size(folder)

    sample = list(distinct.values())[:: max(1, len(distinct) // SAMPLED_PICTURES)]
    with ThreadPoolExecutor() as pool:
        for quality in QUALITIES:
            encode = partial(_encode, longest=recipe.input_size, quality=quality)
            if sum(map(len, pool.map(encode, sample))) / len(sample) * len(distinct) <= room:
                _write_examples(folder, examples, dict(zip(distinct, pool.map(encode, distinct.values()), strict=True)))
                if _size(folder) <= max_bytes:
                    return _size(folder)
    (folder / DATA_NAME).unlink()
    raise PalletwatchError(
        f"The pictures don't fit in {max_bytes / 1e6:g} MB; remove {folder}, and allow more --megabytes."
    )


def read_pack(folder: Path) -> tuple[Recipe, list[Example]]:
    if not (folder / DATA_NAME).is_file():
        raise SettingsError(f"{folder} is not a pack; make one with `palletwatch pack`.")
    settings: dict[str, Any] = json.loads((folder / RECIPE_NAME).read_bytes())
    settings.update(
        classes=tuple(settings["classes"]),
        sets=(SetRecipe(folder, complete=()),),
        start_from=str(folder / START_NAME) if (folder / START_NAME).exists() else None,
        teacher=str(folder / TEACHER_NAME) if (folder / TEACHER_NAME).exists() else None,
        optimiser=Optimiser(**settings["optimiser"]),
        loss=LossWeights(**settings["loss"]),
        augmentation=Augmentation(**settings["augmentation"]),
    )
    with np.load(folder / DATA_NAME) as file:
        data = dict(file)
    # Decoding WebP for every crop would leave the card waiting.
    with ThreadPoolExecutor() as pool:
        encoded = np.split(data["pictures"], data["picture_ends"][:-1])
        pictures = list(pool.map(lambda each: decode_image(each.tobytes(), "a packed picture"), encoded))
    xyxy, class_id, ignored = (np.split(data[key], data["box_ends"][:-1]) for key in ("xyxy", "class_id", "ignored"))
    examples = [
        Example(
            pictures[picture],
            xyxy[n],
            class_id[n],
            ignored[n],
            data["background"][n],
            data["repeat"][n],
            tuple(data["scale"][n]),
        )
        for n, picture in enumerate(data["picture"])
    ]
    return Recipe(**settings), examples


def _write_fp16_weights(network: Network, directory: Path) -> None:
    write_model(directory, network.spec, build_weight_shards(network))


def _key(example: Example) -> object:
    return example.picture if isinstance(example.picture, Path) else id(example.picture)


def _encode(example: Example, longest: int, quality: int) -> bytes:
    rgb = example.rgb()
    # No bytes go on detail that even the largest enlargement wouldn't show.
    shrink = min(1, longest * min(1, example.scale[1]) / max(rgb.shape))
    rgb = resize(rgb, (max(1, round(rgb.shape[1] * shrink)), max(1, round(rgb.shape[0] * shrink))))
    return cv2.imencode(".webp", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_WEBP_QUALITY, quality])[1].tobytes()


def _write_examples(folder: Path, examples: Sequence[Example], pictures: dict[object, bytes]) -> None:
    indices = {picture: index for index, picture in enumerate(pictures)}
    np.savez_compressed(
        folder / DATA_NAME,
        pictures=np.frombuffer(b"".join(pictures.values()), np.uint8),
        picture_ends=np.cumsum([len(each) for each in pictures.values()]),
        picture=[indices[_key(each)] for each in examples],
        box_ends=np.cumsum([len(each.xyxy) for each in examples]),
        xyxy=np.concatenate([each.xyxy for each in examples]),
        class_id=np.concatenate([each.class_id for each in examples]),
        ignored=np.concatenate([each.ignored for each in examples]),
        background=[each.background for each in examples],
        repeat=[each.repeat for each in examples],
        scale=[each.scale for each in examples],
    )


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
