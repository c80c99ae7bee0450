import numpy as np
import pytest

from benchmarks.datasets import ap_gap, pycocotools_ap
from training.metrics import Tally
from training.recipe import Thresholds
from training.scoring import choose_thresholds

NONE = np.empty((0, 4), np.float32)


@pytest.mark.parametrize("seed", range(5))
def test_average_precision_is_cocos(seed):
    rng, tally, annotations, results = np.random.default_rng(seed), Tally(), [], []

    def entry(image_id, xyxy, **more):
        x1, y1, x2, y2 = xyxy.tolist()
        return {"image_id": image_id, "category_id": 1, "bbox": [x1, y1, x2 - x1, y2 - y1], "area": 1000, **more}

    for image_id in range(1, 21):
        corners = rng.uniform(0, 200, (rng.integers(0, 15), 2))
        truth = np.float32(np.hstack([corners, corners + rng.uniform(30, 80, corners.shape)]))
        crowd = rng.random(len(truth)) < 0.15
        found = rng.permutation(np.repeat(truth, rng.integers(0, 4, len(truth)), axis=0))
        found = np.float32(found + rng.uniform(-12, 12, found.shape) * rng.random((len(found), 1)))
        confidence = np.sort(rng.random(len(found), np.float32))[::-1]
        tally.add(found, confidence, truth[~crowd], truth[crowd])
        annotations += [entry(image_id, box, iscrowd=int(flag)) for box, flag in zip(truth, crowd, strict=True)]
        results += [entry(image_id, box, score=float(score)) for box, score in zip(found, confidence, strict=True)]

    images = [{"id": index} for index in range(1, 21)]
    numbered = [{**each, "id": index} for index, each in enumerate(annotations, 1)]
    reference = pycocotools_ap({"images": images, "categories": [{"id": 1}], "annotations": numbered}, results)
    figures = tally.figures(0.5)
    assert [figures.ap50_95, figures.ap50, figures.ap75] == pytest.approx(reference[1], abs=1e-6)


def test_evaluating_a_set_agrees_with_pycocotools_reading_the_same_file(detector, simulated):
    assert ap_gap(detector, simulated, {}) < 0.001


def tally_of(hits, objects):
    """Boxes with confidences of 0.9, 0.8 and so on, which hit or miss as told."""
    tally, truth = Tally(), np.float32([[20 * n, 0, 20 * n + 10, 10] for n in range(objects)])
    places = iter(truth)
    found = np.float32([next(places) if hit else [0, 50, 9, 59] for hit in hits])
    tally.add(found, np.float32([(9 - n) / 10 for n in range(len(hits))]), truth, NONE)
    return tally


def test_precision_and_recall_count_boxes_at_or_above_the_threshold():
    figures = tally_of([1, 0, 1, 1], objects=5).figures(0.7)
    assert (figures.precision, figures.recall) == pytest.approx((2 / 3, 2 / 5))


@pytest.mark.parametrize(
    ("settings", "boxes_kept"),
    [
        (Thresholds(), 3),
        (Thresholds(favour_recall=("a",)), 7),
        (Thresholds(min_precision=0.7, favour_recall=("a",)), 3),
    ],
)
def test_thresholds_trade_precision_for_recall_as_the_recipe_says(settings, boxes_kept):
    threshold = choose_thresholds({"set": {"a": tally_of([1, 1, 1, 0, 0, 0, 1], objects=4)}}, settings, 1)["a"]
    assert sum((9 - n) / 10 >= threshold for n in range(7)) == boxes_kept


@pytest.mark.parametrize(("min_precision", "boxes_kept"), [(0, 7), (0.9, 4)])
def test_a_class_that_cannot_be_precise_enough_takes_the_highest_threshold_that_nearly_ties(min_precision, boxes_kept):
    tallies = {"set": {"a": tally_of([0, 1, 1, 1, 0, 0, 1], objects=6)}}
    threshold = choose_thresholds(tallies, Thresholds(min_precision=min_precision), 1)["a"]
    assert sum((9 - n) / 10 >= threshold for n in range(7)) == boxes_kept


def test_a_class_with_only_a_few_val_objects_keeps_its_threshold():
    tallies = {"set": {"rare": tally_of([1, 0], objects=2), "common": tally_of([1, 0], objects=30)}}
    assert list(choose_thresholds(tallies, Thresholds())) == ["common"]
