import re
from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import onnx
import pytest

from engines.agreement import probe_frames
from engines.model_folder import graph_name, open_model
from engines.networks.storage import load_network
from engines.selection import open_backend
from realtime.cli import models
from realtime.cli.options import EngineName
from tests.support.command import error_of
from training import int8
from training.checkpoint import Checkpoint, save_checkpoint
from training.datasets.examples import load_examples
from training.quantising.graph import quantise
from training.recipe import SetRecipe
from training.simulator.footage import CLASSES


@pytest.fixture(autouse=True)
def one_attempt(monkeypatch):
    monkeypatch.setattr(int8, "ATTEMPTS", int8.ATTEMPTS[:1])


def test_an_accurate_graph_is_kept_and_auto_takes_it_only_where_it_is_faster(model, simulated, tmp_path, monkeypatch):
    # On eight frames, one box moves a class's AP50 by more than the real limit.
    monkeypatch.setattr(int8, "MAX_AP50_LOSS", 0.15)
    monkeypatch.setattr("engines.card.has_card", lambda: False)
    models.export(str(model.path), tmp_path / "small", data=simulated, int8=True)
    small = open_model(tmp_path / "small")
    assert small.spec == model.spec and small.read("model.onnx") == model.read("model.onnx")
    assert len(small.read(graph_name("openvino", "int8"))) < len(model.read("model.onnx")) / 2

    def taken(cache, gain, precision="auto"):
        monkeypatch.setenv("PALLETWATCH_CACHE", str(tmp_path / cache))
        monkeypatch.setattr("engines.speed_trial.speed_ratio", lambda *_: gain)
        with closing(open_backend(small, "openvino", precision)) as backend:
            return backend.precision

    assert [taken("old", 0.9), taken("old", 2), taken("old", 0.9, "int8"), taken("new", 2)] == [
        "fp32",
        "fp32",
        "int8",
        "int8",
    ]


def test_a_runs_thresholds_are_chosen_on_both_graphs(model, simulated, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(int8, "MAX_AP50_LOSS", 0.15)
    network = load_network(model)
    network.spec = replace(model.spec, thresholds=dict.fromkeys(CLASSES, 0.99))
    save_checkpoint(Checkpoint(load_network(model), network), tmp_path)
    models.export(str(tmp_path), tmp_path / "small", data=simulated, int8=True, engine=EngineName.OPENVINO)
    small, printed = open_model(tmp_path / "small"), capsys.readouterr().out
    assert graph_name("openvino", "int8") in small.files()
    for precision in ("fp32", "int8"):
        table = printed.split(f"{simulated} in {precision}\n")[1]
        assert re.search(r"goods .* (\S+) *\n", table)[1] == f"{small.spec.thresholds['goods']:.2f}" != "0.99"


def test_a_graph_that_costs_a_class_accuracy_is_not_kept(model, simulated):
    examples = load_examples(SetRecipe(simulated, CLASSES), model.spec.classes)[:3]
    grey = cv2.imencode(".png", np.full((352, 608, 3), 114, np.uint8))[1].tobytes()
    assert int8.int8_file(model, "openvino", {"grey": [replace(examples[0], picture=grey)]}, {"val": examples}) == {}


def test_no_two_products_in_a_cpus_graph_overflow_the_16_bits_that_avx2_sums_them_in(model):
    graph = model.read("model.onnx")
    made = quantise(graph, [probe_frames(model.spec.canvases[0])[:1]], "openvino", int8.ATTEMPTS[0])
    for each in (made, model.graph("openvino", "int8")):
        tensors = map(onnx.numpy_helper.to_array, onnx.load_from_string(each).graph.initializer)
        # A depthwise kernel has no neighbouring channel to be summed with.
        kernels = [x for x in tensors if x.dtype == np.int8 and x.ndim == 4 and x.shape[1] > 1]
        largest = [np.abs(x.astype(int)).max() for x in kernels]
        assert len(largest) > 50 and 2 * 255 * max(largest) < 2**15


def test_int8_without_pictures_says_what_to_add(tmp_path):
    assert "--data" in error_of("export", "warehouse-edge", "--int8", "--out", tmp_path / "out", status=2)
