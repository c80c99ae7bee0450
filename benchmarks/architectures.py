"""Whether each architecture can learn: eight photos at 256 pixels, until AP50 on the same photos passes 0.8.

    python -m benchmarks.architectures SET [--out DIR] [--only NAME...]

SET is a labelled folder. Training is on one thread, and AP50 is that of the exported model on OpenVINO.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from engines.backends.protocol import Backend, Candidates, Frames
from engines.detector import Detector
from engines.model_folder import open_model
from engines.networks.network import Network
from engines.selection import open_backend
from engines.spec import ModelSpec, Trainable
from training.batches import Batches
from training.datasets.examples import load_examples, whole_set
from training.evaluation import evaluate
from training.example import Example
from training.exporting import export_model
from training.opening import open_run
from training.recipe import Augmentation, Optimiser, Recipe, SetRecipe, Thresholds
from training.stepper import Stepper
from training.team import Team
from training.trainer import keep_freed_memory

PICTURES, SIZE, GOAL, LIMIT_S = 8, 256, 0.8, 20 * 60
STEPS_BETWEEN_CHECKS = 10
UNCHANGED = Augmentation(
    mosaic=0, flip=0, aspect=1, tilt_degrees=0, hue=0, saturation=1, exposure=1, grey=0, degrade=0, blank=0
)
# The learning rate, and the backbone's share of it.
RATES: dict[Trainable, tuple[float, float]] = {
    "yolov4-edge": (0.003, 0.3),
    "yolov4-tiny": (0.001, 1),
    "yolov3": (0.0005, 1),
    "yolov4": (0.0005, 1),
    "faster-rcnn": (0.0004, 1),
    "faster-rcnn-bifpn": (0.0004, 1),
    "swin": (0.0004, 0.25),
}


class Result(NamedTuple):
    steps: int
    processor_s: float
    wall_s: float
    ap50: float


class InTraining:
    """A backend for a network that is still learning, to spare an export at every check."""

    name, precision, on_card, max_batch = "torch", "fp32", False, 1

    def __init__(self, network: Network) -> None:
        self._network = network.eval()

    @torch.no_grad()
    def infer(self, frames: Frames) -> Candidates:
        candidates: Candidates = self._network(torch.from_numpy(frames)).numpy()
        return candidates

    def close(self) -> None:
        """There is nothing to release."""


def mean_ap50(spec: ModelSpec, backend: Backend, examples: Sequence[Example]) -> float:
    return float(np.mean([tally.figures(0.5).ap50 for tally in evaluate(Detector(spec, backend), examples).values()]))


def learn(recipe: Recipe, examples: Sequence[Example], folder: Path) -> Result:
    """Train at a steady rate until the goal or the recipe's minutes, and leave the model in `folder`."""
    started, processor_started = time.monotonic(), time.process_time()
    team = Team(torch.device("cpu"))
    checkpoint = open_run(recipe, examples, folder, team)
    stepper = Stepper(checkpoint, recipe, team, folder)
    batches = Batches(examples, recipe)
    position = checkpoint.position
    spec, ap50 = checkpoint.network.spec, 0.0
    while ap50 <= GOAL and time.process_time() - processor_started < 60 * (recipe.minutes or 0):
        for _ in range(STEPS_BETWEEN_CHECKS):
            losses = stepper.step(batches[position.steps], 0)
        ap50 = mean_ap50(spec, InTraining(checkpoint.average), examples)
        print(
            f"{spec.architecture}, step {position.steps}: loss {sum(losses.values()):.2f}, AP50 {ap50:.2f}",
            file=sys.stderr,
        )
    export_model(checkpoint.average, folder, {}, Thresholds())
    with closing(open_backend(open_model(folder), "openvino")) as backend:
        ap50 = mean_ap50(spec, backend, examples)
    return Result(position.steps, time.process_time() - processor_started, time.monotonic() - started, ap50)


def chosen_examples(data: SetRecipe) -> list[Example]:
    """Evenly spaced among the pictures that show every class, and no box smaller than a cell of `yolov4-tiny`."""
    suitable = [
        each
        for each in load_examples(data, data.complete)
        if len(set(each.class_id)) == len(data.complete) and (each.xyxy[:, 2:] - each.xyxy[:, :2]).min() >= 16 / SIZE
    ]
    if len(suitable) < PICTURES:
        sys.exit(f"{data.path} has fewer than {PICTURES} pictures with every class and no tiny box.")
    return suitable[:: len(suitable) // PICTURES][:PICTURES]


def recipe_for(architecture: Trainable, data: SetRecipe, size: int = SIZE) -> Recipe:
    rate, backbone_factor = RATES[architecture]
    return Recipe(
        data.complete,
        (data,),
        architecture=architecture,
        input_size=size,
        crop_size=size,
        batch=4,
        minutes=LIMIT_S / 60,
        optimiser=Optimiser(rate, backbone_factor, warmup_steps=10),
        augmentation=UNCHANGED,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("set", type=Path)
    parser.add_argument("--out", type=Path, help="keep the models here")
    parser.add_argument("--only", nargs="+", choices=list(RATES), default=list(RATES))
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    keep_freed_memory()
    data = replace(whole_set(arguments.set, {}), scale=(1, 1))
    examples = chosen_examples(data)
    print("\n".join(str(each.picture) for each in examples), file=sys.stderr)
    print("| Architecture | Steps | Processor time | Wall time | AP50 |\n|---|--:|--:|--:|--:|")
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        for architecture in arguments.only:
            done = learn(recipe_for(architecture, data), examples, Path(arguments.out or scratch, architecture))
            missed |= done.ap50 <= GOAL or done.processor_s > LIMIT_S
            times = f"{done.processor_s:.0f} s | {done.wall_s:.0f} s"
            print(f"| `{architecture}` | {done.steps} | {times} | {done.ap50:.3f} |", flush=True)
    sys.exit(missed)


if __name__ == "__main__":
    main()
