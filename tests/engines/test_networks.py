from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from engines.agreement import agree, probe_frames
from engines.backends.onnxruntime import OnnxRuntimeBackend
from engines.darknet.published import ANCHORS
from engines.model_folder import write_model
from engines.networks.folding import fold_batch_norm
from engines.networks.mobile import MAX_ACTIVATION
from engines.networks.storage import graph_file, load_network
from engines.networks.yolo import Yolo
from engines.spec import ModelSpec


def lively(spec):
    """A random network whose normalisations have seen data, so that its outputs depend on its input."""
    torch.manual_seed(0)
    network = Yolo(spec)
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        for level in network.head.levels:
            level[1].weight.mul_(5)
        network(torch.from_numpy(probe_frames((160, 160))))
    return network.eval()


@pytest.mark.parametrize("head", ["darknet", "scores"])
def test_an_exported_graph_gives_the_networks_boxes_at_other_shapes_and_batches(head, tmp_path):
    network = lively(ModelSpec("yolov4-edge", head, ("a", "b"), ANCHORS["yolov4"], input_size=160))
    backend = OnnxRuntimeBackend(write_model(tmp_path, network.spec, graph_file(network)), ["fp32"])
    frames = probe_frames((128, 160))
    with torch.no_grad():
        expected = network(torch.from_numpy(frames)).numpy()
    np.testing.assert_allclose(backend.infer(frames)[:, :3], expected[:, :3], rtol=0.01, atol=1e-3)


def test_the_edge_backbones_rare_channels_stay_capped_for_int8_once_folded(model):
    network, peaks = load_network(model), []
    fold_batch_norm(network)
    network.backbone.to_stride16[0].dw_mid.register_forward_hook(lambda _, __, output: peaks.append(output.max()))
    with torch.no_grad():
        network.compute(torch.linspace(-1000, 1000, 3 * 64 * 64).view(1, 3, 64, 64))
    assert peaks == [MAX_ACTIVATION]


def test_folding_leaves_no_normalisation_and_the_same_boxes(model):
    network, frames = load_network(model), torch.from_numpy(probe_frames((608, 352)))
    with torch.no_grad():
        before = network(frames).numpy()
        fold_batch_norm(network)
        assert agree(network(frames).numpy(), before, "fp32")
    assert not any(isinstance(layer, nn.BatchNorm2d) for layer in network.modules())


def test_half_width_yolov4_has_every_layer_and_a_quarter_of_the_weights(model):
    with torch.device("meta"):
        full, half = (Yolo(replace(model.spec, architecture="yolov4", width=width)) for width in (1, 0.5))
    assert half.state_dict().keys() == full.state_dict().keys()
    full_count, half_count = (sum(weight.numel() for weight in network.parameters()) for network in (full, half))
    assert half_count / full_count == pytest.approx(0.25, abs=0.005)
