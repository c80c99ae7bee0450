"""The quick form of `benchmarks.architectures`."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import torch
from torchvision.ops import nms, roi_align

from benchmarks.architectures import GOAL, chosen_examples, learn, recipe_for
from engines.agreement import probe_frames
from engines.darknet.published import ANCHORS
from engines.networks.architectures import build_network
from engines.networks.boxes import around, deltas_to, moved
from engines.networks.storage import save_network
from engines.networks.two_stage.faster_rcnn import PROPOSAL_IOU, _survivors
from engines.networks.two_stage.regions import pool
from engines.selection import open_backend
from engines.spec import ModelSpec
from training.batches import Batch, Batches
from training.checkpoint import Checkpoint
from training.recipe import LossWeights, SetRecipe
from training.region_loss import region_loss
from training.stepper import Stepper
from training.team import Team


@pytest.fixture(scope="module")
def photos(shared):
    data = SetRecipe(shared / "data/forklifts/train", ("forklift", "person"), scale=(1, 1))
    return data, chosen_examples(data)


@pytest.mark.parametrize("architecture", ["yolov4-edge", "yolov4-tiny"])
def test_a_small_network_learns_eight_photos(photos, tmp_path, architecture):
    data, examples = photos
    recipe = replace(recipe_for(architecture, data, 160), pretrained_backbone=False, minutes=3)
    assert learn(recipe, examples, tmp_path).ap50 > GOAL


@pytest.mark.parametrize(("architecture", "engine"), [("faster-rcnn", "openvino"), ("swin", "onnxruntime")])
def test_a_two_stage_network_lowers_its_loss_and_exports_for_any_shape_and_batch(
    photos, tmp_path, architecture, engine
):
    data, examples = photos
    switches = {"bifpn": True, "outer_product": True} if architecture == "swin" else {}
    recipe = replace(recipe_for(architecture, data, 96), batch=2, **switches)
    torch.manual_seed(0)
    network = build_network(
        ModelSpec(architecture, "regions", data.complete, ANCHORS["yolov3"], 96, parts=recipe.parts)
    )
    stepper, batch = (
        Stepper(Checkpoint(network, network), recipe, Team(torch.device("cpu")), tmp_path),
        Batches(examples, recipe)[0],
    )
    losses = [sum(stepper.step(batch, 0).values()) for _ in range(4)]
    assert losses[-1] < 0.95 * losses[0]
    assert all(weight.grad is not None for weight in network.parameters())

    frames = probe_frames((96, 128))[:2]
    with closing(open_backend(save_network(network, tmp_path), engine)) as backend, torch.no_grad():
        found, expected = backend.infer(frames), network(torch.from_numpy(frames)).numpy()
    # Near ties may change places.
    assert (np.abs(found[:, :, None] - expected[:, None]).max(axis=3).min(axis=2) < 0.01).mean() > 0.9


def test_a_region_head_learns_no_background_for_a_class_that_the_set_leaves_unlabelled():
    network = build_network(ModelSpec("faster-rcnn", "regions", ("a", "b"), ANCHORS["yolov3"], 64))
    background = torch.tensor([1.0, 0.0])[None, :, None, None].repeat(2, 1, 8, 8)
    batch = Batch(torch.from_numpy(probe_frames((64, 64))[:2]), torch.zeros(0, 6), background)
    region_loss(network, network.maps(batch.frames), batch, LossWeights())["classes"].backward()
    assert (network.head.classify.bias.grad > 0).tolist() == [False, True, False]


def test_regions_are_pooled_from_the_level_that_suits_their_size():
    pyramid = [torch.randn(2, 3, 512 // stride, 640 // stride) for stride in (4, 8, 16, 32)]
    regions = around(torch.tensor([300.0, 250.0]), torch.tensor([[20.0], [120], [250], [450]]).repeat(2, 1, 2))
    pooled = pool(pyramid, regions, aligned=True).unflatten(0, (2, 4))
    for level, features in enumerate(pyramid):
        expected = roi_align(features, list(regions[:, level, None]), 7, 1 / (4 << level), 2, aligned=True)
        torch.testing.assert_close(pooled[:, level], expected, atol=1e-3, rtol=0)


def test_proposals_are_thinned_as_greedy_suppression_would():
    torch.manual_seed(0)
    boxes = around(200 * torch.rand(500, 2), 40 + 20 * torch.rand(500, 2))
    greedy = torch.zeros(500).index_fill(0, nms(boxes, -torch.arange(500.0), PROPOSAL_IOU), 1)
    assert greedy.mean() < 0.8
    assert (_survivors(boxes[None])[0] == greedy).float().mean() > 0.99
    torch.testing.assert_close(moved(boxes, deltas_to(boxes, boxes.flip(0))), boxes.flip(0), atol=1e-3, rtol=0)
