import json
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.cameras import free_port
from engines.errors import PalletwatchError, SettingsError
from engines.model_folder import EDGE_MODEL, open_model
from engines.networks.storage import load_network
from engines.spec import Level, ModelSpec
from realtime.cli import models
from realtime.cli.train import train as train_command
from tests.support.command import ROOT, error_of, json_lines, palletwatch, run
from training.checkpoint import CHECKPOINT_NAME, load_checkpoint
from training.datasets.examples import load_examples
from training.recipe import Recipe, SetRecipe
from training.recipe_file import read_recipe
from training.simulator.footage import CLASSES
from training.start import _as_recipe_says
from training.team import Team
from training.trainer import LOG_NAME, train

ALONE = Team(torch.device("cpu"))


@pytest.fixture(autouse=True)
def quick_anchors(monkeypatch):
    monkeypatch.setattr("training.anchors.SAMPLED_FRAMES", 16)


@pytest.fixture
def recipe(simulated):
    return Recipe(
        CLASSES,
        (SetRecipe(simulated, CLASSES),),
        pretrained_backbone=False,
        input_size=128,
        crop_size=96,
        batch=4,
        epochs=3,
        finish_share=0.4,
    )


def examples_of(recipe):
    return load_examples(recipe.sets[0], recipe.classes)


def test_a_resumed_run_ends_with_exactly_the_weights_of_an_unbroken_one(recipe, tmp_path):
    examples = examples_of(recipe)
    train(recipe, examples, tmp_path / "unbroken", ALONE)
    legs = 1
    while not train(recipe, examples, tmp_path / "broken", ALONE, should_stop=lambda: True)[1]:
        legs += 1
    unbroken, broken = (load_checkpoint(tmp_path / name) for name in ("unbroken", "broken"))
    assert legs == unbroken.position.steps == 6
    assert {count.item() for count in broken.average.buffers() if count.ndim == 0} == {6}
    for name in ("network", "average"):
        torch.testing.assert_close(
            getattr(broken, name).state_dict(), getattr(unbroken, name).state_dict(), rtol=0, atol=0
        )


def test_frozen_statistics_stay_as_the_starting_model_had_them(recipe, model, tmp_path):
    recipe = replace(recipe, start_from=EDGE_MODEL, frozen_statistics=True, epochs=1)
    before, after = load_network(model), train(recipe, examples_of(recipe), tmp_path, ALONE)[0].network
    torch.testing.assert_close(dict(after.named_buffers()), dict(before.named_buffers()), rtol=0, atol=0)
    assert not torch.equal(after.predictors()[0].weight, before.predictors()[0].weight)


def test_a_run_is_averaged_only_with_a_model_of_its_own_shape(recipe, model, tmp_path):
    tuning = replace(recipe, start_from=EDGE_MODEL, input_size=608, finish_share=0, epochs=1)
    tuned = train(tuning, examples_of(tuning), tmp_path / "run", ALONE)[0].average
    models.export(str(tmp_path / "run"), tmp_path / "mean", average_with=EDGE_MODEL)
    own, start, mean = (
        each.predictors()[0].weight for each in (tuned, *map(load_network, (model, open_model(tmp_path / "mean"))))
    )
    torch.testing.assert_close(mean - start, (own - start) / 2, rtol=0.05, atol=1e-7)
    train(recipe, examples_of(recipe), tmp_path / "other", ALONE, should_stop=lambda: True)
    with pytest.raises(SettingsError, match="another network"):
        models.export(str(tmp_path / "other"), tmp_path / "mixed", average_with=EDGE_MODEL)


@pytest.mark.parametrize(("classes", "kept"), [(CLASSES, 0.5), ((*CLASSES, "cone"), 1)], ids=["same", "one more"])
def test_a_recipe_can_average_its_model_with_a_start_of_the_same_classes(simulated, model, tmp_path, classes, kept):
    settings = {"classes": classes, "sets": [{"path": str(simulated), "complete": CLASSES}], "epochs": 50}
    settings |= {"start_from": EDGE_MODEL, "average_with_start": True, "crop_size": 96, "batch": 2}
    (tmp_path / "recipe.yaml").write_text(json.dumps(settings | {"optimiser": {"warmup_steps": 0}}))
    train_command(tmp_path / "recipe.yaml", tmp_path / "run", minutes=1e-6)
    networks = (
        load_checkpoint(tmp_path / "run").average,
        *map(load_network, (model, open_model(tmp_path / "run/model"))),
    )
    own, start, made = (next(each.neck.parameters()) for each in networks)
    assert not torch.equal(own, start)
    torch.testing.assert_close(made - start, kept * (own - start), rtol=0.05, atol=1e-6)


def test_a_time_budget_ends_the_run(recipe, tmp_path):
    checkpoint, finished = train(replace(recipe, epochs=1e6, minutes=0.01), examples_of(recipe), tmp_path, ALONE)
    assert finished
    assert json_lines(tmp_path / LOG_NAME)[-1]["seconds"] == checkpoint.position.seconds >= 0.6
    assert all(line["seconds"] < 0.6 for line in json_lines(tmp_path / LOG_NAME)[:-1])


def test_wide_crops_are_refused_for_a_network_that_needs_sides_in_multiples_of_64(recipe):
    deep = ModelSpec("darknet", "darknet", CLASSES, ((9, 9),), 128, own_levels=(Level(64, 1, 1),))
    wide = replace(recipe, crop_size=128, augmentation=replace(recipe.augmentation, wide=0.5))
    with pytest.raises(SettingsError, match="leave out `wide`"):
        _as_recipe_says(deep, wide)


def test_a_run_is_not_taken_over_by_a_recipe_for_other_classes(recipe, tmp_path):
    train(recipe, examples_of(recipe), tmp_path, ALONE, should_stop=lambda: True)
    with pytest.raises(SettingsError, match="another `classes`"):
        train(replace(recipe, classes=CLASSES[::-1]), examples_of(recipe), tmp_path, ALONE)


def test_the_yolov4_recipe_lowers_its_loss(recipe, tmp_path, monkeypatch):
    monkeypatch.setattr("training.trainer.save_checkpoint", lambda *_: None)  # it would be a gigabyte
    published = read_recipe(ROOT / "configs/train-yolov4.yaml")
    assert (published.input_size, published.batch, published.epochs, published.optimiser.learning_rate) == (
        608,
        4,
        100,
        0.001,
    )
    small = replace(
        published,
        sets=recipe.sets,
        input_size=96,
        crop_size=96,
        epochs=5,
        optimiser=replace(published.optimiser, warmup_steps=2),
    )
    train(small, examples_of(small), tmp_path, ALONE)
    losses = [line["box"] + line["objectness"] + line["classes"] for line in json_lines(tmp_path / LOG_NAME)]
    assert np.mean(losses[-3:]) < 0.9 * np.mean(losses[:3])


@pytest.fixture
def recipe_file(simulated, tmp_path):
    frames = {"path": str(simulated), "complete": CLASSES}
    settings = {
        "classes": CLASSES,
        "sets": [frames],
        "val": [frames],
        "start_from": EDGE_MODEL,
        "crop_size": 128,
        "finish_share": 0,
        "batch": 4,
        "epochs": 2,
    }
    (tmp_path / "site.yaml").write_text(json.dumps(settings))
    return tmp_path / "site.yaml"


def test_train_export_and_evaluate_on_the_command_line(recipe_file, simulated, tmp_path):
    assert "Paused" in palletwatch("train", recipe_file, "--minutes", 1e-6, cwd=tmp_path).stderr
    finished = palletwatch("train", recipe_file, cwd=tmp_path)
    assert "from step 1" in finished.stderr and "AP50:95" in finished.stdout
    models.export(str(tmp_path / "runs/site"), tmp_path / "mine", recipe_file)
    assert open_model(tmp_path / "mine").spec == open_model(tmp_path / "runs/site/model").spec
    (figures,) = json.loads(
        palletwatch("evaluate", simulated, "--model", "mine", "--json", cwd=tmp_path).stdout
    ).values()
    assert list(figures) == list(CLASSES) and figures["goods"]["ap50"] > 0.5

    assert "not an empty folder" in error_of("export", "runs/site", "--out", "mine", cwd=tmp_path, status=2)
    (tmp_path / "runs/site" / CHECKPOINT_NAME).write_bytes(b"rubbish")
    with pytest.raises(PalletwatchError, match="is damaged"):
        load_checkpoint(tmp_path / "runs/site")


TEAM_MEMBER = """
import sys, torch
from pathlib import Path
from training.packing import read_pack
from training.team import join_team
from training.trainer import train
with join_team() as team:
    # As on machines that share no disk, only the first process sees the run so far.
    run = Path(f"{sys.argv[2]}{team.rank or ''}")
    checkpoint, _ = train(*read_pack(Path(sys.argv[1])), run, team)
    state = [checkpoint.position.steps, checkpoint.network.state_dict(), checkpoint.average.state_dict()]
    torch.save(state, run.with_name(f"{team.rank}.pt"))
"""
BARE = """
import runpy, sys
for name in "av cuda onnxruntime openvino platformdirs pydantic PyQt6 ruamel supervision transformers typer".split():
    sys.modules[name] = None
sys.argv = sys.argv[1:]
runpy.run_module(sys.argv[0], run_name="__main__")
"""


def test_a_pack_fits_its_size_and_trains_on_a_bare_machine_then_under_torchrun_to_the_same_weights(
    recipe_file, tmp_path
):
    pack = tmp_path / "pack"
    limit = (open_model(EDGE_MODEL).path / "weights.safetensors").stat().st_size + 150_000
    palletwatch("pack", recipe_file, "--out", pack, "--megabytes", limit / 1e6)
    assert sum(file.stat().st_size for file in pack.rglob("*.*")) <= limit
    leg = run(sys.executable, "-c", BARE, "training.leg", pack, tmp_path / "run", "--minutes", 1e-6)
    assert leg.stdout.strip() == "Paused at step 1.", leg.stderr

    (tmp_path / "member.py").write_text(TEAM_MEMBER)
    torchrun = (
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={free_port()}",
    )
    team = run(
        *torchrun,
        tmp_path / "member.py",
        pack,
        tmp_path / "run",
        PYTHONPATH=str(ROOT),
        GLOO_SOCKET_IFNAME="lo",
        CUDA_VISIBLE_DEVICES="",
    )
    assert team.returncode == 0, team.stderr
    torch.testing.assert_close(*(torch.load(tmp_path / f"{rank}.pt") for rank in (0, 1)), rtol=0, atol=0)
    assert [line["steps"] for line in json_lines(tmp_path / "run" / LOG_NAME)] == [1, 2, 3, 4]


def test_the_gpu_script_rehearses_on_a_bare_machine():
    done = run(sys.executable, "-c", BARE, "benchmarks.gpu", "--rehearse", CUDA_VISIBLE_DEVICES="")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "yolov4, torch fp32: " in done.stdout and "training: box loss" in done.stdout
