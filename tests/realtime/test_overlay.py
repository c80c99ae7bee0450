from itertools import combinations

import numpy as np
import supervision as sv

from realtime.outputs.overlay import place_labels


def test_among_150_boxes_labels_never_overlap_or_leave_the_picture_and_the_lone_worker_has_one():
    for seed in range(30):
        rng = np.random.default_rng(seed)
        corners = rng.uniform(0, (1270, 710), (150, 2))
        xyxy = np.float32(np.hstack([corners, np.minimum(corners + rng.uniform(5, 200, (150, 2)), (1280, 720))]))
        class_id = np.append(rng.integers(0, 2, 149), 2)
        names = np.array(["pallet", "goods", "worker"])[class_id]
        detections = sv.Detections(xyxy, confidence=np.full(150, 0.9), class_id=class_id, data={"class_name": names})
        labels = place_labels(detections, xyxy, (1280, 720), lambda text: (7 * len(text), 16))
        places = np.array([label.xyxy for label in labels])
        assert labels[0].text == "worker 90%" and len(labels) > 3
        assert (places >= 0).all() and (places[:, 2:] <= (1280, 720)).all()
        assert all(sv.box_iou_batch(a[None], b[None]).item() == 0 for a, b in combinations(places, 2))
