"""A detector now and then boxes one thing twice, as a whole and in part. Only the older track may count."""

import numpy as np

from realtime.analytics.scene import Scene

# The share of the smaller box that lies in the other: a track that starts above the first figure is a double,
# until it falls below the second.
NESTED, APART = 0.75, 0.4


class Doubles:
    def __init__(self) -> None:
        self._newest_id, self._ids = 0, np.empty(0, np.int64)

    def mark(self, scene: Scene) -> None:
        """Set the scene's `double`."""
        is_new = scene.id > self._newest_id
        if not len(self._ids) and not is_new.any():
            return
        self._newest_id = int(scene.id.max(initial=self._newest_id))
        rows, others = np.flatnonzero(is_new | np.isin(scene.id, self._ids)), np.flatnonzero(scene.present)
        own, other = scene.xyxy[rows].T[..., None], np.ascontiguousarray(scene.xyxy[others].T)
        width, height = (np.minimum(own[2:], other[2:, None]) - np.maximum(own[:2], other[:2, None])).clip(0)
        smaller = np.minimum((own[2] - own[0]) * (own[3] - own[1]), (other[2] - other[0]) * (other[3] - other[1]))
        older_alike = (scene.class_id[others] == scene.class_id[rows, None]) & (others < rows[:, None])
        nested = (width * height * older_alike / np.maximum(smaller, 1e-6)).max(axis=1, initial=0)
        scene.double[rows] = nested > np.where(is_new[rows], NESTED, APART)
        self._ids = scene.id[scene.double]
