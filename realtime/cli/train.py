"""`train` and `pack`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from engines.model_folder import open_model
from engines.stopping import stop_request
from realtime.cli import options, scoring

log = logging.getLogger(__name__)
app = typer.Typer()
app.add_typer(scoring.app)

RecipeFile = Annotated[Path, typer.Argument(metavar="RECIPE.yaml", help="A training recipe; see configs/.")]


@app.command()
def train(
    recipe_file: RecipeFile,
    out: Annotated[Path | None, typer.Option(help="The run's folder.", show_default="runs/RECIPE")] = None,
    minutes: Annotated[float | None, typer.Option(callback=options.positive, help="Pause after this long.")] = None,
) -> None:
    """Train a model, or go on with a run that was stopped. The model lands in the run's `model` folder."""
    from training.recipe_file import read_recipe

    recipe = read_recipe(recipe_file)

    from training import trainer
    from training.datasets.examples import load_sets
    from training.exporting import average_in, can_average, export_model
    from training.reports.run import report_run
    from training.scoring import print_figures
    from training.team import join_team

    run = out or Path("runs") / recipe_file.stem
    examples = [example for each in load_sets(recipe.sets, recipe.classes).values() for example in each]
    val = load_sets(recipe.val, recipe.classes)
    with join_team() as team, stop_request(minutes and minutes * 60) as should_stop:
        start = open_model(str(recipe.start_from)) if recipe.average_with_start and team.leads else None
        checkpoint, finished = trainer.train(recipe, examples, run, team, should_stop)
    if start and can_average(checkpoint.average, start):
        average_in(checkpoint.average, start)
    elif start:
        log.warning("The model is not averaged with %s, whose classes or input size differ.", recipe.start_from)
    if team.leads:
        print_figures(export_model(checkpoint.average, run / "model", val if finished else {}, recipe.thresholds))
        report = report_run(run, val, examples, finished)
        state = "Finished" if finished else "Paused (the same command goes on)"
        steps = checkpoint.position.steps
        log.info("%s at step %d. The model is in %s, and the report in %s.", state, steps, run / "model", report)


@app.command()
def pack(
    recipe_file: RecipeFile,
    out: Annotated[Path, typer.Option(help="The folder to make.")],
    megabytes: Annotated[float, typer.Option(callback=options.positive, help="The most that it may hold.")] = 48,
) -> None:
    """Squeeze a recipe and its pictures into a small folder, to train on a machine that has little but PyTorch."""
    from training.datasets.examples import load_sets
    from training.packing import write_pack
    from training.recipe_file import read_recipe

    recipe = read_recipe(recipe_file)
    examples = [example for each in load_sets(recipe.sets, recipe.classes).values() for example in each]
    size = write_pack(out, recipe, examples, round(megabytes * 1e6))
    log.info("Packed into %.1f MB. Train with: python -m training.leg %s RUN", size / 1e6, out)
