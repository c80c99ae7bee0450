import numpy as np
import pytest
import torch

from engines.networks.head import Decoder, Head
from engines.networks.neck import SLIM
from engines.spec import STRIDES, ModelSpec
from training.anchors import fit_anchors
from training.assignment import assign
from training.batches import Batch
from training.depthwise import DepthwiseConvolution
from training.loss import detection_loss
from training.recipe import LossWeights

ANCHORS = ((12, 6), (10, 20), (30, 12), (24, 40), (60, 20), (50, 60), (60, 120), (130, 80), (160, 160))
SIZE = (256, 192)


def head_and_maps(form, logit=0.0):
    head = Head(ModelSpec("yolov4-edge", form, ("a", "b"), ANCHORS), SLIM)
    shapes = [(1, SIZE[1] // stride, SIZE[0] // stride, 3 * head.values) for stride in STRIDES]
    return head, [torch.full(shape, logit, requires_grad=True) for shape in shapes]


def batch_of(objects, background=(1, 1)):
    weights = torch.tensor(background).float()[None, :, None, None].repeat(1, 1, SIZE[1] // 8, SIZE[0] // 8)
    return Batch(torch.zeros(1, SIZE[1], SIZE[0], 3), torch.tensor(objects).float().reshape(-1, 6), weights)


@pytest.mark.parametrize("form", ["darknet", "scores"])
def test_encoding_then_decoding_returns_the_boxes(form):
    head, maps = head_and_maps(form)
    slots, priors = head.slots(maps), head.priors(maps)
    rng = np.random.default_rng(0)
    for _ in range(200):
        centre, sides = rng.uniform(1, np.array(SIZE) - 1), ANCHORS[rng.integers(9)] * rng.uniform(0.6, 1.6, 2)
        objects = torch.tensor([[*(centre - sides / 2), *(centre + sides / 2), 0, 0]]).float()
        own = priors[assign(head, slots, priors, objects, SIZE).slot]
        ratio = torch.tensor(sides).float() / own[:, 2:4]
        offset = ((torch.tensor(centre).float() - own[:, :2]) / own[:, 4:] + 0.5).logit()
        encoded = torch.cat([offset, ratio.log() if form == "darknet" else (ratio.sqrt() / 2).logit()], dim=1)
        assert len(own)
        torch.testing.assert_close(head.boxes(encoded, own), objects[:, :4].expand(len(own), 4), atol=0.01, rtol=0)


def test_darknet_decoding_follows_its_formula():
    head, maps = head_and_maps("darknet", logit=1.0)
    slot = (2 * (SIZE[0] // 8) + 5) * 3 + 1  # row 2, column 5, the second anchor
    sigmoid = 1 / (1 + np.exp(-1))
    centre, half = (np.array([5, 2]) + sigmoid * 1.2 - 0.1) * 8, np.e * np.array(ANCHORS[1]) / 2
    slots = head.slots(maps).detach()
    np.testing.assert_allclose(
        head.boxes(slots, head.priors(maps))[0, slot], [*(centre - half), *(centre + half)], rtol=1e-5
    )
    np.testing.assert_allclose(head.scores(slots)[0, slot], sigmoid**2, rtol=1e-5)


@pytest.mark.parametrize(("architecture", "anchors"), [("yolov3", [5]), ("yolov4", [3, 4, 5, 6, 7])])
def test_yolov3_gives_an_object_its_best_anchor_alone(architecture, anchors):
    head, maps = Decoder(ModelSpec(architecture, "darknet", ("a", "b"), ANCHORS)), head_and_maps("darknet")[1]
    priors = head.priors(maps)
    matches = assign(head, head.slots(maps), priors, torch.tensor([[40.0, 40, 90, 100, 0, 0]]), SIZE)
    assert [ANCHORS.index(tuple(size)) for size in priors[matches.slot, 2:4].tolist()] == anchors


def test_no_slot_answers_for_two_objects_and_each_stacked_pallet_gets_one():
    head, maps = head_and_maps("scores")
    stack = torch.tensor([[100, y, 130, y + 8, 0, 0] for y in range(40, 120, 8)]).float()
    matches = assign(head, head.slots(maps), head.priors(maps), stack, SIZE)
    assert len(matches.slot.unique()) == len(matches.slot)
    assert matches.object.unique().tolist() == list(range(len(stack)))


@pytest.mark.parametrize(
    ("form", "complete", "pushed_down"),
    [("scores", (1, 0), [True, False]), ("darknet", (1, 0), [False] * 3), ("darknet", (1, 1), [True, False, False])],
)
def test_a_class_that_a_set_leaves_unlabelled_is_not_learnt_as_background(form, complete, pushed_down):
    head, maps = head_and_maps(form)
    sum(detection_loss(head, maps, batch_of([], complete), LossWeights()).values()).backward()
    gradient = head.slots([each.grad for each in maps])[0, :, 4:]
    assert (gradient > 0).any(dim=0).tolist() == pushed_down


def test_darknet_does_not_punish_boxes_that_overlap_an_object_beyond_the_ignore_threshold():
    head, maps = head_and_maps("darknet")
    batch = batch_of([[48, 16, 208, 176, 0, 0]])
    lenient, harsh = (
        detection_loss(head, maps, batch, LossWeights(ignore_iou=iou))["objectness"] for iou in (0.5, 1.0)
    )
    assert lenient < harsh


def test_anchors_find_the_clusters():
    rng = np.random.default_rng(0)
    sizes = np.concatenate([size * rng.uniform(0.9, 1.1, (200, 2)) for size in ((40, 8), (30, 90), (300, 200))])
    np.testing.assert_allclose(fit_anchors(sizes.astype(np.float32), 3), [(40, 8), (30, 90), (300, 200)], rtol=0.03)


@pytest.mark.parametrize("kernel", [3, 5])
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("size", [(8, 10), (7, 9)])
def test_the_fast_depthwise_gradients_are_the_true_ones(kernel, stride, size):
    x, weight = (
        torch.randn(shape, dtype=torch.double, requires_grad=True) for shape in ((2, 3, *size), (3, 1, kernel, kernel))
    )
    assert torch.autograd.gradcheck(DepthwiseConvolution.apply, (x, weight, stride), fast_mode=True)
