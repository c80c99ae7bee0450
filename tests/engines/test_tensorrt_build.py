"""The product's build code on the real TensorRT-RTX, which builds without a card."""

import numpy as np
import onnx
import pytest
import timm
import torch

from benchmarks.gpu import untrained_yolov4
from engines.agreement import agree, probe_frames
from engines.backends.tensorrt.build import build_plan
from engines.backends.tensorrt.library import Library
from engines.errors import EngineError
from engines.half_precision import to_half_precision
from engines.model_folder import GRAPH_NAME, bundled_models, open_model, write_model
from engines.networks.storage import load_network
from tests.support import fake_card, fake_tensorrt


@pytest.fixture
def library():
    return Library(pytest.importorskip("tensorrt_rtx"))


def test_edge_model_builds_in_both_precisions_and_fp16_is_the_smaller(library, model):
    half, full = (build_plan(library, model, precision, (608, 352), 8) for precision in ("fp16", "fp32"))
    assert 2e6 < len(half) < len(full)


@pytest.mark.parametrize("name", bundled_models())
def test_bundled_model_builds_for_turing_and_for_default_targets(library, name):
    model = open_model(name)
    turing_plan = build_plan(library, model, "fp16", (608, 352), 8, compute_capability=(7, 5))
    default_plan = build_plan(library, model, "fp16", (608, 352), 8)
    assert b"sm75" in turing_plan
    assert b"sm80" in default_plan and b"sm75" not in default_plan


def test_yolov4_builds_at_608(library, tmp_path):
    plan = build_plan(library, untrained_yolov4(tmp_path, 608), "fp16", (608, 608), 8)
    assert 120e6 < len(plan) < 200e6


def test_a_symmetric_int8_graph_builds(library, int8_model):
    assert len(build_plan(library, int8_model, "int8", (608, 352), 8)) > 1e6


def test_the_symmetric_int8_graph_gives_the_models_boxes(int8_model):
    from engines.backends.onnxruntime import OnnxRuntimeBackend

    graph = int8_model.graph("tensorrt", "int8")
    stand_in = write_model(int8_model.path / "cpu", int8_model.spec, {GRAPH_NAME: graph})
    frames = probe_frames((608, 352))[:1]
    assert agree(*(OnnxRuntimeBackend(each, ["fp32"]).infer(frames) for each in (stand_in, int8_model)), "int8")


def test_a_graph_that_does_not_parse_gives_the_reason(library, model, tmp_path):
    graph = onnx.load(model.path / GRAPH_NAME)
    graph.graph.node[-1].op_type = "Nonsense"
    broken = write_model(tmp_path, model.spec, {GRAPH_NAME: graph.SerializeToString()})
    with pytest.raises(EngineError, match=r"could not parse the graph \((?!no reason)"):
        build_plan(library, broken, "fp32", (608, 352), 1)


def test_the_stand_ins_have_no_name_that_the_real_libraries_lack(library):
    card = fake_card.FakeCard()
    pairs = [
        (fake_tensorrt.tensorrt(card, fake_tensorrt.Script(), module_name="tensorrt_rtx"), library.api),
        (fake_card.cuda_bindings(card), pytest.importorskip("cuda.bindings.driver")),
    ]
    for fake, real in pairs:
        for name, member in vars(fake).items():
            own = getattr(member, "__members__", vars(member)) if isinstance(member, type) else ()
            assert {each for each in own if not each.startswith("_")} <= set(dir(getattr(real, name)))


def test_the_fp16_graph_convolves_in_fp16_and_decodes_in_fp32(model):
    graph = onnx.shape_inference.infer_shapes(
        to_half_precision(onnx.load(model.path / GRAPH_NAME)), strict_mode=True
    ).graph
    types = {value.name: value.type.tensor_type.elem_type for value in graph.value_info}

    def computed_in(*operations):
        return {types[node.output[0]] for node in graph.node if node.op_type in operations}

    assert computed_in("Conv") == {onnx.TensorProto.FLOAT16}
    assert computed_in("Sigmoid", "TopK") == {onnx.TensorProto.FLOAT}


@pytest.mark.parametrize("name", bundled_models())
def test_bundled_models_activations_stay_far_from_fp16_overflow(name):
    # ONNX Runtime on a CPU would hide an overflow, so the ranges themselves are checked.
    network = load_network(open_model(name))
    peaks = []

    def record_peak(layer, inputs, output):
        if isinstance(output, torch.Tensor):
            peaks.append(output.abs().max().item())
        if isinstance(layer, timm.layers.Attention):
            queries, keys, _ = layer.qkv(inputs[0]).unflatten(2, (3, layer.num_heads, -1)).permute(2, 0, 3, 1, 4)
            peaks.append((queries @ keys.mT).abs().max().item())

    for layer in network.modules():
        layer.register_forward_hook(record_peak)
    with torch.inference_mode():
        network(torch.from_numpy(probe_frames((608, 352))))
    assert max(peaks) < np.finfo(np.float16).max / 10
