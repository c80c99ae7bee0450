from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import torch

from engines.agreement import probe_frames
from engines.errors import SettingsError
from engines.model_folder import EDGE_MODEL, write_model
from engines.networks.architectures import build_network
from engines.networks.storage import load_network, save_network, weights_file
from engines.selection import open_backend
from tests.training.test_loss import head_and_maps
from tests.training.test_trainer import ALONE
from training.batches import Batch
from training.checkpoint import Checkpoint
from training.distilling import View, imitation_loss, load_teacher, unexplained
from training.recipe import LossWeights, Optimiser, Recipe, SetRecipe
from training.simulator.footage import CLASSES
from training.start import initial_network
from training.stepper import Stepper

RECIPE = Recipe(CLASSES, (SetRecipe("unused", ()),), epochs=1, pretrained_backbone=False)


@pytest.mark.parametrize("related", [0, 0.5, 1])
def test_the_feature_loss_is_the_share_that_no_linear_map_explains(related):
    torch.manual_seed(0)
    own, taught = torch.randn(4, 16, 24, 24), torch.randn(4, 40, 24, 24)
    count = round(40 * related)
    taught[:, :count] = torch.einsum("bchw,cd->bdhw", own, torch.randn(16, count)) * 30 + 7
    assert unexplained(own, taught).item() == pytest.approx(1 - related, abs=0.02)


def test_a_student_that_agrees_with_its_teacher_has_nothing_to_learn():
    torch.manual_seed(0)
    head, maps = head_and_maps("scores")
    own, other = (View([torch.randn_like(x) for x in maps], [torch.randn(1, 4, 24, 32)]) for _ in range(2))
    assert all(part < 0.08 for part in imitation_loss(head, own, own, LossWeights()).values())
    assert all(part > 0.3 for part in imitation_loss(head, own, other, LossWeights()).values())


def test_a_student_learns_from_the_teacher_where_nothing_is_labelled(model, tmp_path):
    recipe = replace(RECIPE, teacher=EDGE_MODEL, optimiser=Optimiser(0.01, 0.3, warmup_steps=0))
    student = initial_network(recipe, [])
    assert student.spec.anchors == model.spec.anchors
    frames = torch.from_numpy(probe_frames((192, 128))[:2])
    batch = Batch(frames, torch.zeros(0, 6), torch.zeros(2, len(CLASSES), 16, 24))
    stepper = Stepper(Checkpoint(student, student), recipe, ALONE, tmp_path)
    first, *_, last = (stepper.step(batch, 0) for _ in range(30))
    assert last["box"] == last["classes"] == 0
    assert all(last[part] < 0.7 * first[part] for part in ("taught boxes", "taught scores", "taught features"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"classes": CLASSES[::-1]}, "teacher's classes are forklift"),
        ({"anchors": ((9, 9),) * 9}, "other anchors"),
        ({"head": "darknet"}, "`head: scores`"),
    ],
)
def test_a_teacher_whose_outputs_mean_something_else_is_refused(model, tmp_path, change, cause):
    teacher = build_network(replace(model.spec, **change))
    write_model(tmp_path, teacher.spec, weights_file(teacher))
    with pytest.raises(SettingsError, match=cause):
        load_teacher(str(tmp_path), load_network(model), ALONE.device)


def test_the_large_teacher_starts_from_an_edge_model_and_exports_for_any_shape(model, tmp_path):
    teacher = initial_network(replace(RECIPE, architecture="yolov4-dinov2", start_from=EDGE_MODEL, input_size=96), [])
    assert teacher.spec.anchors == model.spec.anchors
    torch.testing.assert_close(teacher.backbone.mobile.state_dict(), load_network(model).backbone.state_dict())
    frames = probe_frames((64, 128))[:2]
    with torch.no_grad():
        teacher.train()(torch.from_numpy(frames))  # so that the new layers' statistics fit
        with closing(open_backend(save_network(teacher, tmp_path), "onnxruntime")) as backend:
            found, expected = backend.infer(frames), teacher(torch.from_numpy(frames)).numpy()
    # Near ties may change places.
    assert (np.abs(found[:, :, None] - expected[:, None]).max(axis=3).min(axis=2) < 0.01).mean() > 0.9
