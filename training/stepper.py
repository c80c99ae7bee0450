"""One step of learning, the same on a CPU and on CUDA."""

from pathlib import Path

import torch
from torch import Tensor, nn

from engines.errors import PalletwatchError, SettingsError
from engines.networks.dinov2 import Dinov2Backbone
from engines.networks.head import OneStage
from engines.networks.network import Network
from engines.networks.two_stage.faster_rcnn import FasterRcnn
from engines.networks.yolo import Yolo
from training.batches import Batch
from training.checkpoint import Checkpoint
from training.depthwise import use_fast_depthwise
from training.distilling import imitation_loss, load_teacher, view_of
from training.loss import detection_loss
from training.precision import autocast_dtype
from training.recipe import Optimiser, Recipe
from training.region_loss import region_loss
from training.team import Team
from training.token_cache import DIRECTORY_NAME, TokenCache, is_mirrored, mirror_batch

MAX_GRADIENT_NORM = 10.0
AVERAGE_DECAY = 0.998
NEW_NORM_PACE = 10
# The rate holds for this share of the run, then falls in a line to the final one.
STEADY_SHARE, FINAL_RATE = 0.4, 0.02


def rate_factor(steps: int, progress: float, warmup_steps: int) -> float:
    """The share of the peak learning rate after `steps`, at `progress` from 0 to 1 through the run."""
    warmup = min(1.0, (steps + 1) / (warmup_steps + 1))
    return warmup * max(FINAL_RATE, min(1.0, (1 - progress) / (1 - STEADY_SHARE)))


def _adam(network: Network, settings: Optimiser) -> torch.optim.Optimizer:
    """Each group's `peak_lr` is the rate that the schedule scales. Biases and normalisations don't decay."""
    # With a token adapter, all of the edge model is pretrained, so only the adapter learns at the full rate.
    pretrained: list[Tensor] = []
    new: list[Tensor] = []
    for name, weight in network.named_parameters():
        is_new = name.startswith("adapter.") if network.spec.token_adapter else not name.startswith("backbone.")
        (new if is_new else pretrained).append(weight)
    groups = [
        {
            "params": [weight for weight in part if (weight.ndim > 1) == decays],
            "peak_lr": settings.learning_rate * factor,
            "weight_decay": settings.weight_decay * decays,
        }
        for part, factor in ((pretrained, settings.backbone_factor), (new, 1))
        for decays in (True, False)
    ]
    return torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)


def _weights_and_counts(network: Network) -> tuple[list[Tensor], list[Tensor]]:
    state = network.state_dict().values()
    weights = [each for each in state if each.is_floating_point()]
    return weights, [each for each in state if not each.is_floating_point()]


class Stepper:
    def __init__(self, checkpoint: Checkpoint, recipe: Recipe, team: Team, run_directory: Path) -> None:
        self._checkpoint, self._recipe, self._team = checkpoint, recipe, team
        device = team.device
        for network in (checkpoint.network, checkpoint.average):
            network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._network = checkpoint.network.train()
        self._teacher = load_teacher(recipe.teacher, self._network, device) if recipe.teacher else None
        layers = dict(self._network.named_modules())
        for name in recipe.frozen:
            if name not in layers:
                raise SettingsError(f"`frozen` names {name!r}, which the network lacks; try `backbone` or `neck`.")
            layers[name].requires_grad_(False)
        self._token_cache = None
        if recipe.cached_crops:
            assert isinstance(self._network.backbone, Dinov2Backbone)
            self._token_cache = TokenCache(self._network.backbone, run_directory / DIRECTORY_NAME)
        if device.type == "cpu":
            use_fast_depthwise(self._network)
        self._optimiser = _adam(self._network, recipe.optimiser)
        checkpoint.restore(self._optimiser)
        self._dtype = autocast_dtype(device)
        self._scaler = torch.GradScaler(device.type, enabled=self._dtype == torch.float16)
        if checkpoint.scaler_state:
            self._scaler.load_state_dict(checkpoint.scaler_state)
        # Each normalisation, with its own momentum and how many batches it had seen before this run.
        self._norms = [
            (layer, layer.momentum or 0, int(layer.num_batches_tracked or 0) - checkpoint.position.steps)
            for layer in layers.values()
            if isinstance(layer, nn.BatchNorm2d)
        ]
        for norm, _, _ in self._norms:
            norm.train(not recipe.frozen_statistics)
        self._averaged, self._averaged_counts = _weights_and_counts(checkpoint.average)
        self._current, self._current_counts = _weights_and_counts(checkpoint.network)

    def step(self, batch: Batch, progress: float) -> dict[str, float]:
        """Learn from one batch, and return the parts of its loss."""
        position = self._checkpoint.position
        batch = batch.to(self._team.device)
        # Whatever a loss samples depends only on where the run is, which makes resumption exact.
        torch.manual_seed(self._recipe.seed + position.steps * self._team.size + self._team.rank)
        for layer, momentum, seen_before in self._norms:
            # A new layer's made-up statistics would otherwise blind the network for hundreds of steps.
            layer.momentum = max(momentum, NEW_NORM_PACE / (NEW_NORM_PACE + seen_before + position.steps))
        tokens = None
        if self._token_cache:
            tokens = self._token_cache.get_tokens(batch.frames)
            if is_mirrored(position.steps, self._recipe):
                batch = mirror_batch(batch)
                tokens = tokens.flip(3)
        parts = self._compute_losses(batch, tokens)
        loss = torch.stack(list(parts.values())).sum()
        if not loss.isfinite():
            raise PalletwatchError("The loss is no longer a number; lower `learning_rate` and train again.")

        self._network.zero_grad()
        torch.autograd.backward(self._scaler.scale(loss))
        # With the normalisations' statistics shared too, every process holds the very same network.
        gradients = [weight.grad for weight in self._network.parameters() if weight.grad is not None]
        self._team.average(gradients + [each for each in self._network.buffers() if each.is_floating_point()])
        self._scaler.unscale_(self._optimiser)
        torch.nn.utils.clip_grad_norm_(self._network.parameters(), MAX_GRADIENT_NORM, foreach=True)
        factor = rate_factor(position.steps, progress, self._recipe.optimiser.warmup_steps)
        for group in self._optimiser.param_groups:
            group["lr"] = group["peak_lr"] * factor
        self._scaler.step(self._optimiser)
        self._scaler.update()

        position.steps += 1
        position.frames += len(batch.frames) * self._team.size
        # Early on the average spans the last tenth of the steps, so short runs aren't held back by their start.
        decay = min(AVERAGE_DECAY, position.steps / (position.steps + 10))
        torch._foreach_lerp_(self._averaged, self._current, 1 - decay)
        # The counts of batches seen tell a later fine-tune that the statistics are real.
        for averaged, current in zip(self._averaged_counts, self._current_counts, strict=True):
            averaged.copy_(current)
        return {name: part.item() for name, part in parts.items()}

    def _compute_losses(self, batch: Batch, tokens: Tensor | None) -> dict[str, Tensor]:
        network = self._network
        weights = self._recipe.loss
        if not isinstance(network, Yolo):
            with self._autocast():
                maps = network.maps(batch.frames)
                if isinstance(network, FasterRcnn):
                    return region_loss(network, maps, batch, weights)
            assert isinstance(network, OneStage)
            return detection_loss(network.head, maps, batch, weights)
        with self._autocast():
            outputs = view_of(network, batch.frames, tokens)
        if self._teacher is None:
            return detection_loss(network.head, outputs.maps, batch, weights)
        teacher_outputs = view_of(self._teacher, batch.frames)
        label_losses = detection_loss(network.head, outputs.maps, batch, weights, teacher_outputs.maps)
        return label_losses | imitation_loss(network.head, outputs, teacher_outputs, weights)

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self._team.device.type, self._dtype, enabled=self._dtype is not None)

    def checkpoint(self) -> Checkpoint:
        self._checkpoint.capture(self._optimiser)
        self._checkpoint.scaler_state = self._scaler.state_dict()
        return self._checkpoint
