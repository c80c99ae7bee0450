"""`evaluate` and `compare`."""

import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from engines.errors import SettingsError
from engines.model_folder import AUTO_MODEL, open_model
from realtime.cli import options, sets

log = logging.getLogger(__name__)
app = typer.Typer()

Data = Annotated[Path, typer.Argument(help="A labelled set (VOC, YOLO or COCO), or a recipe, whose val sets are used.")]


@app.command()
def evaluate(
    data: Data,
    class_map: sets.ClassMap = None,
    pictures: sets.Pictures = None,
    as_json: sets.AsJson = False,
    report: Annotated[Path | None, typer.Option(help="Draw curves and the worst misses in this new folder.")] = None,
    min_confidence: options.MinConfidence = None,
    model: options.Model = AUTO_MODEL,
    engine: options.Engine = options.EngineName.AUTO,
    precision: options.Precision = options.PrecisionName.AUTO,
) -> None:
    """AP50, AP75, AP50:95, precision and recall for each class."""
    from engines.default_model import choose_model
    from training.datasets.examples import load_sets
    from training.scoring import figures_at, print_figures, score_sets, thresholds_of

    if class_map and sets.is_recipe(data):
        raise SettingsError("--class is for a labelled set; in a recipe, use `class_map`.")
    if report:
        sets.require_new(report)
    classes = choose_model(model, engine.value, precision.value).model.spec.classes
    val = load_sets(sets.recipe_for(data, class_map, pictures, needs_val=True).val, classes)
    with options.open_detector(model, engine, precision, min_confidence) as detector:
        if report:
            from training.reports.folder import write_report

            figures = write_report(detector, val, report)
        else:
            figures = figures_at(score_sets(detector, val), thresholds_of(detector))
    if not any(figures.values()):
        raise SettingsError(f"{data} labels none of the model's classes completely; check its class map.")
    if as_json:
        print(json.dumps(figures, default=asdict, indent=2))
    else:
        print_figures(figures)


@app.command()
def compare(
    data: Data,
    models: Annotated[list[str], typer.Option("--model", help="A bundled name or a path. Give one for each model.")],
    out: Annotated[Path | None, typer.Option(metavar="NAME", help="Also write NAME.md and NAME.csv.")] = None,
    class_map: sets.ClassMap = None,
    pictures: sets.Pictures = None,
    min_confidence: options.MinConfidence = None,
    engine: options.Engine = options.EngineName.AUTO,
    precision: options.Precision = options.PrecisionName.AUTO,
) -> None:
    """Accuracy, size and speed of several models, on the classes that they share. --class renames theirs too."""
    from training.datasets.examples import load_sets
    from training.reports.comparison import as_csv, as_markdown, in_classes, measure, shared_classes

    stem = out and (out.with_suffix("") if out.suffix.lower() in (".md", ".csv") else out)
    files = {Path(f"{stem}.md"): as_markdown, Path(f"{stem}.csv"): as_csv} if out else {}
    if taken := next(filter(Path.exists, files), None):
        raise SettingsError(f"{taken} exists already; remove it, or give another --out.")
    renamed, folders = options.class_pairs(class_map), {name: open_model(name) for name in models}
    known = {name: [renamed.get(each) or each for each in model.spec.classes] for name, model in folders.items()}
    recipe = sets.recipe_for(data, class_map, pictures, needs_val=True)
    classes, val = recipe.classes, load_sets(recipe.val, recipe.classes)
    examples = [example for each in val.values() for example in each]
    scored = shared_classes(examples, classes, known)
    log.info("Scoring %s on %d pictures.", ", ".join(scored), len(examples))

    rows = []
    for name, model in folders.items():
        own = {path: [in_classes(each, classes, known[name], scored) for each in val[path]] for path in val}
        with options.open_detector(name, engine, precision, min_confidence) as detector:
            rows.append(measure(name, model, detector, own))
    print(as_markdown(rows), end="")
    for file, render in files.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(render(rows), encoding="utf-8", newline="")
