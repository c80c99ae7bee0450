"""What fine-tuning on 100 pictures of one site gains there, and loses elsewhere.  python -m benchmarks.adapting

The site is LOCO's val warehouse: its first half, by time, is trained on, and its second half scored. So the model is
thrown away. Run `palletwatch simulate frames simulated` first.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from benchmarks.detect import RECIPE
from engines.model_folder import EDGE_MODEL, open_model
from engines.networks.storage import save_network
from training.datasets.examples import load_examples, load_sets
from training.exporting import average_in
from training.recipe_file import read_recipe
from training.scoring import ap50_by_class
from training.team import Team
from training.trainer import train

PICTURES, SIMULATED = 100, 64


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--recipe", type=Path, default=RECIPE.with_name("train-own-site.yaml"))
    parser.add_argument("--minutes", type=float, help="train for this long, whatever the recipe's budget")
    parser.add_argument("--epochs", type=float, help="or for this many epochs")
    arguments = parser.parse_args()
    bundled, recipe = read_recipe(RECIPE), read_recipe(arguments.recipe)
    if arguments.minutes or arguments.epochs:
        recipe = replace(recipe, minutes=arguments.minutes, epochs=arguments.epochs)
    # LOCO's pictures are named by their Unix times.
    site = sorted(load_examples(bundled.val[0], recipe.classes), key=lambda each: str(each.picture))
    half = len(site) // 2
    simulated = load_examples(replace(recipe.sets[1], path=bundled.sets[-1].path), recipe.classes)[:SIMULATED]
    examples = [site[index] for index in np.linspace(0, half - 1, PICTURES).astype(int)] + simulated
    elsewhere = [each for each in bundled.val[1:] if each.pictures != bundled.val[0].path]
    scored = {"the second half": site[half:], **load_sets(elsewhere, recipe.classes)}
    with tempfile.TemporaryDirectory() as scratch:
        checkpoint, _ = train(recipe, examples, Path(scratch), Team(torch.device("cpu")))
        after = ap50_by_class(save_network(checkpoint.average, Path(scratch, "model")), "auto", "fp32", scored)
        average_in(checkpoint.average, start := open_model(EDGE_MODEL))
        mean = ap50_by_class(save_network(checkpoint.average, Path(scratch, "mean")), "auto", "fp32", scored)
    print(f"{checkpoint.position.steps} steps in {checkpoint.position.seconds / 60:.1f} minutes")
    for name, before in ap50_by_class(start, "auto", "fp32", scored).items():
        print(f"{name}: AP50 {before:.3f} before, {after[name]:.3f} after, {mean[name]:.3f} averaged")


if __name__ == "__main__":
    main()
