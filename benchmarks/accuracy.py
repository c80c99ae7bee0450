"""The model card's figures: the val splits, workers in a warehouse, and empty scenes; and each engine in FP32.

python -m benchmarks.accuracy [--model NAME] [--engines openvino onnxruntime torch]
"""

import argparse
import json
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import supervision as sv

from engines.detector import Detector
from engines.images import ArrayImage, read_image
from engines.model_folder import EDGE_MODEL, open_model
from engines.selection import open_backend
from training.colour import blank
from training.datasets.examples import load_sets
from training.evaluation import MIN_CONFIDENCE
from training.metrics import Tally
from training.recipe_file import read_recipe
from training.scoring import Report, figures_at, print_figures, score_sets

RECIPE = Path(__file__).parent.parent / "configs" / "train-warehouse-edge.yaml"
SURE, MIN_HEIGHT_PX = 0.9, 24


def warehouse_workers(detector: Detector, loco_val: Path) -> Tally:
    """Truth is DETR's sure, tall enough people. A box that matches only one of its other rows is not counted."""
    tally, eager = Tally(), Detector(detector.spec, detector.backend, MIN_CONFIDENCE)
    people = json.loads((loco_val.parent / "val-people.json").read_bytes())
    for photo in sorted(loco_val.glob("*.jpg")):
        (found,) = eager.detect([ArrayImage(read_image(photo))])
        own = found.class_id == detector.spec.classes.index("worker")
        xyxy, confidence = found.xyxy[own], np.asarray(found.confidence)[own]
        rows = np.array(people.get(photo.name, []), np.float32).reshape(-1, 5)
        true = (rows[:, 4] >= SURE) & (rows[:, 3] - rows[:, 1] >= MIN_HEIGHT_PX)
        matches = sv.box_iou_batch(xyxy, rows[:, :4]).reshape(len(xyxy), len(rows)) >= 0.5
        counted = matches[:, true].any(axis=1) | ~matches[:, ~true].any(axis=1)
        tally.add(xyxy[counted], confidence[counted], rows[true, :4], np.empty((0, 4), np.float32))
    return tally


def largest_gap(reports: Sequence[Report]) -> float:
    ap50 = [[each.ap50 for by_class in report.values() for each in by_class.values()] for report in reports]
    return float(np.ptp(ap50, axis=0).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default=EDGE_MODEL)
    parser.add_argument("--engines", nargs="*", default=["openvino", "onnxruntime", "torch"])
    arguments = parser.parse_args()
    model, recipe = open_model(arguments.model), read_recipe(RECIPE)
    sets, reports = load_sets(recipe.val, model.spec.classes), list[Report]()
    for engine, precision in [("auto", "auto"), *((each, "fp32") for each in arguments.engines)]:
        with closing(open_backend(model, engine, precision)) as backend:
            detector = Detector(model.spec, backend)
            reports.append(figures_at(score_sets(detector, sets), model.spec.thresholds))
            if len(reports) <= 2:
                print(f"{backend.name} in {backend.precision}")
                people = {"val-people.json": {"worker": warehouse_workers(detector, recipe.val[0].path)}}
                print_figures({**reports[-1], **figures_at(people, model.spec.thresholds)})
                rng = np.random.default_rng(1)
                found = [detector.detect([ArrayImage(blank(1280, 720, rng))])[0] for _ in range(100)]
                print(f"Boxes in 100 flat, blotched or noisy frames: {sum(map(len, found))}")
    if arguments.engines:
        print(f"Largest AP50 gap between {', '.join(arguments.engines)}: {largest_gap(reports[1:]):.5f}")


if __name__ == "__main__":
    main()
