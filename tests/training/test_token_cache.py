"""Training a `yolov4-dinov2` on cached tokens."""

from dataclasses import replace

import pytest
import torch

from engines.agreement import probe_frames
from engines.model_folder import EDGE_MODEL
from engines.networks.dinov2 import Dinov2Backbone
from engines.networks.storage import load_network
from tests.training.test_trainer import ALONE
from training.batches import Batch
from training.datasets.examples import load_examples
from training.recipe import Augmentation, Recipe, SetRecipe
from training.simulator.footage import CLASSES
from training.start import initial_network
from training.token_cache import TokenCache, get_batch_index, is_mirrored, mirror_batch
from training.trainer import train

RECIPE = Recipe(
    CLASSES,
    (SetRecipe("unused", ()),),
    architecture="yolov4-dinov2",
    pretrained_backbone=False,
    cached_crops=4,
    batch=2,
    crop_size=64,
    finish_share=0,
    epochs=1.5,
)


def test_each_crops_tokens_are_computed_once_and_transformer_stays_frozen(simulated, tmp_path, monkeypatch):
    compute_tokens = Dinov2Backbone.compute_tokens
    crop_counts = []
    monkeypatch.setattr(
        Dinov2Backbone, "compute_tokens", lambda self, rgb: crop_counts.append(len(rgb)) or compute_tokens(self, rgb)
    )
    examples = load_examples(SetRecipe(simulated, CLASSES), CLASSES)
    checkpoint, _ = train(RECIPE, examples, tmp_path, ALONE, should_stop=lambda: True)
    transformer_before = [parameter.clone() for parameter in checkpoint.network.backbone.transformer_parameters()]
    head_before = checkpoint.network.predictors()[0].weight.clone()
    checkpoint, is_finished = train(RECIPE, examples, tmp_path, ALONE)
    assert is_finished and checkpoint.position.frames == 12
    assert sum(crop_counts) == RECIPE.cached_crops
    torch.testing.assert_close(checkpoint.network.backbone.transformer_parameters(), transformer_before, rtol=0, atol=0)
    assert not torch.equal(checkpoint.network.predictors()[0].weight, head_before)


def test_cached_tokens_follow_pixels_and_weights_and_survive_truncation(tmp_path):
    frames = torch.from_numpy(probe_frames((96, 64))[:2])
    backbone = Dinov2Backbone(pretrained=False)

    def assert_cache_matches_backbone():
        tokens = TokenCache(backbone, tmp_path).get_tokens(frames)
        expected = backbone.compute_tokens(frames.permute(0, 3, 1, 2) / 255)
        torch.testing.assert_close(tokens.float(), expected, atol=0.01, rtol=0.01)

    assert_cache_matches_backbone()
    next(tmp_path.iterdir()).write_bytes(b"truncated")
    assert_cache_matches_backbone()
    backbone.norm.bias += 1
    assert_cache_matches_backbone()


def test_each_pass_visits_every_batch_and_alternate_passes_are_mirrored():
    recipe = replace(RECIPE, cached_crops=20)
    passes = [[get_batch_index(step, recipe) for step in range(start, start + 10)] for start in (0, 10)]
    assert sorted(passes[0]) == sorted(passes[1]) == list(range(10)) and passes[0] != passes[1]
    assert [is_mirrored(step, recipe) for step in (9, 10, 19, 20)] == [False, True, True, False]
    assert not is_mirrored(10, replace(recipe, augmentation=Augmentation(flip=0)))


def test_mirrored_labels_match_mirrored_pixels():
    batch = Batch(torch.zeros(1, 32, 64, 3), torch.tensor([[8.0, 8, 24, 16, 2, 0]]), torch.zeros(1, 4, 4, 8))
    batch.frames[0, 8:16, 8:24] = 1
    batch.background[0, :, 1, 1:3] = 1
    mirrored = mirror_batch(batch)
    assert mirrored.objects.tolist() == [[40, 8, 56, 16, 2, 0]]
    assert mirrored.frames[0, 8:16, 40:56].all() and mirrored.background[0, :, 1, 5:7].all()


def test_cached_crops_needs_dinov2():
    with pytest.raises(ValueError, match=r"cached_crops applies only to .* got yolov4-edge"):
        replace(RECIPE, architecture="yolov4-edge")


def test_new_token_adapter_gives_the_edge_models_candidates(model):
    recipe = replace(RECIPE, token_adapter=True, start_from=EDGE_MODEL, input_size=96)
    network = initial_network(recipe, []).eval()
    frames = torch.from_numpy(probe_frames((96, 64))[:1])
    with torch.no_grad():
        torch.testing.assert_close(network.maps(frames), load_network(model).maps(frames))
