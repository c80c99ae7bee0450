"""Ultralytics' own video loop, YOLO26n at 608x352 on OpenVINO.  python ultralytics_loop.py CLIP FOLDER fp32|int8

The network is built from its YAML, so it finds nothing, and its loop has no boxes to spend time on.
"""

import json
import os
import sys
import time
from pathlib import Path

clip, folder, precision = sys.argv[1:]
os.chdir(folder)
os.environ.update(YOLO_CONFIG_DIR=folder, YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", NNCF_CI="1")
sys.modules["openvino_telemetry"] = None

import cv2
from ultralytics import YOLO, settings

settings.update(sync=False)
SIZE = (352, 608)
exported = Path(f"{precision}_openvino_model")
if not exported.exists():
    Path("images").mkdir(exist_ok=True)
    capture = cv2.VideoCapture(clip)
    for number in range(8):
        cv2.imwrite(f"images/{number}.jpg", capture.read()[1])
    Path("data.yaml").write_text(json.dumps({"path": folder, "train": "images", "val": "images", "nc": 80}))
    quantised = {"int8": True, "data": "data.yaml"} if precision == "int8" else {}
    Path(YOLO("yolo26n.yaml").export(format="openvino", imgsz=SIZE, **quantised)).rename(exported)

results = YOLO(exported, task="detect").predict(clip, stream=True, imgsz=SIZE, verbose=False)
next(results)
started = time.perf_counter()
speeds = [result.speed for result in results]
seconds = time.perf_counter() - started
stages = {name: sum(each[name] for each in speeds) / len(speeds) for name in speeds[0]}
stages["read"] = 1000 * seconds / len(speeds) - sum(stages.values())
print(json.dumps({"fps": len(speeds) / seconds, "stages_ms": stages}))
