"""Simulated clips, and labelled frames for training."""

from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

import cv2

from engines.images import Rgb
from training.datasets.coco import ANNOTATIONS_NAME, write_coco
from training.datasets.labels import Box, LabelledImage
from training.simulator.fork_view import render_fork_view
from training.simulator.render import Renderer, Sighting
from training.simulator.scene import LOOP_S, Scene
from training.simulator.traffic import Traffic

CLASSES = ("pallet", "goods", "worker", "forklift")
# Training scenes count up from the next seed, so the model has never seen the demo's.
DEMO_SEED = 0
FRAMES_PER_SCENE = 4
FORK_VIEWS_PER_SCENE = 4
MIN_VISIBLE = 0.25


def clip_frames(seed: int, size: tuple[int, int], fps: int) -> Iterator[tuple[float, Rgb]]:
    """One loop of a scene, as times and frames."""
    renderer = Renderer(Scene(seed), size)
    for index in range(round(LOOP_S * fps)):
        yield index / fps, renderer.frame(index / fps)[0]


def _training_frames(size: tuple[int, int]) -> Iterator[tuple[Rgb, list[Sighting]]]:
    """Each seed gives a stocked warehouse and a close-up (every third: through traffic), then fork-height views."""
    moments = [LOOP_S * moment / FRAMES_PER_SCENE for moment in range(FRAMES_PER_SCENE)]
    for seed in count(DEMO_SEED + 1):
        if seed % 3 == 0:
            renderer = Renderer(Traffic(seed, 3 * LOOP_S), size)
            yield from (renderer.frame(time_s) for time_s in range(3, round(3 * LOOP_S), 6))
        else:
            scene = Scene(seed)
            yield from map(Renderer(scene, size).frame, moments[:-1])
            scene.look_closely()
            yield Renderer(scene, size).frame(moments[-1])
        for index in range(FORK_VIEWS_PER_SCENE):
            yield render_fork_view(seed * FORK_VIEWS_PER_SCENE + index, size)


def write_training_set(folder: Path, frames: int, size: tuple[int, int] = (608, 342)) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    images = {}
    for index, (rgb, sightings) in enumerate(islice(_training_frames(size), frames)):
        name = f"{index:05}.jpg"
        (folder / name).write_bytes(cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))[1].tobytes())
        images[name] = LabelledImage(
            *size, [Box(each.kind, each.xyxy, each.visible < MIN_VISIBLE) for each in sightings]
        )
    write_coco(folder / ANNOTATIONS_NAME, CLASSES, images, "Simulated frames with exact boxes.")
