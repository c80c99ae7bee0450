import json
import logging
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import supervision as sv

from engines.agreement import PROBE, agree, probe_frames
from engines.detector import Detector
from engines.errors import EngineError, ModelError
from engines.images import ArrayImage, read_image, resize
from engines.letterbox import Placement, place
from engines.model_folder import open_model
from engines.selection import open_backend
from engines.suppression import MAX_BOXES, select_boxes
from training.datasets.examples import load_examples
from training.evaluation import evaluate
from training.recipe import SetRecipe
from training.simulator.render import Renderer
from training.simulator.scene import Scene

UNSCALED = Placement((608, 608), (608, 608), (608, 608))


@pytest.fixture
def fp32_model(model):
    return replace(model, sha256={name: digest for name, digest in model.sha256.items() if "int8" not in name})


@pytest.mark.parametrize(
    ("size", "canvas"),
    [
        ((1920, 1080), (608, 352)),
        ((640, 480), (608, 480)),
        ((1080, 1920), (352, 608)),
        ((9, 9), (608, 608)),
        ((5000, 1), (608, 352)),
    ],
)
def test_a_frame_goes_into_the_smallest_canvas_that_fits(model, size, canvas):
    assert place(size, model.spec).canvas == canvas


@pytest.mark.parametrize("fit", ["letterbox", "stretch", "centre"])
def test_a_painted_rectangle_maps_back_to_where_it_was(model, fit):
    rng = np.random.default_rng(0)
    for width, height in rng.integers(200, 2500, (25, 2)).tolist():
        box = np.array([width // 5, height // 3, width // 2, height * 3 // 4])
        pixels = np.zeros((height, width, 3), np.uint8)
        pixels[box[1] : box[3], box[0] : box[2]] = 255
        placement = place((width, height), replace(model.spec, resize=fit))
        canvas = np.empty((*placement.canvas[::-1], 3), np.uint8)
        placement.paint(ArrayImage(pixels), canvas)
        rows, columns = np.nonzero(canvas[..., 0] > 127)
        seen = np.array([[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]], np.float32)
        np.testing.assert_allclose(placement.to_source(seen)[0], box, atol=max(width, height) / 608)


def test_suppression_is_per_class_and_clips_to_the_frame():
    candidates = [
        [10, 10, 50, 50, 0.9, 0],
        [12, 10, 52, 50, 0.8, 0],  # the same object again
        [10, 10, 50, 50, 0.7, 1],  # a driver in a truck
        [590, -5, 700, 20, 0.6, 0],
        [100, 100, 150, 150, 0.55, 1],  # below its class's threshold
        [700, 700, 800, 800, 0.9, 0],
        [np.nan, 0, 5, 5, 0.9, 0],
    ]
    kept = select_boxes(np.float32(candidates), np.float32([0.5, 0.6]), 0.5, UNSCALED)
    np.testing.assert_allclose(kept, [candidates[0], candidates[2], [590, 0, 608, 20, 0.6, 0]])


@pytest.mark.parametrize(("foreign", "boxes"), [(False, 1), (True, 2)])
def test_only_a_foreign_models_boxes_are_compared_before_they_are_clipped(foreign, boxes):
    candidates = np.float32([[0, 0, 50, 50, 0.9, 0], [-100, 0, 50, 50, 0.8, 0]])
    assert len(select_boxes(candidates, np.float32([0.5]), 0.5, replace(UNSCALED, foreign=foreign))) == boxes


def test_the_most_confident_thousand_boxes_are_kept():
    rows = np.float32(
        [[x, y, x + 9, y + 9, (x * 60 + y / 10 + 1) / 40000, 0] for x in range(0, 500, 10) for y in range(0, 500, 10)]
    )
    kept = select_boxes(rows, np.float32([0]), 0.5, UNSCALED)
    np.testing.assert_array_equal(kept[:, 4], np.sort(rows[:, 4])[::-1][:MAX_BOXES])


def test_the_bundled_model_finds_the_forklift_and_workers_of_a_scene_it_never_saw(detector):
    rgb, sightings = Renderer(Scene(0), (1280, 720)).frame(9.0)
    (found,) = detector.detect([ArrayImage(rgb)])
    clear = [each for each in sightings if each.kind in ("worker", "forklift") and each.visible > 0.6]
    clear = [each for each in clear if each.xyxy[0] > 0 and each.xyxy[2] < 1280]
    assert {each.kind for each in clear} == {"worker", "forklift"}
    for each in clear:
        assert sv.box_iou_batch(np.array([each.xyxy]), found.xyxy[found.data["class_name"] == each.kind]).max() > 0.5


@pytest.mark.parametrize("level", [0, 2, 4, 8, 16, 40, 114, 255, (10, 7, 6), (0, 0, 255), None])
def test_an_empty_or_noisy_frame_has_no_boxes(detector, level):
    for shape in ((720, 1280, 3), (480, 640, 3), (640, 360, 3)):
        noise = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
        assert len(detector.detect([ArrayImage(noise if level is None else np.full_like(noise, level))])[0]) == 0


def test_images_of_mixed_shapes_come_back_in_order(detector):
    images = [
        ArrayImage(resize(read_image(PROBE), size)) for size in ((640, 360), (500, 500), (1280, 720), (360, 640)) * 2
    ]
    singly = [detector.detect([image])[0] for image in images]
    assert detector.detect(images) == singly
    assert [found for _, found in detector.detect_all(images, lambda image: image)] == singly


def test_results_before_a_reading_failure_are_not_lost(detector):
    def three_then_fail():
        yield from [ArrayImage(read_image(PROBE))] * 3
        raise OSError

    results = []
    with pytest.raises(OSError):
        results.extend(detector.detect_all(three_then_fail(), lambda image: image))
    assert len(results) == 3


def test_the_cpu_engines_agree_on_real_photos(model, shared):
    examples = load_examples(
        SetRecipe(shared / "data/forklifts/val", ("forklift", "worker"), {"person": "worker"}), model.spec.classes
    )
    ap50 = []
    for engine in ("openvino", "onnxruntime", "torch"):
        with closing(open_backend(model, engine, "fp32")) as backend:
            ap50.append(
                [tally.figures(0.5).ap50 for tally in evaluate(Detector(model.spec, backend), examples).values()]
            )
    assert np.min(ap50) > 0.3
    assert np.ptp(ap50, axis=0).max() < 0.005


@pytest.mark.parametrize("fault", ["nothing found", "not a number", "shifted", "wrong class", "invented"])
def test_agreement_notices(backend, fault):
    reference = backend.infer(probe_frames((608, 352))[:1])
    found = reference.copy()
    where, value = {
        "nothing found": (np.s_[..., 4], 0),
        "not a number": (np.s_[0, -1, 0], np.nan),
        "shifted": (np.s_[..., :4], reference[..., :4] + 23),
        "wrong class": (np.s_[..., 5], (reference[..., 5] + 2) % 4),
        "invented": (np.s_[0, -50:, 4], 0.99),
    }[fault]
    assert agree(found, reference, "fp32")
    found[where] = value
    assert not agree(found, reference, "fp16")


def test_auto_says_once_what_it_took_and_why(fp32_model, monkeypatch, caplog):
    monkeypatch.setattr("engines.card.has_card", lambda: False)
    with caplog.at_level(logging.INFO):
        open_backend(fp32_model).close()
    assert caplog.messages == [
        "Engine: openvino fp32. Passed over tensorrt and torch: no NVIDIA card or driver was found."
    ]


@pytest.mark.parametrize(
    ("engine", "precision", "cause"),
    [
        ("tensorrt", "auto", "no NVIDIA card"),
        ("openvino", "fp16", "fp16 is not"),
        ("auto", "int8", "no validated INT8"),
    ],
)
def test_what_was_named_is_never_swapped_for_something_else(fp32_model, monkeypatch, engine, precision, cause):
    monkeypatch.setattr("engines.card.has_card", lambda: False)
    with pytest.raises(EngineError, match=cause):
        open_backend(fp32_model, engine, precision)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 3}, "upgrade Palletwatch"),
        ({"classes": "pallet"}, "list of names"),
        ({"anchors": [[1, 2]]}, "9 anchors"),
        ({"thresholds": {"worker": 35}}, "from 0 to 1"),
        ({"thresholds": {"wroker": 0.5}}, "wroker"),
        ({"input_size": 600}, "multiple of 32"),
        ({"sha256": {"../model.onnx": ""}}, "same folder"),
        ({"colour": "red"}, "colour"),
    ],
)
def test_a_wrongly_edited_model_file_is_refused_with_the_cause(model_copy, change, cause):
    file = model_copy / "model.json"
    file.write_text(json.dumps({**json.loads(file.read_text()), **change}))
    with pytest.raises(ModelError, match=cause):
        open_model(model_copy)


def test_a_class_removed_from_the_model_file_is_an_error_not_a_wrong_name(model, backend):
    detector = Detector(replace(model.spec, classes=("pallet", "worker", "forklift"), thresholds={}), backend)
    with pytest.raises(ModelError, match="more classes"):
        detector.detect([ArrayImage(read_image(PROBE))])


def test_a_model_file_saved_by_notepad_opens(model, model_copy):
    file = model_copy / "model.json"
    file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert open_model(model_copy).spec == model.spec
