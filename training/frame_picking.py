"""Tell the frames worth labelling from blurred, blocked and repeated ones."""

import statistics
from collections import deque
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from engines.images import Image

Fault = Literal["blocked", "blurred", "repeated"]
Grey = NDArray[np.float32]

JUDGED_PX, THUMBNAIL, GRID = 640, (128, 72), 8
# A cell of the grid is flat if its grey levels stray less than this from a smooth shade.
FLAT_LEVELS = 1.0
MAX_FLAT_SHARE, MAX_EXTRA_FLAT_SHARE = 0.85, 0.4
MIN_SHARPNESS, MIN_RELATIVE_SHARPNESS = 0.6, 0.85
# A worker who is a tenth of the picture's height changes about twice this share of it by moving.
CHANGED_LEVELS, MIN_CHANGED_SHARE = 14, 0.002
REMEMBERED_FRAMES, USUAL_FRAMES = 300, 15


class FramePicker:
    """For one video or camera. Frames are held against fixed limits, and against what is usual for the source."""

    def __init__(self) -> None:
        self._kept: deque[Grey] = deque(maxlen=REMEMBERED_FRAMES)
        self._flat: deque[float] = deque(maxlen=USUAL_FRAMES)
        self._sharp: deque[float] = deque(maxlen=USUAL_FRAMES)

    def fault_of(self, image: Image) -> Fault | None:
        """A frame without a fault is remembered as kept."""
        width, height = (max(GRID, round(side * min(1, JUDGED_PX / max(image.size)))) for side in image.size)
        grey = cv2.cvtColor(image.rgb((width, height)), cv2.COLOR_RGB2GRAY).astype(np.float32)
        thumbnail = np.asarray(cv2.resize(grey, THUMBNAIL, interpolation=cv2.INTER_AREA), np.float32)
        if (flat := flat_share(thumbnail)) > MAX_FLAT_SHARE:
            return "blocked"
        self._flat.append(flat)
        self._sharp.append(sharp := sharpness(grey))
        if sharp < max(MIN_SHARPNESS, MIN_RELATIVE_SHARPNESS * statistics.median_high(self._sharp)):
            return "blurred"
        if flat > statistics.median_low(self._flat) + MAX_EXTRA_FLAT_SHARE:
            return "blocked"
        # A change of exposure is not a new picture.
        thumbnail *= 128 / thumbnail.mean()
        if any((np.abs(thumbnail - each) > CHANGED_LEVELS).mean() < MIN_CHANGED_SHARE for each in reversed(self._kept)):
            return "repeated"
        self._kept.append(thumbnail)
        return None


def flat_share(thumbnail: Grey) -> float:
    """How much of the picture has no detail, as behind a hand, a carton or a lens cap."""
    detail = np.abs(cv2.blur(thumbnail, (3, 3)) - cv2.blur(thumbnail, (9, 9)))
    return float((cv2.resize(detail, (GRID, GRID), interpolation=cv2.INTER_AREA) < FLAT_LEVELS).mean())


def sharpness(grey: Grey) -> float:
    """From 0 to 1, whatever the contrast: the share of the edges' energy that a further blur takes away.

    The worse of the two directions counts, since motion smears only one.
    """
    # Sensor noise would pass for sharp edges, so it is smoothed, and only the strongest edges count.
    smooth, shares = cv2.GaussianBlur(grey, (0, 0), 1.2), []
    for axis, kernel in ((0, (1, 9)), (1, (9, 1))):
        before, after = (np.square(np.diff(each, axis=axis) ** 2).sum() for each in (smooth, cv2.blur(smooth, kernel)))
        shares.append(1 - after / before if before else 1)
    return float(min(shares))
