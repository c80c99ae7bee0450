"""The `trackers` package's ByteTrack over stored boxes.  python trackers_loop.py BOXES.json"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import supervision as sv
from trackers import ByteTrackTracker

answers, seconds = [], 0.0
for clip in json.loads(Path(sys.argv[1]).read_text()):
    # Its buffer is counted in frames at 30 fps: this is the 3 s that Palletwatch allows.
    tracker, ids = ByteTrackTracker(lost_track_buffer=90, frame_rate=clip["fps"]), []
    for xyxy, class_id, strong in clip["frames"]:
        boxes = sv.Detections(
            np.array(xyxy).reshape(-1, 4),
            confidence=np.where(strong, 0.9, 0.3),
            class_id=np.array(class_id, int),
            data={"row": np.arange(len(class_id))},
        )
        started = time.perf_counter()
        tracked = tracker.update(boxes)
        seconds += time.perf_counter() - started
        ids.append(own := [-1] * len(class_id))
        for row, track_id in zip(tracked.data.get("row", []), tracked.tracker_id, strict=True):
            own[row] = int(track_id)
    answers.append(ids)
print(json.dumps({"ids": answers, "seconds": seconds}))
