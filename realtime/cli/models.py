"""Commands that make model folders."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from engines.errors import SettingsError
from engines.model_folder import ModelFolder, UltralyticsFile, open_model
from realtime.cli import options, sets

if TYPE_CHECKING:
    from training.recipe import Recipe

log = logging.getLogger(__name__)
app = typer.Typer()

Out = Annotated[Path, typer.Option(help="The model folder to make.")]


@app.command()
def export(
    source: Annotated[str, typer.Argument(metavar="RUN", help="A run's folder; with --int8, also a model.")],
    out: Out,
    data: Annotated[
        Path | None,
        typer.Option(
            "--recipe",
            "--data",
            help="A recipe or a labelled set. A run's thresholds are chosen on its val pictures; "
            "INT8 is calibrated on its training pictures.",
        ),
    ] = None,
    val: Annotated[Path | None, typer.Option(help="A labelled set to use as the val pictures instead.")] = None,
    class_map: sets.ClassMap = None,
    average_with: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Average the run's weights with the model that it started from.")
    ] = None,
    int8: Annotated[bool, typer.Option("--int8", help="Add an INT8 graph, if no class loses over 0.01 AP50.")] = False,
    engine: Annotated[
        options.EngineName, typer.Option(help="The engine that the INT8 graph is for.", case_sensitive=False)
    ] = options.EngineName.AUTO,
    compact: Annotated[
        bool, typer.Option("--compact", help="Store a run's weights once, in FP16: a quarter of the size.")
    ] = False,
) -> None:
    """Make a model folder from a run's latest checkpoint, or add an INT8 graph to a copy of a model."""
    sets.require_new(out)
    if int8 and data is None:
        raise SettingsError("--int8 needs labelled pictures to calibrate and judge on; add --data SET or --recipe F.")
    if int8 and engine is options.EngineName.TORCH:
        raise SettingsError("PyTorch runs no INT8 graph; choose another --engine.")
    recipe = _recipe(data, val, class_map, int8)

    from training.checkpoint import CHECKPOINT_NAME
    from training.datasets.examples import load_sets

    is_run = not int8 or average_with or compact or Path(source, CHECKPOINT_NAME).exists()
    model = _export_run(Path(source), out, recipe, average_with, compact) if is_run else open_model(source)
    if isinstance(model, UltralyticsFile):
        raise SettingsError(f"{source} is an Ultralytics file, which is run as it is; give a run or a model folder.")
    if int8 and recipe:
        from training.int8 import add_int8

        calibration, judging = load_sets(recipe.sets, recipe.classes), load_sets(recipe.val, model.spec.classes)
        add_int8(model, out, engine.value, calibration, judging, recipe.thresholds if is_run else None)
    log.info("The model is in %s.", out)


def _recipe(data: Path | None, val: Path | None, class_map: list[str] | None, needs_val: bool) -> "Recipe | None":
    if (path := data or val) is None:
        return None
    recipe = sets.recipe_for(path, class_map, None, needs_val and not val)
    return replace(recipe, val=sets.recipe_for(val, class_map, None, needs_val=True).val) if val else recipe


def _export_run(run: Path, out: Path, recipe: "Recipe | None", average_with: str | None, compact: bool) -> ModelFolder:
    from training.checkpoint import load_checkpoint
    from training.datasets.examples import load_sets
    from training.exporting import average_in, export_model
    from training.recipe import Thresholds
    from training.scoring import print_figures

    network = load_checkpoint(run).average
    if average_with:
        average_in(network, open_model(average_with))
    val = load_sets(recipe.val if recipe else (), network.spec.classes)
    print_figures(export_model(network, out, val, recipe.thresholds if recipe else Thresholds(), compact))
    return open_model(out.absolute())


@app.command()
def import_darknet(
    cfg: Annotated[Path, typer.Argument(help="The network's .cfg file.")],
    weights: Annotated[Path, typer.Argument(help="Its .weights file.")],
    names: Annotated[Path, typer.Option(help="Its class names, one a line.")],
    out: Out,
) -> None:
    """Make a model folder from a Darknet YOLOv3, YOLOv4, their tiny forms, or a network of the same layers."""
    sets.require_new(out)

    from engines.darknet import importing
    from engines.networks.storage import save_network

    spec = save_network(importing.import_darknet(cfg, weights, names), out).spec
    log.info("The model is in %s: %d classes at %dx%d.", out, len(spec.classes), *spec.canvas)
