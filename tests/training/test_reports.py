import csv
import json

import numpy as np
import pytest
import supervision as sv
import torch
from PIL import Image
from torch.utils.flop_counter import FlopCounterMode

from engines.errors import SettingsError
from engines.networks.storage import load_network
from realtime import demo
from tests.support.command import ROOT, ffmpeg
from tests.training.commands import command
from training.datasets.labels import Box, LabelledImage, LabelledSet
from training.example import Example
from training.reports.anchor_fit import box_sizes, fit
from training.reports.comparison import as_csv, as_markdown
from training.reports.graph_cost import count_flops, count_parameters
from training.reports.mistakes import Mistakes

PALLET, GOODS, WORKER, FORKLIFT, BACKGROUND = range(5)


def squares(places):
    return np.float32([[20 * place, 0, 20 * place + 10, 10] for place in places])


def test_the_confusion_matrix_counts_only_what_the_labels_can_tell(detector):
    truth, mistakes = squares(range(4)), Mistakes(detector)
    ignored, complete = np.array([False, False, False, True]), np.float32([1, 0, 1, 1])
    example = Example(b"", truth, np.array([PALLET, WORKER, FORKLIFT, WORKER]), ignored, complete)
    places, class_id, confidence = zip(
        (0, WORKER, 0.99),  # on the pallet, but the pallet's own box pairs off first
        (0, PALLET, 0.9),
        (1, FORKLIFT, 0.9),  # the worker, taken for a forklift
        (3, WORKER, 0.9),  # in an ignored region
        (7, GOODS, 0.9),  # goods are not labelled here
        (2, FORKLIFT, 0.01),  # below the threshold
        strict=True,
    )
    mistakes.add(
        example, truth, sv.Detections(squares(places), confidence=np.array(confidence), class_id=np.array(class_id))
    )
    assert np.argwhere(mistakes.confusion).tolist() == [
        [PALLET, PALLET], [WORKER, FORKLIFT], [FORKLIFT, BACKGROUND], [BACKGROUND, WORKER]
    ]  # fmt: skip
    (worst,) = mistakes.worst
    assert (worst.missed.class_id.tolist(), worst.wrong.class_id.tolist()) == ([WORKER, FORKLIFT], [WORKER, FORKLIFT])


def test_flops_and_parameters_from_the_graph_are_pytorchs(model):
    network, canvas = load_network(model), np.zeros((352, 608, 3), np.uint8)
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        network(torch.from_numpy(canvas[None]))
    graph = model.graph("onnxruntime", "fp32")
    assert count_flops(graph, canvas) == counter.get_total_flops()
    assert count_parameters(graph) == pytest.approx(sum(each.numel() for each in network.parameters()), rel=0.02)


def test_compare_matches_classes_by_name_and_agrees_with_evaluate(simulated, model_copy, tmp_path):
    spec = model_copy / "model.json"
    spec.write_text(spec.read_text().replace('"worker"', '"person"').replace('"goods"', '"tin"'))
    arguments = ("compare", simulated, "--model", "warehouse-edge", "--model", model_copy, "--out", tmp_path / "table")
    assert command(*arguments, "--class", "person=worker") == (tmp_path / "table.md").read_text()
    (figures,) = json.loads(command("evaluate", simulated, "--json")).values()
    shared = np.mean([figures[name]["ap50"] for name in ("pallet", "worker", "forklift")])
    rows = csv.DictReader((tmp_path / "table.csv").read_text().splitlines())
    assert [row["AP50"] for row in rows] == [f"{shared:.3f}"] * 2
    with pytest.raises(SettingsError, match="exists already"):
        command(*arguments)


def test_a_models_name_stays_text_in_both_tables():
    rows = [{"model": "=a|*b*", "AP50": "0.5"}]
    assert as_markdown(rows).splitlines()[2] == r"| =a\|\*b\* | 0.5 |"
    assert as_csv(rows).splitlines()[1] == "'=a|*b*,0.5"


def test_anchors_are_fitted_in_the_inputs_pixels(tmp_path):
    image = LabelledImage(1216, 608, [Box("a", (0, 0, 20, 40))] * 3 + [Box("b", (0, 0, 200, 100))] * 2)
    labelled = LabelledSet(tmp_path, ("a", "b"), {"a.jpg": image})
    assert fit(box_sizes(labelled, 608, stretch=False), 2).anchors == ((10, 20), (100, 50))
    single = fit(box_sizes(labelled, 608, stretch=True), 1)
    assert (single.anchors, single.mean_iou, single.recall) == (((10, 40),), pytest.approx(0.616), 0.6)


def test_anchors_and_previews_take_any_class_name_and_replace_no_file(simulated, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command("dataset", "convert", simulated, "--to", "voc", "--out", "set", "--class", r"goods=_托盘 $\x$")
    (tmp_path / "anchors.png").write_text("mine")
    assert len(json.loads(command("anchors", "set", "--json"))["anchors"]) == 9
    command("dataset", "preview", "set", "--count", 1)
    assert (tmp_path / "anchors.png").read_text() == "mine"
    assert [Image.open(file).format for file in ("anchors-2.png", "preview/001-00000.jpg")] == ["PNG", "JPEG"]


def test_the_own_site_page_leads_from_a_video_to_a_model_and_its_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("training.reports.mistakes.WORST_PICTURES", 1)
    (tmp_path / "videos").mkdir()
    ffmpeg("-i", demo.CLIP, "-vf", "fps=1,scale=320:-2,setpts=5*PTS", "-frames:v", 5, "-r", 0.2, "videos/dock.mp4")
    page = (ROOT / "docs/own-site.md").read_text().replace("--count 64", "--count 1")
    for program, *arguments in (
        line.split() for line in page.splitlines() if line.startswith(("   palletwatch ", "   cp "))
    ):
        if program == "cp":
            recipe = (ROOT / arguments[0]).read_text().replace("epochs: 40", "epochs: 1").replace("416", "128")
            (tmp_path / arguments[1] / "train-own-site.yaml").write_text(recipe)
        elif arguments[0] == "view":
            command("detect", *arguments[1:], "--jsonl", "boxes.jsonl")
        else:
            command(*arguments)
    assert all(json.loads(line)["detections"] for line in (tmp_path / "boxes.jsonl").read_text().splitlines())
    report = tmp_path / "runs/train-own-site/report"
    assert all(Image.open(report / f"{name}.png").width > 400 for name in ("loss", "precision-recall", "confusion"))
    (figures,) = json.loads((report / "figures.json").read_text()).values()
    _, *rows, _ = csv.reader((report / "confusion.csv").read_text("utf-8-sig").splitlines())
    labelled = {name: sum(map(int, counts)) for name, *counts in rows}
    assert all(labelled[name] == each["objects"] for name, each in figures.items())
