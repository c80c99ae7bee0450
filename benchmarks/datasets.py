"""How `dataset check` scales, and how far `evaluate` is from pycocotools.

python -m benchmarks.datasets check [--sizes 12500 50000]
python -m benchmarks.datasets ap
"""

import argparse
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing, redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import supervision as sv
from numpy.typing import NDArray
from PIL import Image

from benchmarks.accuracy import RECIPE
from engines.detector import Detector
from engines.model_folder import EDGE_MODEL, open_model
from engines.selection import open_backend
from engines.suppression import MAX_BOXES
from training.datasets.coco import ANNOTATIONS_NAME, write_coco
from training.datasets.examples import load_examples, whole_set
from training.datasets.labels import Box, LabelledImage
from training.datasets.voc import write_voc
from training.datasets.yolo import write_yolo
from training.evaluation import evaluate
from training.example import Example
from training.recipe_file import read_recipe

CLASSES, BOXES_A_PICTURE, SIZE = ("pallet", "goods", "worker", "forklift"), 8, (640, 360)


def write_large_set(folder: Path, form: str, pictures: int) -> None:
    rng, jpeg, images = np.random.default_rng(0), io.BytesIO(), {}
    Image.new("RGB", SIZE).save(jpeg, "JPEG")
    (folder / "classes.txt").write_text("\n".join(CLASSES))
    for index in range(pictures):
        corners = rng.integers(0, 300, (BOXES_A_PICTURE, 2)).tolist()
        boxes = [Box(CLASSES[n % len(CLASSES)], (x, y, x + 40, y + 30 + n)) for n, (x, y) in enumerate(corners)]
        picture = folder / f"video{index // 500}_{index:06}.jpg"
        picture.write_bytes(jpeg.getvalue())
        image = images[picture.name] = LabelledImage(*SIZE, boxes)
        if form == "voc":
            write_voc(picture.with_suffix(".xml"), picture.name, image, "")
        elif form == "yolo":
            write_yolo(picture.with_suffix(".txt"), CLASSES, image)
    if form == "coco":
        write_coco(folder / ANNOTATIONS_NAME, CLASSES, images, "")


def time_check(form: str, pictures: int) -> str:
    """The whole command, start-up included."""
    with tempfile.TemporaryDirectory() as folder:
        write_large_set(Path(folder), form, pictures)
        command = [sys.executable, str(RECIPE.parents[1] / "run.py"), "dataset", "check", folder, "--json", "--strict"]
        before, started = os.times(), time.perf_counter()
        facts = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
        wall_s, after = time.perf_counter() - started, os.times()
    if (facts["images"], sum(facts["boxes"].values())) != (pictures, pictures * BOXES_A_PICTURE):
        raise AssertionError(f"it counted {facts['images']} pictures and {facts['boxes']}")
    processor_s = after.children_user + after.children_system - before.children_user - before.children_system
    return f"{form}, {pictures:,} pictures: {wall_s:.1f} s, {processor_s:.1f} s of processor time"


def pycocotools_ap(document: dict[str, Any], results: list[dict[str, Any]]) -> dict[int, list[float]]:
    """AP50:95, AP50 and AP75 by category id, allowing as many boxes a picture as the detector does."""
    from pycocotools.coco import COCO  # type: ignore[import-untyped]
    from pycocotools.cocoeval import COCOeval  # type: ignore[import-untyped]

    with redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = {"info": {}, **document}
        truth.createIndex()
        scorer = COCOeval(truth, truth.loadRes(results), "bbox")
        scorer.params.maxDets, scorer.params.areaRng = [MAX_BOXES], scorer.params.areaRng[:1]
        scorer.evaluate()
        scorer.accumulate()
    by_category = np.moveaxis(scorer.eval["precision"][..., 0, 0], 2, 0)
    return {
        int(category): [each.mean(), each[0].mean(), each[5].mean()]
        for category, each in zip(scorer.params.catIds, by_category, strict=True)
    }


def ap_gap(detector: Detector, folder: Path, class_map: dict[str, str | None]) -> float:
    """The largest difference in any class's AP, when pycocotools reads the set's file itself."""
    document = json.loads((folder / ANNOTATIONS_NAME).read_bytes())
    classes = detector.spec.classes
    names = {each["id"]: class_map.get(each["name"], each["name"]) for each in document["categories"]}
    document["categories"] = [{"id": index} for index in range(len(classes))]
    document["annotations"] = [
        {"iscrowd": 0, "area": 1, **each, "id": number, "category_id": classes.index(name)}
        for number, each in enumerate(document["annotations"], 1)
        if (name := names[each["category_id"]])
    ]
    image_ids: dict[object, int] = {folder / each["file_name"]: each["id"] for each in document["images"]}
    results = []

    def keep(example: Example, _: NDArray[np.float32], found: sv.Detections) -> None:
        rows = np.column_stack([sv.xyxy_to_xywh(found.xyxy), np.asarray(found.confidence), np.asarray(found.class_id)])
        for *bbox, score, index in rows.tolist():
            results.append(
                {"image_id": image_ids[example.picture], "category_id": int(index), "bbox": bbox, "score": score}
            )

    tallies = evaluate(detector, load_examples(whole_set(folder, class_map), classes), keep)
    theirs = pycocotools_ap(document, results)
    ours = {classes.index(name): tally.figures(0.5) for name, tally in tallies.items()}
    return float(np.abs([np.subtract((f.ap50_95, f.ap50, f.ap75), theirs[index]) for index, f in ours.items()]).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["check", "ap"])
    parser.add_argument("--sizes", type=int, nargs="+", default=[12_500, 50_000])
    arguments = parser.parse_args()
    if arguments.what == "check":
        for form in ("voc", "yolo", "coco"):
            for pictures in arguments.sizes:
                print(time_check(form, pictures), flush=True)
        return
    model = open_model(EDGE_MODEL)
    with closing(open_backend(model)) as backend:
        for each in read_recipe(RECIPE).val[:-1]:  # the last is no set of its own, but labels for some of the first
            gap = ap_gap(Detector(model.spec, backend), each.path, each.class_map)
            print(f"{each.path.parent.name}: largest gap in AP50, AP75 or AP50:95 {gap:.6f}", flush=True)


if __name__ == "__main__":
    main()
