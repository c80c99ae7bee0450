from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from training.batches import Batches
from training.colour import recolour
from training.example import Example
from training.recipe import Augmentation, Recipe, SetRecipe
from training.tiles import cut_tile

PLAIN = {"hue": 0, "saturation": 1, "exposure": 1, "grey": 0, "degrade": 0, "blank": 0}


def example(pixels, boxes=(), ignored=False, background=(1, 1)):
    xyxy = np.float32(boxes).reshape(-1, 4)
    png = cv2.imencode(".png", pixels)[1].tobytes()
    return Example(
        png, xyxy, np.zeros(len(xyxy), int), np.full(len(xyxy), ignored), np.float32(background), scale=(1, 1.5)
    )


def recipe(**augmentation):
    return Recipe(
        ("a", "b"),
        (SetRecipe(None, ()),),
        epochs=1,
        batch=4,
        input_size=256,
        crop_size=160,
        augmentation=Augmentation(**augmentation),
    )


def test_a_box_follows_its_object_through_every_change_of_geometry():
    pixels = np.zeros((300, 500, 3), np.uint8)
    pixels[90:180, 100:200] = 255
    square, rng, checked = example(pixels, [0.2, 0.3, 0.4, 0.6]), np.random.default_rng(0), 0
    for _ in range(100):
        tile = cut_tile(square, (224, 160), 256, Augmentation(), rng)
        rows, columns = np.nonzero(tile.rgb[..., 0] > 180)
        if len(tile.xyxy) and not tile.ignored[0]:
            checked += 1
            np.testing.assert_allclose(
                tile.xyxy[0], [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], atol=4
            )
    assert checked > 80


def test_each_mosaic_tile_keeps_its_own_sets_background_weights():
    white, black = (
        example(np.full((300, 300, 3), level, np.uint8), background=each)
        for level, each in ((255, (1, 0)), (0, (0.25, 1)))
    )
    batch = Batches([white, black], recipe(mosaic=1, **PLAIN))[0]
    cells, weights = batch.frames[:, 4::8, 4::8, 0], batch.background.permute(0, 2, 3, 1)
    assert weights[cells == 255].unique(dim=0).tolist() == [[1, 0]]
    assert weights[cells == 0].unique(dim=0).tolist() == [[0.25, 1]]


def test_an_ignored_region_is_neither_object_nor_background_for_its_class():
    pixels = np.zeros((300, 300, 3), np.uint8)
    pixels[100:200, 100:200] = 255
    batch = Batches([example(pixels, [1 / 3, 1 / 3, 2 / 3, 2 / 3], ignored=True)], recipe(tilt_degrees=0, **PLAIN))[0]
    assert len(batch.objects) == 0
    assert batch.background.permute(0, 2, 3, 1)[batch.frames[:, 4::8, 4::8, 0] == 255].unique(dim=0).tolist() == [
        [0, 1]
    ]


def test_a_batch_depends_only_on_its_number_however_it_is_shared_out():
    examples = [example(np.random.default_rng(0).integers(0, 256, (90, 120, 3), np.uint8))]
    whole, odd = Batches(examples, recipe()), Batches(examples, recipe(), slice(1, None, 2))
    assert not torch.equal(whole[4].frames, whole[5].frames)
    assert torch.equal(whole[5].frames[1::2], odd[5].frames)


def test_a_pasted_object_is_small_whole_and_labelled():
    pixels = np.zeros((300, 500, 3), np.uint8)
    pixels[60:240, 200:290] = 255
    # The empty picture is drawn nearly always, so white can only come from pasting.
    rare = replace(example(pixels, [0.4, 0.2, 0.58, 0.8]), repeat=1e-9)
    batches = Batches([rare, example(pixels * 0)], recipe(**PLAIN, mosaic=0, paste={"a": 1}))
    whole = []
    for batch in (batches[step] for step in range(10)):
        for x1, y1, x2, y2, _, frame in batch.objects.round().int().tolist():
            assert y2 - y1 <= 80
            whole.append((batch.frames[frame, y1:y2, x1:x2] > 180).float().mean() > 0.7)
    assert len(whole) > 20 and np.mean(whole) > 0.8


def test_wide_batches_are_shaped_like_video_and_alike_in_every_process():
    examples = [example(np.zeros((300, 500, 3), np.uint8), [0.4, 0.2, 0.6, 0.8])]
    even, odd = (Batches(examples, recipe(wide=0.5, paste={"a": 1}), slice(rank, None, 2)) for rank in (0, 1))
    shapes = set()
    for step in range(12):
        batch = even[step]
        _, height, width, _ = batch.frames.shape
        assert odd[step].frames.shape == batch.frames.shape and batch.background.shape[2:] == (height / 8, width / 8)
        assert (batch.objects[:, 2:4] <= torch.tensor([width, height])).all()
        shapes.add((width, height))
    assert shapes == {(160, 160), (160, 96)}


@pytest.mark.parametrize(("any_hue", "tints"), [(0, {0}), (1, {0, 1, 2})])
def test_any_hue_repaints_red_in_all_colours(any_hue, tints):
    red, rng, settings = np.uint8([[[200, 40, 40]]]), np.random.default_rng(0), Augmentation(any_hue=any_hue, grey=0)
    assert {recolour(red, settings, rng).argmax() for _ in range(30)} == tints
