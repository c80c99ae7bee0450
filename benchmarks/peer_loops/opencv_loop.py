"""The usual YOLOv4 program: VideoCapture and OpenCV 4's Darknet reader.  python opencv_loop.py CLIP CFG WEIGHTS"""

import json
import sys
import time

import cv2

clip, cfg, weights = sys.argv[1:]
model = cv2.dnn.DetectionModel(weights, cfg)
model.setInputParams(scale=1 / 255, size=(608, 608), swapRB=True)
capture = cv2.VideoCapture(clip)
model.detect(capture.read()[1], 0.35, 0.45)
frames, detecting_s, started = 0, 0.0, time.perf_counter()
while (frame := capture.read()[1]) is not None:
    read_at = time.perf_counter()
    model.detect(frame, 0.35, 0.45)
    frames, detecting_s = frames + 1, detecting_s + time.perf_counter() - read_at
seconds = time.perf_counter() - started
stages = {"read": 1000 * (seconds - detecting_s) / frames, "detect": 1000 * detecting_s / frames}
print(json.dumps({"fps": frames / seconds, "stages_ms": stages}))
