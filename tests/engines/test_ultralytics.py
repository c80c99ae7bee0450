"""Graphs with the inputs, outputs and metadata of Ultralytics' exports, whose scores are their input's mean colours."""

import sys
from contextlib import closing

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from engines.agreement import PROBE
from engines.detector import Detector
from engines.errors import EngineError, SettingsError
from engines.images import ArrayImage
from engines.letterbox import place
from engines.model_folder import open_model
from engines.selection import open_backend
from tests.support.command import json_lines, run

FACTS = {"task": "detect", "names": "{0: 'red', 1: 'green', 2: 'blue'}", "imgsz": "[64, 64]"}
# Each colour's share in each value. The second box nearly repeats the first.
COLUMNS = np.zeros((4, 7, 2), np.float32)
COLUMNS[3, :4] = [[32, 33], [32, 32], [32, 32], [16, 16]]
COLUMNS[:3, 4:] = np.eye(3)[..., None] * [1, 0.9]
ROWS = np.zeros((4, 2, 6), np.float32)
ROWS[3] = [[16, 24, 48, 40, 0, 2], [17, 24, 49, 40, 0, 2]]
ROWS[2, :, 4] = [1, 0.9]


def exported(path, table=COLUMNS, shape=(1, 3, 64, 64), **facts):
    nodes = [
        helper.make_node("ReduceMean", ["images"], ["colour"], axes=[2, 3], keepdims=0),
        helper.make_node("Einsum", ["colour", "shares"], ["scores"], equation="bc,cij->bij"),
        helper.make_node("Add", ["scores", "boxes"], ["output0"]),
    ]
    values = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, dimensions)]
        for name, dimensions in (("images", shape), ("output0", (shape[0], *table.shape[1:])))
    ]
    tables = [numpy_helper.from_array(table[:3], "shares"), numpy_helper.from_array(table[3], "boxes")]
    graph = helper.make_graph(nodes, "yolo", *values, tables)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, {key: value for key, value in {**FACTS, **facts}.items() if value})
    onnx.save(model, path)
    return path


@pytest.mark.parametrize("engine", ["openvino", "onnxruntime"])
@pytest.mark.parametrize(
    ("settings", "boxes"),
    [({}, 1), ({"shape": (2, 3, 64, 64)}, 1), ({"shape": ("batch", 3, "height", "width")}, 1), ({"table": ROWS}, 2)],
)
def test_boxes_come_back_in_the_frames_pixels(tmp_path, engine, settings, boxes):
    model = open_model(exported(tmp_path / "model.onnx", **settings))
    blue = ArrayImage(np.full((320, 640, 3), (0, 0, 255), np.uint8))
    with closing(open_backend(model, engine)) as backend:
        (found,) = Detector(model.spec, backend).detect([blue])
    assert found.data["class_name"].tolist() == ["blue"] * boxes
    np.testing.assert_allclose(found.xyxy[0], [160, 80, 480, 240])
    assert found.confidence[0] == pytest.approx((1 + 114 / 255) / 2, abs=1e-4)


def test_a_file_with_a_free_size_is_padded_as_little_as_ultralytics_pads(tmp_path):
    model = open_model(exported(tmp_path / "best.onnx", shape=(1, 3, "height", "width"), imgsz="[640, 640]"))
    placement = place((1500, 1000), model.spec)
    assert (placement.canvas, placement.corner) == ((640, 448), (0, 10))


def test_detect_needs_only_the_base_install(tmp_path):
    bare = "import sys; sys.modules.update(torch=None, onnx=None); from realtime.cli.main import main; main()"
    model, lines = exported(tmp_path / "best.ONNX"), tmp_path / "found.jsonl"
    done = run(sys.executable, "-c", bare, "detect", PROBE, "--model", model, "--jsonl", lines)
    assert done.returncode == 0, done.stderr
    assert len(json_lines(lines)[0]["detections"]) == 1


@pytest.mark.parametrize(
    ("facts", "cause"),
    [
        ({"task": "segment"}, "its task is segment"),
        ({"names": ""}, "lacks the class names"),
        ({"names": "{0: 'red'}"}, "doesn't fit its 1 class names"),
        ({"head": "RTDETRDecoder"}, "RT-DETR"),
    ],
)
def test_other_exports_are_refused_with_the_cause(tmp_path, facts, cause):
    with pytest.raises(SettingsError, match=cause):
        open_model(exported(tmp_path / "best.onnx", **facts))


@pytest.mark.parametrize(
    ("name", "advice"), [("best.pt", "yolo export"), ("best.onnx", "yolo export"), ("v4.weights", "import-darknet")]
)
def test_a_file_of_another_kind_gets_the_way_to_convert_it(tmp_path, name, advice):
    (tmp_path / name).write_bytes(b"rubbish")
    with pytest.raises(SettingsError, match=advice):
        open_model(tmp_path / name)


def test_an_engine_that_cannot_run_it_says_which_can(tmp_path):
    with pytest.raises(EngineError, match="runs on openvino or onnxruntime"):
        open_backend(open_model(exported(tmp_path / "best.onnx")), "torch")
