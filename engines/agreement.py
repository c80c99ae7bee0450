"""Check a faster way of computing a model against FP32, on a few frames."""

from pathlib import Path

import numpy as np

from engines.backends.protocol import Candidates, Frames
from engines.images import read_image, resize

# A simulated warehouse, so that warehouse models have confident boxes to agree on.
PROBE = Path(__file__).with_name("probe.jpg")
COMPARED = 50
# How far a confidence, and an edge as a share of the box's size, may move.
TOLERANCE = {"fp32": (0.02, 0.05), "fp16": (0.05, 0.1), "int8": (0.2, 0.3)}
AGREEING_SHARE = 0.9


def probe_frames(canvas: tuple[int, int]) -> Frames:
    """An ordinary frame, a dim mirrored one, and one of harsh contrast to provoke overflow."""
    plain = resize(read_image(PROBE), canvas)
    return np.stack([plain, plain[:, ::-1] // 3, np.where(plain > 127, 255, 0).astype(np.uint8)])


def agree(found: Candidates, reference: Candidates, precision: str) -> bool:
    """Whether each side's best candidates are among the other's, so that neither loses nor invents boxes."""
    if found.shape != reference.shape or not np.isfinite(found).all():
        return False
    pairs = [*zip(found, reference, strict=True), *zip(reference, found, strict=True)]
    return all(_share_matched(a, b, *TOLERANCE[precision]) >= AGREEING_SHARE for a, b in pairs)


def _share_matched(ours: Candidates, theirs: Candidates, confidence: float, edge: float) -> float:
    best = ours[np.argsort(-ours[:, 4])[:COMPARED], None]
    slack = 1 + edge * np.tile(best[..., 2:4] - best[..., :2], 2)
    near = (np.abs(best[..., :4] - theirs[:, :4]) <= slack).all(axis=2)
    alike = (np.abs(best[..., 4] - theirs[:, 4]) <= confidence) & (best[..., 5] == theirs[:, 5])
    # Among candidates that score next to nothing, order and class are rounding noise.
    return float(((near & alike).any(axis=1) | (best[:, 0, 4] < confidence)).mean())
