"""Darknet networks against OpenCV 4's reader, and seeded weights for networks whose trained ones aren't at hand.

    python -m benchmarks.darknet seed CFG FOLDER [--size 608 352] [--int8]
    python -m benchmarks.darknet compare CFG... --opencv PYTHON

PYTHON is the interpreter of an environment with OpenCV 4, since OpenCV 5 reads no Darknet files.
"""

import argparse
import subprocess
import sys
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from engines.agreement import probe_frames
from engines.darknet.importing import read_cfg
from engines.darknet.network import Darknet
from engines.darknet.published import ANCHORS
from engines.darknet.weights import file_tensors, read_weights, write_weights
from engines.model_folder import GRAPH_NAME, ModelFolder, graph_name, write_model
from engines.networks.architectures import build_network
from engines.networks.network import Network
from engines.networks.storage import save_network
from engines.selection import open_backend
from training.int8 import ATTEMPTS
from training.quantising.graph import quantise

# OpenCV reports class scores of 0.2 or less as nothing.
LEAST_CONFIDENCE = 0.21
MAX_EDGE_PX, MAX_CONFIDENCE_GAP = 0.5, 0.002
OPENCV = """
import sys, cv2, numpy
cfg, weights, frame, out = sys.argv[1:]
network = cv2.dnn.readNetFromDarknet(cfg, weights)
network.setInput(cv2.dnn.blobFromImage(numpy.load(frame), 1 / 255))
numpy.save(out, numpy.concatenate(network.forward(network.getUnconnectedOutLayersNames())))
"""


@torch.no_grad()
def write_seeded_weights(cfg: Path, weights: Path, seed: int = 0) -> None:
    """Random weights whose normalisations have seen pictures, so that a frame gives some hundreds of boxes."""
    torch.manual_seed(seed)
    network = Darknet(read_cfg(cfg))
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
            layer.weight.uniform_(0.2, 0.5)
            layer.bias.normal_(0.3, 0.2)
    maps = network.maps(torch.from_numpy(probe_frames((256, 256))[:1]))
    for predictor, output in zip(network.predictors(), maps, strict=True):
        weight, bias = predictor.parameters()
        mean, deviation = output.mean(dim=(0, 1, 2)) - bias, output.std(dim=(0, 1, 2))
        # The mean and the spread of each box value, of objectness, and of the classes.
        wanted = torch.tensor([[0, 0.5]] * 4 + [[-3, 1]] + [[-1, 1]] * len(network.spec.classes))
        centre, spread = wanted.repeat(len(bias) // len(wanted), 1).T
        weight.mul_((spread / deviation).view(-1, 1, 1, 1))
        bias.copy_(centre - mean * spread / deviation)
    write_weights(weights, file_tensors(network))


def seeded_model(cfg: Path, folder: Path, canvas: tuple[int, int] | None = None, int8: bool = False) -> ModelFolder:
    """For timing only: the imported network, with `seeded.weights` in its folder. The INT8 graph is not judged."""
    folder.mkdir(parents=True)
    write_seeded_weights(cfg, weights := folder / "seeded.weights")
    spec = read_cfg(cfg)
    network = Darknet(replace(spec, canvas=canvas or spec.canvas))
    read_weights(weights, file_tensors(network))
    model = save_network(network, folder)
    if not int8:
        return model
    frames = list(probe_frames(model.spec.canvases[0])[:, None])
    graph = quantise(model.read(GRAPH_NAME), frames, "openvino", ATTEMPTS[0])
    return write_model(folder, model.spec, {**model.files(), graph_name("openvino", "int8"): graph})


def networks_for(cfg: Path, weights: Path) -> list[Network]:
    """The imported network and, for a file that is named after one, our own architecture with the same weights."""
    spec = read_cfg(cfg)
    specs = [spec]
    if cfg.stem in ANCHORS:
        specs.append(replace(spec, architecture=cfg.stem, anchors=ANCHORS[cfg.stem], cfg="", own_levels=()))  # type: ignore[arg-type]
    networks = [build_network(each).eval() for each in specs]
    for network in networks:
        read_weights(weights, file_tensors(network))
    return networks


def opencv_candidates(python: Path, cfg: Path, weights: Path, frame: NDArray[np.uint8]) -> NDArray[np.float32]:
    with tempfile.TemporaryDirectory() as scratch:
        given, taken = Path(scratch, "frame.npy"), Path(scratch, "rows.npy")
        np.save(given, frame)
        subprocess.run([python, "-I", "-c", OPENCV, cfg, weights, given, taken], check=True)
        rows = np.load(taken)
    size = frame.shape[1::-1]
    centre, half, scores = rows[:, :2] * size, rows[:, 2:4] * size / 2, rows[:, 5:]
    return np.column_stack([centre - half, centre + half, scores.max(axis=1), scores.argmax(axis=1)])


def largest_gaps(ours: NDArray[np.float32], theirs: NDArray[np.float32]) -> tuple[int, float, float]:
    """How many confident boxes they have, and the worst edge and confidence gap to a partner, looking both ways."""
    least = max(LEAST_CONFIDENCE, float(ours[:, 4].min()) + MAX_CONFIDENCE_GAP)
    gaps = []
    for these, others in ((ours, theirs), (theirs, ours)):
        for row in these[these[:, 4] >= least]:
            gap = np.abs(others - row)
            gaps.append(gap[(gap[:, :4].max(axis=1) + 1000 * gap[:, 5]).argmin()])
    worst = np.max(gaps, axis=0)
    return int((theirs[:, 4] >= least).sum()), float(worst[:4].max()), float(worst[4])


def compare(cfg: Path, python: Path, scratch: Path) -> bool:
    """With the weights that lie beside the cfg, or else seeded ones. Ours run as exported, on OpenVINO."""
    if not (weights := cfg.with_suffix(".weights")).is_file():
        write_seeded_weights(cfg, weights := scratch / "seeded.weights")
    networks, agreed = networks_for(cfg, weights), True
    frames = probe_frames(networks[0].spec.canvases[0])[:1]
    theirs = opencv_candidates(python, cfg, weights, frames[0])
    for network in networks:
        with closing(open_backend(save_network(network, scratch / "model"), "openvino")) as backend:
            count, edge_px, confidence = largest_gaps(backend.infer(frames)[0], theirs)
        print(
            f"| {cfg.name} | `{network.spec.architecture}` | {count} | {edge_px:.3f} | {confidence:.5f} |", flush=True
        )
        agreed &= edge_px <= MAX_EDGE_PX and confidence <= MAX_CONFIDENCE_GAP
    return agreed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    seed, comparison = commands.add_parser("seed"), commands.add_parser("compare")
    seed.add_argument("cfg", type=Path)
    seed.add_argument("folder", type=Path)
    seed.add_argument("--size", type=int, nargs=2, metavar=("WIDTH", "HEIGHT"))
    seed.add_argument("--int8", action="store_true")
    comparison.add_argument("cfgs", type=Path, nargs="+")
    comparison.add_argument("--opencv", type=Path, required=True)
    arguments = parser.parse_args()
    if arguments.command == "seed":
        if arguments.folder.exists():
            sys.exit(f"{arguments.folder} exists already; give another name.")
        seeded_model(arguments.cfg, arguments.folder, arguments.size and tuple(arguments.size), arguments.int8)
        return
    print("| File | Run as | Boxes | Largest edge gap (px) | Largest confidence gap |\n|---|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        agreed = [compare(cfg, arguments.opencv, Path(scratch)) for cfg in arguments.cfgs]
    sys.exit(not all(agreed))


if __name__ == "__main__":
    main()
