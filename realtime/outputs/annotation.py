"""Draw detections and rules into a picture, for videos, snapshots and the web page."""

from collections.abc import Collection, Iterable

import cv2
import numpy as np
import supervision as sv

from engines.images import Image, Rgb
from realtime.analytics.event import Event
from realtime.outputs.markings import ALARM, TINT, Colour, Shape, all_shapes
from realtime.outputs.overlay import TEXT_COLOUR, class_colour, commonest_first, place_labels
from realtime.outputs.privacy import blur, people_in
from realtime.pipeline.feed import Result

FONT = cv2.FONT_HERSHEY_SIMPLEX
SNAPSHOT_SIDE_PX = 1280


def fitted_size(size: tuple[int, int], longest_px: int) -> tuple[int, int]:
    scale = min(1, longest_px / max(size))
    return round(size[0] * scale) or 1, round(size[1] * scale) or 1


def jpeg(rgb: Rgb, quality: int = 85) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def annotate(
    image: Image, detections: sv.Detections | None, size: tuple[int, int], shapes: Iterable[Shape] = ()
) -> Rgb:
    """The image at (width, height), with its boxes and labels."""
    canvas = _Canvas(image, size)
    canvas.draw(detections, list(shapes))
    return canvas.rgb


def event_picture(result: Result, event: Event, blurred: Collection[str] | None) -> Rgb:
    """The rules, and the boxes of those who take part. `blurred` names the classes to hide."""
    canvas = _Canvas(result.frame.image, fitted_size(result.frame.image.size, SNAPSHOT_SIDE_PX))
    if blurred is not None:
        blur(canvas.rgb, people_in(result, blurred))
    if analysis := result.analysis:
        shapes, scene = all_shapes(analysis), analysis.scene
        for row in (scene.row_of[each] for each in event.track_ids if each in scene.row_of):
            corners = scene.xyxy[row, [0, 1, 2, 1, 2, 3, 0, 3, 0, 1]].reshape(-1, 2) / scene.size
            colour = ALARM if event.is_alert else class_colour(int(scene.class_id[row]))
            shapes.append(Shape(corners, colour, 2, label=scene.name(row), label_at=corners[:2].mean(axis=0)))
        canvas.draw(None, shapes)
    return canvas.rgb


class _Canvas:
    def __init__(self, image: Image, size: tuple[int, int]) -> None:
        self.rgb, self._size, self._source_size = image.rgb(size).copy(), size, image.size
        self._thickness, self._font_scale = max(1, round(max(size) / 800)), max(0.4, max(size) / 2800)

    def draw(self, detections: sv.Detections | None, shapes: list[Shape]) -> None:
        for shape in shapes:
            self._shape(shape)
        if detections is not None:
            self._boxes(detections)
        for shape in shapes:
            if shape.label:
                self._label(
                    shape.label, shape.label_xyxy(np.array(self._measure(shape.label)), self._size), shape.colour
                )

    def _shape(self, shape: Shape) -> None:
        points = (shape.points * self._size).round().astype(np.int32)
        if shape.area:
            x, y, width, height = cv2.boundingRect(points)
            if (region := self.rgb[y : y + height, x : x + width]).size:
                tinted = cv2.fillPoly(region.copy(), [points], shape.colour, offset=(-x, -y))
                region[:] = cv2.addWeighted(tinted, TINT, region, 1 - TINT, 0)
        cv2.polylines(self.rgb, [points], shape.area, shape.colour, max(shape.width, self._thickness), cv2.LINE_AA)

    def _boxes(self, detections: sv.Detections) -> None:
        xyxy = (detections.xyxy * (np.array(self._size * 2) / np.array(self._source_size * 2))).astype(np.float32)
        for class_id in commonest_first(detections):
            corners = xyxy[detections.class_id == class_id][:, [0, 1, 2, 1, 2, 3, 0, 3]].round().astype(np.int32)
            cv2.polylines(self.rgb, list(corners.reshape(-1, 4, 2)), True, class_colour(class_id), self._thickness)
        for label in place_labels(detections, xyxy, self._size, self._measure):
            self._label(label.text, label.xyxy, class_colour(label.class_id))

    def _measure(self, text: str) -> tuple[int, int]:
        return cv2.getTextSize(text, FONT, self._font_scale, 1)[0][0] + 6, round(36 * self._font_scale)

    def _label(self, text: str, xyxy: tuple[int, int, int, int], colour: Colour) -> None:
        x1, y1, x2, y2 = xyxy
        cv2.rectangle(self.rgb, (x1, y1), (x2, y2), colour, cv2.FILLED)
        cv2.putText(self.rgb, text, (x1 + 3, y2 - (y2 - y1) // 4), FONT, self._font_scale, TEXT_COLOUR, 1, cv2.LINE_AA)
