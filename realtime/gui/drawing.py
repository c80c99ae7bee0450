"""Draw and change one camera's rules with the mouse."""

from collections.abc import Sequence

import numpy as np
from PyQt6.QtCore import QEvent, QObject, Qt, pyqtSignal
from PyQt6.QtGui import QMouseEvent

from realtime.config.rules import Roles
from realtime.config.saving import Plain
from realtime.gui.draft import Draft, Handle
from realtime.gui.feed_tile import FeedTile
from realtime.gui.rule_form import RuleForm
from realtime.outputs.markings import Shape

GRAB_PX, SNAP_PX = 9, 6
HANDLE_COLOUR, FLOOR_COLOUR = (86, 190, 255), (255, 205, 50)
POINTS_NEEDED = {"floor": 1, "lines": 2}
MOUSE = (
    QEvent.Type.MouseButtonPress,
    QEvent.Type.MouseButtonDblClick,
    QEvent.Type.MouseMove,
    QEvent.Type.MouseButtonRelease,
)


class Drawing(QObject):
    """While `tool` is a kind of shape, it takes the tile's mouse. It says `changed` after each edit of the draft."""

    changed = pyqtSignal()

    def __init__(self, tile: FeedTile, classes: Sequence[str], roles: Roles) -> None:
        super().__init__(tile)
        self.tile, self.draft = tile, Draft(tile.feed.analyser.rules)
        self.tool: str | None = None
        self.form: RuleForm | None = None
        self._classes, self._roles = classes, roles
        self._points: list[list[float]] = []
        self._dragged: Handle | None = None
        tile.installEventFilter(self)

    def choose(self, tool: str | None) -> None:
        """A shape that is half drawn is given up."""
        self.tool, self._points = tool, []
        self.tile.setCursor(Qt.CursorShape.CrossCursor if tool else Qt.CursorShape.ArrowCursor)
        self._redraw()

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if self.tool is None or event is None:
            return False
        if not isinstance(event, QMouseEvent) or event.type() not in MOUSE:
            return event.type() == QEvent.Type.ContextMenu
        place = self.tile.picture_rect()
        size = np.array([place.width(), place.height()])
        pixel = np.array([event.position().x() - place.x(), event.position().y() - place.y()])
        point = np.where(pixel < SNAP_PX, 0, np.where(pixel > size - SNAP_PX, 1, pixel / size)).round(4).tolist()

        def near(other: list[float]) -> bool:
            return bool(np.hypot(*(other * size - pixel)) <= GRAB_PX)

        handle = None if self._points else next((each for each in self.draft.handles() if near(each.point)), None)
        if event.type() == QEvent.Type.MouseMove:
            if self._dragged:
                self._dragged.point[:] = point
        elif event.type() == QEvent.Type.MouseButtonRelease:
            if self._dragged:
                self._dragged = None
                self._commit()
        elif event.button() == Qt.MouseButton.RightButton:
            self._points = self._points[:-1]
            if handle:
                del self.draft.plain[handle.kind][handle.owner]
                self._commit()
        elif handle and event.type() == QEvent.Type.MouseButtonDblClick:
            self._ask(handle.kind, handle.owner, self.draft.plain[handle.kind][handle.owner])
        elif handle and handle.kind == self.tool:
            self._dragged = handle
        else:
            repeated = any(map(near, self._points[:1] + self._points[-1:]))
            self._points += [] if repeated else [point]
            closed = len(self._points) >= 3 and (repeated or event.type() == QEvent.Type.MouseButtonDblClick)
            if closed or len(self._points) == POINTS_NEEDED.get(self.tool):
                self._finish(self.tool)
        self._redraw(point)
        return True

    def ask_limits(self) -> None:
        plain = self.draft.plain
        near_miss = {} if plain["near_miss"] == "off" else {"distance_m": 2.0, **plain["near_miss"]}

        def apply(values: Plain) -> str | None:
            if any(values.values()) and not self.draft.rules.floor:
                return "These work in metres. Mark four or more floor points first."
            plain["near_miss"] = {**near_miss, "distance_m": values["distance_m"]} if values["distance_m"] else "off"
            plain["speed_limit_mps"] = values["speed_limit_mps"] or "off"
            self._commit()
            return None

        self.form = RuleForm(self.tile.window(), "Limits", apply)
        self.form.add_number("distance_m", "Near miss within", "m", near_miss.get("distance_m", 0))
        self.form.add_number("speed_limit_mps", "Speed limit", "m/s", self.draft.rules.speed_limit_mps or 0)
        self.form.open()

    def _finish(self, kind: str) -> None:
        points, self._points = self._points, []
        people, carriers = (
            [each for each in role if each in self._classes] for role in (self._roles.people, self._roles.carriers)
        )
        shapes: dict[str, Plain] = {
            "floor": {"image": points[0], "metres": [0, 0]},
            "lines": {"from": points[0], "to": points[-1], "count": carriers},
            "zones": {"polygon": points, "forbid": people},
            "masks": {"polygon": points},
        }
        self._ask(kind, None, shapes[kind])

    def _ask(self, kind: str, owner: int | str | None, shape: Plain) -> None:
        """For the settings of a new shape, or of its `owner`'s."""
        siblings = self.draft.plain[kind]

        def apply(values: Plain) -> str | None:
            if kind == "floor":
                shape["metres"] = [values["x"], values["y"]]
                siblings.extend([shape] if owner is None else [])
            elif not (name := values.pop("name")) or (name in siblings and name != owner):
                return "Give it a name of its own."
            else:
                siblings.pop(owner if name != owner else None, None)
                siblings[name] = {key: value for key, value in (shape | values).items() if value or key not in values}
            self._commit()
            return None

        form = self.form = RuleForm(
            self.tile.window(), "Floor point" if kind == "floor" else kind[:-1].capitalize(), apply
        )
        if kind == "floor":
            for axis, metres in zip("xy", shape["metres"], strict=True):
                form.add_number(axis, f"{axis} on the floor", "m", metres, can_be_off=False)
        else:
            form.add_name(str(owner or self.draft.free_name(kind)))
            form.add_classes(kind, self._classes, shape)
        if kind == "zones":
            form.add_number("blocked_after_s", "A load blocks it after", "s", shape.get("blocked_after_s") or 0)
        form.open()

    def _commit(self) -> None:
        self.draft.check()
        self._redraw()
        self.changed.emit()

    def _redraw(self, pointer: list[float] | None = None) -> None:
        shapes = []
        for handle in self.draft.handles() if self.tool else ():
            at = np.array([handle.point])
            if handle.kind == "floor":
                x, y = self.draft.plain["floor"][handle.owner]["metres"]
                label = f"{handle.owner + 1}: {x:g}, {y:g}"
                shapes.append(Shape(at, FLOOR_COLOUR, GRAB_PX, label=label, label_at=at[0] - [0, 0.04]))
            else:
                shapes.append(Shape(at, HANDLE_COLOUR, GRAB_PX))
        if self._points:
            shapes.append(Shape(np.array([*self._points, pointer or self._points[-1]]), HANDLE_COLOUR, 2))
            shapes.append(Shape(np.array(self._points[:1]), HANDLE_COLOUR, GRAB_PX))
        self.tile.sketch = shapes
        self.tile.update()
