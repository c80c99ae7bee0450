"""From points in the picture to metres on the floor."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from realtime.analytics.geometry import Floats, cross, length

# A point this near a line, as a share of the points' spread, counts as on it.
ON_LINE_SHARE = 0.01
# Lens distortion and a careless tape give less than this share of the spread; two swapped points give more.
MAX_RESIDUAL_SHARE = 0.12
# Towards the horizon a pixel spans metres. Positions end at this many times the farthest point's depth.
MAX_DEPTH_RATIO = 4.0
CROSSED = "check that each `image` has its own `metres`, and that no two are swapped"


@dataclass(frozen=True, slots=True)
class FloorMap:
    """`residuals_m` is how far each calibration point lands from its measured place. Four always fit exactly."""

    homography: Floats
    origin_m: Floats
    residuals_m: Floats

    @classmethod
    def fit(cls, image_xy: Sequence[tuple[float, float]], metres: Sequence[tuple[float, float]]) -> "FloorMap":
        """Raises ValueError, with the cause, for points that can't be a view of a floor."""
        if len(image_xy) < 4:
            raise ValueError("it needs four or more points")
        # Survey coordinates run to millions, more than the solver's single precision holds.
        origin = np.mean(metres, axis=0)
        image, floor = np.array(image_xy, float), np.array(metres, float) - origin
        for name, points in (("in the picture", image), ("on the floor", floor)):
            if _all_but_one_in_line(points):
                raise ValueError(f"its points are collinear {name}; it needs four of which no three lie on one line")
        homography = cast(Floats | None, cv2.findHomography(image, floor)[0])
        if homography is None:
            raise ValueError(f"its points fit no view of a floor; {CROSSED}")
        mapped = image @ homography[:, :2].T + homography[:, 2]
        nearness = mapped[:, 2]
        if nearness.min() * nearness.max() <= 0:
            raise ValueError(f"its points are crossed; {CROSSED}")
        residuals = length(mapped[:, :2] / nearness[:, None] - floor)
        if residuals.max() > MAX_RESIDUAL_SHARE * length(np.ptp(floor, axis=0)):
            worst = f"point {residuals.argmax() + 1} is {residuals.max():.1f} m out"
            raise ValueError(f"its points are crossed or mismeasured ({worst}); {CROSSED}")
        return cls(homography / nearness[np.abs(nearness).argmin()], origin, residuals)

    def to_metres(self, image_xy: Floats) -> Floats:
        """Map (..., 2) points in 0..1. Points near or above the horizon come back as NaN."""
        mapped = image_xy @ self.homography[:, :2].T + self.homography[:, 2]
        nearness = np.where(mapped[..., 2:] > 1 / MAX_DEPTH_RATIO, mapped[..., 2:], np.nan)
        return np.asarray(mapped[..., :2] / nearness + self.origin_m)

    def describe(self) -> str:
        if len(self.residuals_m) == 4:
            return "4 points, which always fit exactly; a fifth would show the error"
        rms, worst = np.sqrt(np.mean(self.residuals_m**2)), self.residuals_m.argmax()
        return (
            f"{len(self.residuals_m)} points, residual error {rms:.2f} m, "
            f"at most {self.residuals_m[worst]:.2f} m (point {worst + 1})"
        )


def _all_but_one_in_line(points: Floats) -> bool:
    """Then no four of them pin a view down. Such a line passes through two of any three well-spread points."""
    first = points[length(points - points[0]).argmax()]
    second = points[length(points - first).argmax()]
    third = points[np.abs(cross(second - first, points - first)).argmax()]
    tolerance = ON_LINE_SHARE * length(second - first)
    for start, end in ((first, second), (first, third), (second, third)):
        off_line = points[np.abs(cross(end - start, points - start)) > tolerance * length(end - start)]
        if not len(off_line) or length(np.ptp(off_line, axis=0)) <= tolerance:
            return True
    return False
