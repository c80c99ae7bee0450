from dataclasses import replace

import pytest
import torch

from benchmarks.darknet import write_seeded_weights
from engines.agreement import probe_frames
from engines.darknet.importing import import_darknet
from engines.darknet.published import ANCHORS
from engines.darknet.weights import file_tensors, write_weights
from engines.errors import SettingsError
from engines.model_folder import EDGE_MODEL, write_model
from engines.networks.architectures import build_network
from engines.networks.storage import load_network, weights_file
from engines.spec import ModelSpec
from training.recipe import Recipe, SetRecipe
from training.simulator.footage import CLASSES
from training.start import initial_network


@pytest.fixture(autouse=True)
def no_clustering(monkeypatch):
    monkeypatch.setattr("training.start.anchors_for", lambda batches, size, count: ((9, 9),) * count)


def started(source, architecture="yolov4-tiny", classes=("drum", "person"), **settings):
    sets = (SetRecipe(source, ()),)
    recipe = Recipe(classes, sets, architecture=architecture, start_from=str(source), epochs=1, **settings)
    return initial_network(recipe, []).eval()


@torch.no_grad()
def slots(network):
    return network.head.slots(network.maps(torch.from_numpy(probe_frames((96, 64))[:1])))


def same_layers(network, source):
    pairs = zip(file_tensors(network), file_tensors(source), strict=True)
    return sum(torch.equal(ours[-1], theirs[-1]) for ours, theirs in pairs)


@pytest.fixture(scope="module")
def tiny(shared, tmp_path_factory):
    """YOLOv4-tiny with COCO's classes: the network, its weights file and its imported folder."""
    folder, cfg = tmp_path_factory.mktemp("tiny"), shared / "darknet/yolov4-tiny.cfg"
    write_seeded_weights(cfg, folder / "tiny.weights")
    network = import_darknet(cfg, folder / "tiny.weights", shared / "darknet/coco.names")
    return network, folder / "tiny.weights", write_model(folder, network.spec, weights_file(network)).path


def test_starting_from_a_model_keeps_what_it_knows_of_classes_with_the_same_name(model):
    network = started(EDGE_MODEL, "yolov4-edge", ("drum", *CLASSES[::-1]))
    torch.testing.assert_close(
        slots(network)[..., [0, 1, 2, 3, 8, 7, 6, 5]], slots(load_network(model)), atol=1e-4, rtol=1e-4
    )


@pytest.mark.parametrize("architecture", ["darknet", "yolov4-tiny"])
def test_an_imported_model_goes_on_with_other_classes(tiny, architecture):
    source, _, folder = tiny
    network = started(folder, architecture)
    assert (network.spec.anchors, network.spec.levels) == (source.spec.anchors, source.spec.levels)
    torch.testing.assert_close(slots(network)[..., [0, 1, 2, 3, 4, 6]], slots(source)[..., :6], atol=1e-4, rtol=1e-4)


def test_a_whole_weights_file_for_other_classes_keeps_boxes_and_objectness(tiny):
    source, weights, _ = tiny
    torch.testing.assert_close(slots(started(weights))[..., :5], slots(source)[..., :5], atol=1e-4, rtol=1e-4)


def test_yolov4_starts_from_darknet_weights_whole_cut_short_or_for_the_backbone_only(tmp_path):
    source = build_network(ModelSpec("yolov4", "darknet", ("a", "b"), ANCHORS["yolov4"]))
    whole, cut = tmp_path / "yolov4.weights", tmp_path / "yolov4.conv.137"
    write_weights(whole, file_tensors(source))
    write_weights(cut, file_tensors(source)[:92])
    assert same_layers(started(whole, "yolov4", seed=1), source) == 110
    assert same_layers(started(cut, "yolov4", seed=1), source) == 92
    assert same_layers(started(whole, "yolov4", seed=1, backbone_only=True, head="scores"), source) == 72
    whole.unlink()
    cut.unlink()


def test_a_start_that_does_not_fit_is_refused_with_the_remedy(tiny, tmp_path):
    _, weights, folder = tiny
    (tmp_path / "short.weights").write_bytes(weights.read_bytes()[:5000])
    for source, settings, cause in [
        (tmp_path / "short.weights", {}, "neither a whole `yolov4-tiny` nor its first layers"),
        (weights, {"architecture": "yolov4-edge"}, "import-darknet"),
        (folder, {"architecture": "yolov4-edge"}, "`architecture: darknet`"),
        (EDGE_MODEL, {"backbone_only": True}, "`architecture: yolov4-edge`"),
    ]:
        with pytest.raises(SettingsError, match=cause):
            started(source, **settings)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"architecture": "swin", "head": "scores"}, "can't have"), ({"bifpn": True}, "is for faster-rcnn")],
)
def test_a_key_for_another_architecture_is_refused(tmp_path, settings, cause):
    with pytest.raises(ValueError, match=cause):
        replace(Recipe(("a",), (SetRecipe(tmp_path, ()),), epochs=1), **settings)
