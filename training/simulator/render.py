"""Draw a scene through its camera, with the exact box of whatever is visible."""

from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from engines.images import Rgb
from training.simulator.scene import LANE_CENTRE, LANE_RADII, WALL_Y, Scene, Thing

OVERSAMPLING = 2
NEAR_M = 0.3
LIGHT = np.array([0.3, -0.45, 0.84])
FLOOR_PX_PER_M, FLOOR_HALF_WIDTH_M, FLOOR_START_M = 30, 30, -1


@dataclass(frozen=True, slots=True)
class Sighting:
    """`xyxy` bounds a thing's visible pixels; `visible` is their share of those it has inside the frame."""

    identity: int
    kind: str
    xyxy: tuple[float, float, float, float]
    floor_xy: tuple[float, float]
    visible: float


@dataclass(slots=True)
class Layers:
    colour: Rgb
    nearness: NDArray[np.float32]  # 1 / depth, which is linear across a face in the picture
    owner: NDArray[np.int16]


@dataclass(frozen=True, slots=True)
class Outline:
    window: tuple[slice, slice]
    pixels: int


class Renderer:
    def __init__(self, scene: Scene, size: tuple[int, int]) -> None:
        self._scene, self._size = scene, size
        width, height = self._fine = (size[0] * OVERSAMPLING, size[1] * OVERSAMPLING)
        rng = np.random.default_rng(scene.seed)
        self._fixed = Layers(
            self._floor(rng), np.zeros((height, width), np.float32), np.full((height, width), -1, np.int16)
        )
        self._outlines = self._draw(self._fixed, scene.fixed, 0)
        patches = cv2.resize(rng.uniform(0.82, 1.08, (4, 6)), size, interpolation=cv2.INTER_CUBIC)
        self._lighting = (patches * rng.normal(1, 0.012, patches.shape))[..., None].astype(np.float32)

    def frame(self, time_s: float) -> tuple[Rgb, list[Sighting]]:
        moving = self._scene.moving(time_s)
        layers = Layers(self._fixed.colour.copy(), self._fixed.nearness.copy(), self._fixed.owner.copy())
        outlines = self._outlines + self._draw(layers, moving, len(self._outlines))
        sightings = []
        for identity, (thing, outline) in enumerate(zip(self._scene.fixed + moving, outlines, strict=True)):
            if thing.kind and outline and (seen := layers.owner[outline.window] == identity).any():
                x, y, width, height = cv2.boundingRect(seen.view(np.uint8))
                x, y = x + outline.window[1].start, y + outline.window[0].start
                x1, y1, x2, y2 = (value / OVERSAMPLING for value in (x, y, x + width, y + height))
                sightings.append(
                    Sighting(identity, thing.kind, (x1, y1, x2, y2), thing.floor_xy, seen.sum() / outline.pixels)
                )
        lit = cv2.resize(layers.colour, self._size, interpolation=cv2.INTER_AREA) * self._lighting
        return lit.clip(0, 255).astype(np.uint8), sightings

    def _floor(self, rng: np.random.Generator) -> Rgb:
        """Stained concrete with joints and painted lanes, drawn from above and then put in perspective."""
        scale = FLOOR_PX_PER_M
        size = (2 * FLOOR_HALF_WIDTH_M * scale, int(WALL_Y - FLOOR_START_M) * scale)
        stains = sum(cv2.resize(rng.normal(0, 3, (size[1] // n, size[0] // n)), size) for n in (2, 12, 70))
        plan = (np.asarray(stains)[..., None] + rng.uniform(105, 170) + rng.uniform(-5, 5, 3)).astype(np.uint8)
        plan[:: 4 * scale] -= 22
        plan[:, :: 4 * scale] -= 22
        for y in (LANE_CENTRE[1] - LANE_RADII[1] - 0.9, LANE_CENTRE[1] + LANE_RADII[1] + 1.0):
            row = round((y - FLOOR_START_M) * scale)
            plan[row : row + 3] = (222, 188, 52)
        to_world = np.array([[1 / scale, 0, -FLOOR_HALF_WIDTH_M], [0, 1 / scale, FLOOR_START_M], [0, 0, 0], [0, 0, 1]])
        to_picture = self._scene.camera.matrix(self._fine) @ to_world
        return cast(Rgb, cv2.warpPerspective(plan, to_picture, self._fine, borderMode=cv2.BORDER_REPLICATE))

    def _draw(self, layers: Layers, things: list[Thing], first_identity: int) -> list[Outline | None]:
        for thing in things:
            if thing.kind and thing.mesh.quads[..., 2].min() < 0.2:
                self._cast_shadow(layers, thing)
        return [self._draw_thing(layers, thing, identity) for identity, thing in enumerate(things, first_identity)]

    def _cast_shadow(self, layers: Layers, thing: Thing) -> None:
        points = thing.mesh.quads.reshape(-1, 3)
        flat = self._scene.camera.project(points - points[:, 2:] * (0.08, -0.1, 1), self._fine)
        blur = self._fine[0] // 100
        if (window := self._window(flat, blur)) is not None:
            shade = np.zeros(layers.owner[window].shape, np.float32)
            corner = (window[1].start, window[0].start)
            cv2.fillConvexPoly(shade, cv2.convexHull((flat[:, :2] - corner).astype(np.int32)), (0.42,))
            kept = 1 - cv2.blur(shade, (blur, blur)) * (layers.owner[window] < 0)
            layers.colour[window] = layers.colour[window] * kept[..., None]

    def _draw_thing(self, layers: Layers, thing: Thing, identity: int) -> Outline | None:
        camera, quads = self._scene.camera, thing.mesh.quads
        normals = np.cross(quads[:, 2] - quads[:, 0], quads[:, 3] - quads[:, 1])
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        seen = camera.project(quads, self._fine)
        facing = ((normals * (camera.position - quads[:, 0])).sum(axis=1) > 1e-3) & (seen[..., 2].min(axis=1) > NEAR_M)
        if not facing.any() or (whole := self._window(seen[facing].reshape(-1, 3))) is None:
            return None
        seen = seen[facing]
        colours = (thing.mesh.colours * (0.68 + 0.38 * normals @ LIGHT)[:, None])[facing].clip(0, 255)
        planes = np.linalg.solve(np.dstack([seen[:, :3, :2], np.ones((len(seen), 3))]), 1 / seen[:, :3, 2:])[..., 0]
        covered = np.zeros(layers.owner.shape, bool)
        for corners, colour, (per_x, per_y, offset) in zip(seen, colours, planes, strict=True):
            if (window := self._window(corners)) is None:
                continue
            rows, columns = (np.arange(part.start, part.stop, dtype=np.float32) + 0.5 for part in window)
            mask = np.zeros((len(rows), len(columns)), np.uint8)
            cv2.fillConvexPoly(mask, ((corners[:, :2] - (columns[0], rows[0])) * 16).astype(np.int32), (1,), shift=4)
            nearness = np.minimum(per_x * columns + (per_y * rows + offset)[:, None], 1 / corners[:, 2].min())
            front = mask.view(bool) & (nearness > layers.nearness[window])
            covered[window] |= mask.view(bool)
            layers.colour[window][front], layers.owner[window][front] = colour, identity
            layers.nearness[window][front] = nearness[front]
        return Outline(whole, int(covered[whole].sum()))

    def _window(self, points: NDArray[np.float64], margin: int = 0) -> tuple[slice, slice] | None:
        """The rows and columns of the picture that (n, 3) projected points span."""
        x1, y1 = (max(0, int(value) - margin) for value in points[:, :2].min(axis=0))
        x2, y2 = (
            min(limit, int(value) + 1 + margin)
            for value, limit in zip(points[:, :2].max(axis=0), self._fine, strict=True)
        )
        return (slice(y1, y2), slice(x1, x2)) if x2 > x1 and y2 > y1 else None
