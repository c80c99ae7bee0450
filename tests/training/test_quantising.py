import numpy as np
import onnx
import pytest

from engines.agreement import probe_frames
from engines.backends.onnxruntime import onnxruntime
from engines.darknet.importing import import_darknet
from engines.networks.storage import save_network
from training.quantising.convolutions import inputs_of, own_convolutions
from training.quantising.equalising import equalise
from training.quantising.rounding import round_compensating, round_weights

FRAMES = list(probe_frames((320, 320))[:, None])


def confidences(graph):
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    return np.array([session.run(None, {"frames": frame})[0][0, :, 4] for frame in FRAMES])


def mean_imbalance(graph):
    (values,) = inputs_of(graph, own_convolutions(graph.graph), FRAMES[:1])
    peaks = [np.abs(value).max(axis=(1, 2)) for value in values]
    return np.mean([np.log(each.max() / np.percentile(each, 75)) for each in peaks])


@pytest.fixture(params=["bundled", "darknet"])
def graph(request, model, tmp_path):
    if request.param == "darknet":
        folder = request.getfixturevalue("shared") / "darknet"
        files = (folder / name for name in ("yolo-fastest-1.1.cfg", "yolo-fastest-1.1.weights", "coco.names"))
        model = save_network(import_darknet(*files), tmp_path / "model")
    return onnx.load_from_string(model.read("model.onnx"))


def test_equalising_evens_out_channels_and_changes_no_result(graph):
    before, imbalance = confidences(graph), mean_imbalance(graph)
    equalise(graph, FRAMES)
    assert confidences(graph) == pytest.approx(before, abs=1e-4)
    assert mean_imbalance(graph) < 0.7 * imbalance


def test_weights_that_two_nodes_share_are_left_alone(model):
    graph = onnx.load_from_string(model.read("model.onnx")).graph
    first, *rest = own_convolutions(graph)
    graph.node.append(onnx.helper.make_node("Identity", [first.node.input[1]], ["copy"]))
    assert own_convolutions(graph) == rest


def test_layers_that_stay_in_fp32_are_not_rounded(model):
    graph = onnx.load_from_string(model.read("model.onnx"))
    first, second, *_ = own_convolutions(graph.graph)
    before = first.filters.copy(), second.filters.copy()
    round_weights(graph, FRAMES[:1], [first.node.name], seven_bits=True)
    assert (first.filters == before[0]).all() and (second.filters != before[1]).mean() > 0.9


@pytest.mark.parametrize("steps", [63.5, 127])
def test_rounded_filters_keep_their_grid_and_err_less_on_inputs_that_move_together(steps):
    rng = np.random.default_rng(0)
    filters = rng.normal(size=(2, 100, 27))
    seen, unseen = rng.normal(size=(2, 2, 1, 500)) + 0.2 * rng.normal(size=(2, 2, 27, 500))
    step = np.abs(filters).max(axis=2, keepdims=True) / steps
    rounded = round_compensating(filters, seen @ seen.transpose(0, 2, 1), steps) / step
    assert np.abs(rounded).max(axis=2) == pytest.approx(steps)
    assert (np.abs(rounded - rounded.round()) > 1e-6).sum(axis=2).max() <= 1
    compensated, plain = (((each - filters / step) @ unseen).std() for each in (rounded, (filters / step).round()))
    assert compensated < 0.5 * plain
