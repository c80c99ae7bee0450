"""Flat boxes on the floor of a camera whose calibration is known, for testing rules."""

import cv2
import numpy as np

from benchmarks.traffic import SIZE, Detected, final_events
from realtime.config.rules import Rules
from training.simulator.footage import CLASSES

CORNERS = {(0.1, 0.95): (0, 0), (0.9, 0.95): (8, 0), (0.7, 0.4): (8, 12), (0.3, 0.4): (0, 12)}
FLOOR = [{"image": list(image), "metres": list(metres)} for image, metres in CORNERS.items()]
TO_PIXELS = cv2.getPerspectiveTransform(
    np.float32(list(CORNERS.values())), np.float32(list(CORNERS)) * np.float32(SIZE)
)
SIDES_M = {"pallet": (1.2, 0.3), "goods": (1.0, 0.8), "worker": (0.55, 1.7), "forklift": (2.2, 2.1)}


def pixel(x, y):
    return cv2.perspectiveTransform(np.array([[[x, y]]], float), TO_PIXELS)[0, 0]


def image(x, y):
    return (pixel(x, y) / SIZE).tolist()


def box(name, x, y, raised=0, height=None):
    (u, v), scale = pixel(x, y), pixel(x + 1, y)[0] - pixel(x, y)[0]
    width, height = SIDES_M[name][0], height or SIDES_M[name][1]
    return name, [u - width / 2 * scale, v - (raised + height) * scale, u + width / 2 * scale, v - raised * scale]


def driven(x, y):
    return [box("forklift", x, y), box("worker", x, y, raised=0.7, height=1.1)]


def along(time_s, *stops):
    """The place at a time, on a way through (time, x, y) stops."""
    times, xs, ys = zip(*stops, strict=True)
    return np.interp(time_s, times, xs), np.interp(time_s, times, ys)


def frames(cast, seconds, fps=15, jitter=0.015, missed=0.1, seed=0):
    """`cast` gives the boxes at a time."""
    rng = np.random.default_rng(seed)
    for time_s in np.arange(0, seconds, 1 / fps) + rng.uniform(0, 0.4 / fps, len(np.arange(0, seconds, 1 / fps))):
        kept = [(index, *each) for index, each in enumerate(cast(time_s)) if each and rng.random() >= missed]
        xyxy = np.array([each[2] for each in kept]).reshape(-1, 4)
        xyxy = (xyxy + rng.normal(0, jitter, xyxy.shape) * np.tile(xyxy[:, 2:] - xyxy[:, :2], 2)).clip(0, SIZE * 2)
        inside = (xyxy[:, 2:] - xyxy[:, :2]).min(axis=1) > 4
        class_id = np.array([CLASSES.index(each[1]) for each in kept], int)[inside]
        identity = np.array([each[0] for each in kept], int)[inside]
        yield Detected(float(time_s), xyxy[inside], class_id, np.ones(len(class_id), bool), identity)


def events_of(rules, cast, seconds, **noise):
    return final_events(Rules.model_validate({"floor": FLOOR, **rules}), frames(cast, seconds, **noise))


def stored_lines(cast, seconds, source="dock", **noise):
    return [
        {
            "source": source,
            "frame": index,
            "time": frame.time_s,
            "width": SIZE[0],
            "height": SIZE[1],
            "detections": [
                {"class": CLASSES[class_id], "confidence": 0.9, "xyxy": xyxy, "track_id": None}
                for class_id, xyxy in zip(frame.class_id, frame.xyxy.round(1).tolist(), strict=True)
            ],
        }
        for index, frame in enumerate(frames(cast, seconds, **noise))
    ]
