"""Every check and timing that needs a card, in a few minutes and with little installed but PyTorch.

    python -m benchmarks.gpu [--rehearse]

A rehearsal runs the same code on the CPU, briefly, and measures nothing about a card.
"""

import argparse
import importlib.util
import json
import os
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from engines.agreement import agree, probe_frames
from engines.backends.protocol import LANES, Backend
from engines.backends.tensorrt.backend import TensorRtBackend
from engines.backends.torch import TorchBackend
from engines.model_folder import EDGE_MODEL, LARGE_MODEL, ModelFolder, open_model, write_model
from engines.networks.storage import graph_file, load_network, weights_file
from engines.networks.yolo import Yolo
from training.datasets.examples import load_examples
from training.recipe import Optimiser, Recipe, SetRecipe
from training.simulator.footage import CLASSES, write_training_set
from training.team import join_team
from training.trainer import LOG_NAME, train


def start(engine: str, model: ModelFolder, precision: str) -> Backend:
    if engine == "torch":
        return TorchBackend(model, [precision])
    return TensorRtBackend(model, [precision], reference=TorchBackend(model, ["fp32"]))


def check_boxes(engine: str, precision: str, model_name: str = EDGE_MODEL) -> str:
    """A bundled model against plain PyTorch on the CPU: two shapes, whole batches, and single frames in turn."""
    model = open_model(model_name)
    network = load_network(model)
    with closing(start(engine, model, precision)) as backend:
        for canvas in (model.spec.canvases[0], model.spec.canvases[-1]):
            frames = probe_frames(canvas)
            with torch.inference_mode():
                expected = network(torch.from_numpy(frames)).numpy()
            singly = np.concatenate([backend.infer(frame[None]) for frame in frames])
            if not (agree(backend.infer(frames), expected, precision) and agree(singly, expected, precision)):
                raise AssertionError(f"the boxes at {canvas} disagree with the CPU's")
    return "agrees with the CPU"


def check_training(folder: Path, steps: int, size: int) -> str:
    """A run that is stopped half way and resumed must lower its loss."""
    write_training_set(folder / "frames", 6)
    frames = SetRecipe(folder / "frames", CLASSES)
    recipe = Recipe(
        CLASSES, (frames,), pretrained_backbone=False, crop_size=size, finish_share=0, batch=6, epochs=steps
    )
    recipe = replace(recipe, optimiser=Optimiser(backbone_factor=1, warmup_steps=3))
    examples, counter = load_examples(frames, CLASSES), iter(range(steps))
    with join_team() as team:
        train(recipe, examples, folder / "run", team, lambda: next(counter) >= steps // 2)
        position = train(recipe, examples, folder / "run", team)[0].position
    losses = [json.loads(line)["box"] for line in (folder / "run" / LOG_NAME).read_text().splitlines()]
    first, last = np.mean(losses[: steps // 4]), np.mean(losses[-steps // 4 :])
    if not last < first:
        raise AssertionError(f"the box loss went from {first:.2f} to {last:.2f}")
    return f"box loss {first:.2f} to {last:.2f}, {position.frames / position.seconds:.0f} frames a second"


def frames_per_second(infer: Callable[[], object], batch: int, seconds: float, lanes: int) -> float:
    infer()
    started = time.perf_counter()

    def repeat(_: int) -> int:
        calls = 0
        while not calls or time.perf_counter() - started < seconds:
            infer()
            calls += 1
        return calls

    with ThreadPoolExecutor(lanes) as pool:
        return sum(pool.map(repeat, range(lanes))) * batch / (time.perf_counter() - started)


def time_backend(engine: str, model: ModelFolder, precision: str, seconds: float) -> str:
    """From a letterboxed square frame on the host to candidates on the host."""
    frame, rates = probe_frames(model.spec.canvases[-1])[:1], []
    with closing(start(engine, model, precision)) as backend:
        for batch in sorted({1, (backend.max_batch + 1) // 2, backend.max_batch}):
            rate = frames_per_second(partial(backend.infer, frame.repeat(batch, 0)), batch, seconds, LANES)
            rates.append(f"{rate:.1f} fps at batch {batch}")
    return ", ".join(rates)


def time_plain_loop(model: ModelFolder, seconds: float) -> str:
    """The same work as most programs do it: one frame at a time, with no folding and no replay."""
    device, dtype = ("cuda", torch.float16) if torch.cuda.is_available() else ("cpu", torch.float32)
    network = load_network(model).to(device, dtype)
    frame = torch.from_numpy(probe_frames(model.spec.canvases[-1])[:1])
    infer = torch.inference_mode()(lambda: network(frame.to(device)).cpu())
    return f"{frames_per_second(infer, 1, seconds, 1):.1f} fps at batch 1"


def untrained_yolov4(folder: Path, size: int, with_graph: bool = True) -> ModelFolder:
    """Good for building and timing only: it finds nothing."""
    network = Yolo(replace(open_model(EDGE_MODEL).spec, architecture="yolov4", head="darknet", input_size=size))
    return write_model(folder, network.spec, {**weights_file(network), **(graph_file(network) if with_graph else {})})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rehearse", action="store_true")
    rehearsing = parser.parse_args().rehearse
    if not rehearsing and not torch.cuda.is_available():
        sys.exit("PyTorch finds no CUDA card; use --rehearse to try the script on the CPU.")
    print("CPU rehearsal" if rehearsing else torch.cuda.get_device_name(), f"with PyTorch {torch.__version__}")
    has_tensorrt = not rehearsing and any(map(importlib.util.find_spec, ("tensorrt", "tensorrt_rtx")))
    engines = ["torch", "tensorrt"] if has_tensorrt else ["torch"]
    if not has_tensorrt:
        print("tensorrt: not run")
    precisions, seconds, size = (["fp32"], 0.1, 128) if rehearsing else (["fp32", "fp16"], 2.0, 608)

    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PALLETWATCH_CACHE"] = scratch
        models = {
            EDGE_MODEL: open_model(EDGE_MODEL),
            "yolov4": untrained_yolov4(Path(scratch, "yolov4"), size, has_tensorrt),
        }
        jobs = {f"{engine} {each}": partial(check_boxes, engine, each) for engine in engines for each in precisions}
        if not rehearsing:  # too slow on a CPU
            models[LARGE_MODEL] = open_model(LARGE_MODEL)
            for engine in engines:
                jobs[f"{LARGE_MODEL}, {engine} fp16 parity"] = partial(check_boxes, engine, "fp16", LARGE_MODEL)
        for name, model in models.items():
            jobs[f"{name}, plain loop"] = partial(time_plain_loop, model, seconds)
            for engine in engines:
                jobs[f"{name}, {engine} {precisions[-1]}"] = partial(
                    time_backend, engine, model, precisions[-1], seconds
                )
        jobs["training"] = partial(check_training, Path(scratch), 40 if rehearsing else 200, size)
        for name, job in jobs.items():
            try:
                print(f"{name}: {job()}", flush=True)
            except Exception:  # the card's time is short, so one failure mustn't cost the other results
                failures += 1
                print(f"{name}: FAILED\n{traceback.format_exc()}", flush=True)
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
