"""The training loop: budgets, checkpoints, the log and the progress bar."""

import ctypes
import json
import logging
import math
import os
import platform
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path

import cv2
import torch
from torch.utils.data import DataLoader

from engines.progress import progress_bar
from training.batches import Batch, Batches, finishing
from training.checkpoint import Checkpoint, Position, save_checkpoint
from training.example import Example
from training.opening import open_run
from training.recipe import Recipe
from training.stepper import Stepper
from training.team import Team
from training.token_cache import get_batch_index

log = logging.getLogger(__name__)

LOG_NAME = "losses.jsonl"
CHECKPOINT_EVERY_S = 120


def progress_of(position: Position, recipe: Recipe, pictures: int) -> float:
    """From 0 to 1, by whichever of the epochs and the minutes runs out first."""
    by_epochs = position.frames / (recipe.epochs * pictures) if recipe.epochs else 0.0
    by_time = position.seconds / (recipe.minutes * 60) if recipe.minutes else 0.0
    return min(1.0, max(by_epochs, by_time))


def train(
    recipe: Recipe,
    examples: Sequence[Example],
    run: Path,
    team: Team,
    should_stop: Callable[[], bool] = lambda: False,
) -> tuple[Checkpoint, bool]:
    """Start the run in this folder or go on with it. Returns its state, and whether it is finished."""
    keep_freed_memory()
    torch.backends.cudnn.benchmark = True
    checkpoint = open_run(recipe, examples, run, team)
    position = checkpoint.position
    stepper = Stepper(checkpoint, recipe, team, run)
    if team.leads:
        log.info(
            "Training %s on %s, %d pictures, from step %d.",
            recipe.architecture,
            team.device,
            len(examples),
            position.steps,
        )

    def progress() -> float:
        return progress_of(position, recipe, len(examples))

    if team.leads and progress() == 1:
        log.warning(
            "This run has used its budget already. To train more, raise it, or start a new run in another folder."
        )

    with progress_bar(team.leads) as bar, (run / LOG_NAME if team.leads else Path(os.devnull)).open("a") as losses_file:
        task = bar.add_task("", total=1.0, completed=progress())  # type: ignore[arg-type]
        saved_at = stepped_at = time.monotonic()
        for batch in _schedule(recipe, examples, position, progress, team):
            losses = stepper.step(batch, progress())
            now = time.monotonic()
            position.seconds, stop = team.largest(position.seconds + now - stepped_at, should_stop())
            stepped_at = now
            print(json.dumps({**asdict(position), **losses}), file=losses_file, flush=True)
            status = f"step {position.steps}, loss {sum(losses.values()):.3f}"
            bar.update(task, completed=progress(), description=status)
            if team.leads and now - saved_at > CHECKPOINT_EVERY_S:
                save_checkpoint(stepper.checkpoint(), run)
                saved_at = now
                if bar.disable:
                    log.info("%.0f%%, %s", 100 * progress(), status)
            if stop:
                break
    if team.leads:
        save_checkpoint(stepper.checkpoint(), run)
    return checkpoint, progress() == 1


def _schedule(
    recipe: Recipe, examples: Sequence[Example], position: Position, progress: Callable[[], float], team: Team
) -> Iterator[Batch]:
    for phase, until in ((recipe, 1 - recipe.finish_share), (finishing(recipe), 1.0)):
        if progress() >= until:
            continue
        # A card outruns one process's augmentation; on a CPU the network wants every core itself.
        workers = 0 if team.device.type == "cpu" else max(1, min(16, (os.cpu_count() or 1) // team.size) - 1)
        if workers:
            cv2.setNumThreads(1)  # each of them would start a thread for every core
        loader: Iterable[Batch] = DataLoader(
            Batches(examples, _divisible(phase, team.size), slice(team.rank, None, team.size)),
            batch_size=None,
            sampler=(get_batch_index(step, recipe) for step in count(position.steps)),
            num_workers=workers,
            pin_memory=team.device.type == "cuda",
        )
        for batch in loader:
            yield batch
            if progress() >= until:
                break


def _divisible(recipe: Recipe, processes: int) -> Recipe:
    return replace(recipe, batch=math.ceil(recipe.batch / processes) * processes)


def keep_freed_memory() -> None:
    """glibc hands each large tensor back to the kernel, and faulting it in again costs a third of a step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(mmap_max, 0)
        mallopt(trim_threshold, -1)
