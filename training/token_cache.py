"""Train a `yolov4-dinov2` on a fixed number of crops, whose frozen DINOv2 tokens are computed once and kept on disk."""

import hashlib
import math
import os
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from engines.networks.dinov2 import Dinov2Backbone
from training.batches import Batch
from training.recipe import Recipe

DIRECTORY_NAME = "tokens"


class TokenCache:
    """Files are named by a hash of the crop's pixels and the transformer's weights, so an entry is never stale."""

    def __init__(self, backbone: Dinov2Backbone, directory: Path) -> None:
        self._backbone = backbone
        self._directory = directory
        self._weights_hash = hashlib.sha256()
        for parameter in backbone.transformer_parameters():
            parameter.requires_grad_(False)
            self._weights_hash.update(parameter.cpu().numpy().tobytes())
        # Evaluation mode disables stochastic depth.
        backbone.early.eval()
        backbone.late.eval()
        directory.mkdir(parents=True, exist_ok=True)

    def get_tokens(self, frames: Tensor) -> Tensor:
        """`Dinov2Backbone.compute_tokens` in FP16, for (batch, height, width, 3) uint8 frames."""
        tokens = torch.stack([self._get_crop_tokens(frame) for frame in frames])
        return tokens.permute(0, 3, 1, 2)

    def _get_crop_tokens(self, frame: Tensor) -> Tensor:
        """(rows, columns, channels)."""
        digest = self._weights_hash.copy()
        digest.update(frame.cpu().numpy().tobytes())
        height, width = frame.shape[:2]
        path = self._directory / f"{width}x{height}-{digest.hexdigest()[:32]}.safetensors"
        try:
            return safetensors.torch.load_file(path)["tokens"].to(frame.device)
        except (FileNotFoundError, safetensors.SafetensorError):
            rgb = frame[None].permute(0, 3, 1, 2) / 255
            tokens = self._backbone.compute_tokens(rgb)[0].permute(1, 2, 0).half().contiguous()
        partial = path.with_suffix(f".{os.getpid()}.partial")
        partial.write_bytes(safetensors.torch.save({"tokens": tokens}))
        partial.replace(path)
        return tokens


def get_batch_index(step: int, recipe: Recipe) -> int:
    """The batch that `step` trains on. With `cached_crops`, each pass is a new permutation of the same batches."""
    if not recipe.cached_crops:
        return step
    batch_count = _count_batches(recipe)
    pass_index, position = divmod(step, batch_count)
    return int(np.random.default_rng([recipe.seed, pass_index]).permutation(batch_count)[position])


def is_mirrored(step: int, recipe: Recipe) -> bool:
    """Every second pass is mirrored, unless the recipe disables flips."""
    return recipe.augmentation.flip > 0 and step // _count_batches(recipe) % 2 == 1


def mirror_batch(batch: Batch) -> Batch:
    objects = batch.objects.clone()
    objects[:, [0, 2]] = batch.frames.shape[2] - batch.objects[:, [2, 0]]
    return Batch(batch.frames.flip(2), objects, batch.background.flip(3))


def _count_batches(recipe: Recipe) -> int:
    return math.ceil(recipe.cached_crops / recipe.batch)
