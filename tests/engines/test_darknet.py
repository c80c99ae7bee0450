import json
from contextlib import closing

import numpy as np
import pytest
import supervision as sv
import torch

from benchmarks.darknet import networks_for, write_seeded_weights
from engines.agreement import probe_frames
from engines.darknet.importing import import_darknet
from engines.detector import Detector
from engines.errors import SettingsError
from engines.images import ArrayImage, read_image
from engines.letterbox import place
from engines.model_folder import open_model
from engines.networks.storage import save_network
from engines.selection import open_backend
from tests.engines import every_layer
from tests.support.command import error_of, palletwatch

# The best box of each level, from OpenCV 4.14's Darknet reader, without and with `new_coords`.
FROM_OPENCV = [
    [[-15.1047, 24.8466, 31.1734, 86.888, 0.3072, 1], [7.6213, 3.6258, 48.3853, 37.5322, 0.2589, 1]],
    [[-14.8175, 24.8818, 30.8862, 86.8528, 0.3072, 1], [7.7393, 5.8083, 48.2674, 35.3497, 0.2589, 1]],
]
CFG, WEIGHTS, NAMES = every_layer.cfg(), every_layer.weights(), "pallet\nfork lift\n"


@pytest.fixture
def imported(tmp_path):
    def load(cfg=CFG, weights=WEIGHTS, names=NAMES):
        paths = [tmp_path / f"net.{suffix}" for suffix in ("cfg", "weights", "names")]
        for path, content in zip(paths, (cfg, weights, names), strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return import_darknet(*paths)

    return load


def test_yolo_fastest_gives_the_boxes_that_opencv_gives(shared, tmp_path):
    files = [shared / f"darknet/yolo-fastest-1.1.{suffix}" for suffix in ("cfg", "weights")]
    command = ("import-darknet", *files, "--names", shared / "darknet/coco.names", "--out", tmp_path / "model")
    palletwatch(*command)
    assert "not an empty folder" in error_of(*command, status=2)
    model = open_model(tmp_path / "model")
    with closing(open_backend(model, "openvino")) as backend:
        for name, boxes in json.loads((shared / "darknet/expected.json").read_text()).items():
            picture = ArrayImage(read_image(shared / "data/workers/val" / name))
            (found,) = Detector(model.spec, backend, 0.5).detect([picture])
            assert found.data["class_name"].tolist() == [box["class"] for box in boxes]
            np.testing.assert_allclose(found.confidence, [box["confidence"] for box in boxes], atol=0.002)
            expected = np.array([box["xyxy"] for box in boxes]).reshape(-1, 4)
            assert (sv.box_iou_batch(found.xyxy, expected).diagonal() > 0.99).all()


@pytest.mark.parametrize(("new_coords", "engine"), [(0, "openvino"), (1, "onnxruntime"), (1, "torch")])
def test_every_kind_of_layer_computes_what_opencv_does(imported, tmp_path, new_coords, engine):
    save_network(imported(every_layer.cfg(new_coords)), tmp_path / "model")
    with closing(open_backend(open_model(tmp_path / "model"), engine, "fp32")) as backend:
        (candidates,) = backend.infer(every_layer.frame()[None])
    for row in FROM_OPENCV[new_coords]:
        assert np.abs(candidates - row).max(axis=1).min() < 0.001


@pytest.mark.parametrize("name", ["yolov4", "yolov4-tiny", "yolov3"])
def test_our_architecture_computes_what_its_published_cfg_describes(shared, tmp_path, name):
    cfg, weights = shared / f"darknet/{name}.cfg", tmp_path / "seeded.weights"
    write_seeded_weights(cfg, weights)
    published, ours = networks_for(cfg, weights)
    weights.unlink()
    assert (ours.spec.levels, ours.spec.anchors) == (published.spec.levels, published.spec.anchors)
    frames = torch.from_numpy(probe_frames((96, 64))[:1])
    with torch.no_grad():
        torch.testing.assert_close(ours.maps(frames), published.maps(frames), atol=0.001, rtol=0.001)


def test_files_as_people_save_them_give_the_same_model(imported):
    cfg = "\ufeff# ours\n" + CFG.replace("=", " =\t").replace("classes", "; was 80\n\n  classes").replace(
        "\n", " # é\r\n"
    )
    messy = imported(cfg, every_layer.weights(version=(0, 1, 0)), "\ufeff# names\r\npallet \r\n\r\n fork lift\r\n\r\n")
    assert messy.spec == imported().spec
    assert (messy.spec.classes, messy.spec.canvases, messy.spec.resize) == (
        ("pallet", "fork lift"),
        [(96, 64)],
        "stretch",
    )
    torch.testing.assert_close(messy.state_dict(), imported().state_dict(), rtol=0, atol=0)


def test_a_network_that_was_trained_letterboxed_runs_letterboxed(imported):
    assert place((200, 200), imported(CFG.replace("[net]", "[net]\nletter_box=1")).spec).corner == (16, 0)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[avgpool]", "[reorg]", r"line 39: \[reorg\] is not a supported layer"),
        ("[yolo]", "[region]", r"\[region\] is not a supported layer"),
        ("activation=mish", "activation=plse", "activation=plse, which is not supported"),
        ("groups=8", "groups=8\nantialiasing=1", "antialiasing=1, which is not supported"),
        ("groups=8", "groups=3", "doesn't fit its input"),
        ("channels=3", "channels=1", "channels=1"),
        ("classes=2", "classes=3", "filters=21, but .* is 24"),
        ("mask=2,3", "mask=2,7", "for each entry of `mask`"),
        ("layers=-1,6", "layers=-1,60", "earlier layers"),
        ("width=96", "width=100", "multiples of 32"),
        ("width=96", "width=9999999", "from 32 to 4096"),
        ("size=3", "size=three", "size=three"),
        ("filters=8", "filters=65536", "over 100,000,000 weights|past 400,000,000"),
        ("[net]", "net", "line 1: 'net' is neither"),
        ("[avgpool]", "[dropout]\n" * 2000, "limit of 2000 layers"),
    ],
    ids=lambda value: value[:20],
)
def test_a_cfg_that_would_give_wrong_boxes_is_refused_by_name(imported, old, new, cause):
    with pytest.raises(SettingsError, match=cause):
        imported(CFG.replace(old, new))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"weights": WEIGHTS[:-4]}, f"net.weights has the wrong size: .* needs {len(WEIGHTS):,}"),
        ({"weights": WEIGHTS + b"\0"}, "net.weights has the wrong size"),
        ({"weights": b""}, "no Darknet header"),
        ({"weights": b"<!DOCTYPE html><html>"}, "no Darknet header"),
        ({"weights": WEIGHTS[:-4] + np.float32("nan").tobytes()}, "impossible numbers in convolution 8"),
        ({"names": "pallet\n"}, "lists 1 names, but .* classes=2"),
        ({"names": "pallet\npallet\n"}, "'pallet' twice"),
        ({"names": "kö\nb\n".encode("latin-1")}, "not UTF-8"),
        ({"cfg": WEIGHTS}, "give a Darknet .cfg file"),
        ({"cfg": "[net]\nwidth=32\nheight=32\n"}, r"no \[yolo\] layer"),
    ],
)
def test_files_that_do_not_belong_together_are_refused_by_name(imported, change, cause):
    with pytest.raises(SettingsError, match=cause):
        imported(**change)
