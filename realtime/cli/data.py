"""Commands that gather, label and study pictures."""

import json
import logging
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from engines.errors import SettingsError
from engines.model_folder import AUTO_MODEL, LARGE_MODEL
from realtime.cli import dataset, frames, options, sets

log = logging.getLogger(__name__)
app = typer.Typer()
app.command()(frames.frames)
app.add_typer(dataset.app, name="dataset")


@app.command()
def label(
    pictures: Annotated[Path, typer.Argument(help="A folder of pictures, labelled in part or not at all.")],
    out: Annotated[Path, typer.Option(help="The folder for the labels. Pictures that have theirs are skipped.")],
    classes: Annotated[
        list[str] | None,
        typer.Option("--class", metavar="THEIRS=OURS", help="Label only this class, renamed if need be."),
    ] = None,
    sure: Annotated[
        float | None, typer.Option(callback=options.share, help="From this confidence up, a box is a label.")
    ] = None,
    unsure: Annotated[
        float | None, typer.Option(callback=options.share, help="From here to --sure, a region to ignore; 1 for none.")
    ] = None,
    hub_model: Annotated[
        str | None, typer.Option(help="Use this Hugging Face detector, such as facebook/detr-resnet-50.")
    ] = None,
    model: options.Model = LARGE_MODEL,
    engine: options.Engine = options.EngineName.AUTO,
    precision: options.Precision = options.PrecisionName.AUTO,
) -> None:
    """Pre-label pictures with a model, as Pascal VOC for LabelImg and COCO for CVAT and training."""
    from training.labelling.labeller import label_folder
    from training.labelling.teacher import DetectorTeacher, Teacher

    wanted = {theirs: ours for theirs, ours in options.class_pairs(classes).items() if ours}
    with ExitStack() as stack:
        teacher: Teacher
        if hub_model:
            from training.labelling.hugging_face import HuggingFaceTeacher

            teacher = HuggingFaceTeacher(hub_model)
        else:
            # Accuracy matters more than speed here, on any engine.
            model = LARGE_MODEL if model == AUTO_MODEL else model
            detector = stack.enter_context(options.open_detector(model, engine, precision))
            teacher = DetectorTeacher(Path(model).resolve().name, detector)
        labelled = label_folder(pictures, out, teacher, wanted, sure, unsure)
    boxes = [box for image in labelled.values() for box in image.boxes]
    ignored = sum(box.ignored for box in boxes)
    log.info(
        "%s has %d boxes and %d regions to ignore for %d pictures.", out, len(boxes) - ignored, ignored, len(labelled)
    )


@app.command()
def anchors(
    path: sets.SetPath,
    count: Annotated[int, typer.Option(min=1, max=64, help="How many anchors.")] = 9,
    size: Annotated[int, typer.Option(min=32, max=4096, help="The network's input size in pixels.")] = 608,
    stretch: Annotated[bool, typer.Option("--stretch", help="Pictures are stretched, as by Darknet.")] = False,
    plot: Annotated[Path | None, typer.Option(help="The plot's file.", show_default="a new anchors*.png")] = None,
    as_json: sets.AsJson = False,
    class_map: sets.ClassMap = None,
    pictures: sets.Pictures = None,
) -> None:
    """Fit anchors to a set's boxes by k-means, with their mean IoU, their recall and a plot."""
    if plot and (plot.exists() or plot.suffix.lower() not in (".png", ".jpg", ".svg", ".pdf")):
        raise SettingsError(f"Cannot write the plot to {plot}; give the name of a new .png, .jpg, .svg or .pdf file.")
    labelled = sets.usable_set(path, class_map, pictures)

    from training.reports.anchor_fit import RECALL_IOU, box_sizes, fit, plot_anchors

    sizes, plot = box_sizes(labelled, size, stretch), plot or sets.free_name("anchors", ".png")
    found = fit(sizes, count)
    plot_anchors(sizes, found, plot)
    if as_json:
        print(json.dumps(asdict(found)))
    else:
        print("anchors =", ", ".join(f"{width:g},{height:g}" for width, height in found.anchors))
        print(
            f"Mean IoU {found.mean_iou:.3f} over {found.boxes:,} boxes. Recall at IoU {RECALL_IOU}: {found.recall:.3f}."
        )
    log.info("The plot is in %s.", plot)
