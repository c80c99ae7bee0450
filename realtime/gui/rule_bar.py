"""The toolbar for drawing rules, and saving them."""

from collections.abc import Callable
from pathlib import Path

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QAction, QActionGroup
from PyQt6.QtWidgets import QFileDialog, QMessageBox, QSizePolicy, QToolBar

from engines.errors import PalletwatchError
from realtime.config.rules import Rules
from realtime.config.saving import new_site_file, save_rules
from realtime.gui.drawing import Drawing
from realtime.gui.feed_tile import FeedTile
from realtime.gui.panel import plain_label
from realtime.pipeline.live import Pipeline

EDITING = "Drag a point to move it, double-click it for its settings, right-click it to delete."
TOOLS = {
    "zones": ("Zone", "Click its corners on the floor, then the first one again."),
    "lines": ("Line", "Click its two ends. The arrow shows which way is in."),
    "masks": ("Mask", "Click round the feet of what to ignore, then the first corner again."),
    "floor": ("Floor point", "Click four or more spots whose places you have measured."),
}


class RuleBar(QToolBar):
    """Edits take effect at once. Without a `site_file`, saving asks for a new one."""

    def __init__(self, pipeline: Pipeline, site_file: Path | None, tell: Callable[[str], None]) -> None:
        super().__init__("Rules")
        self.site_file = site_file
        self.drawings: list[Drawing] = []
        self._pipeline, self._tell = pipeline, tell
        self._names: dict[Drawing, str] = {}
        self._last: Drawing | None = None
        self._tool, self._hint = "zones", plain_label("", "caption")
        group = QActionGroup(self)
        for tool, (text, _) in TOOLS.items():
            action = self._button(text, lambda tool=tool: self._choose(tool))  # type: ignore[misc]
            action.setCheckable(True)
            action.setChecked(tool == self._tool)
            group.addAction(action)
        self._button("Limits", self._ask_limits)
        self.addSeparator()
        self._button("Save", self.save).setShortcut("Ctrl+S")
        self._hint.setWordWrap(True)
        self._hint.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.addWidget(self._hint)
        self.setMovable(False)
        self.hide()

    def add(self, tile: FeedTile) -> None:
        drawing = Drawing(tile, self._pipeline.engine.spec.classes, self._pipeline.roles)
        drawing.changed.connect(lambda: self._apply(drawing))
        self.drawings.append(drawing)
        if self.site_file and tile.feed.camera.source.named:
            self._names[drawing] = tile.feed.name
        self._choose(self._tool)

    def remove(self, tile: FeedTile) -> None:
        self.drawings = [each for each in self.drawings if each.tile is not tile]

    def switch(self, on: bool) -> None:
        self.setVisible(on)
        self._choose(self._tool)

    def save(self) -> bool:
        """Whether nothing is left unsaved."""
        unsaved = [each for each in self.drawings if each.draft.unsaved]
        try:
            for drawing in unsaved:
                if drawing.draft.fault:
                    raise PalletwatchError(f"{drawing.tile.feed.name}: {drawing.draft.fault}.")
            if unsaved and not self.site_file and not self._start_site_file():
                return False
            for drawing in (each for each in self.drawings if each.draft.unsaved):
                if not self.site_file or drawing not in self._names:
                    raise PalletwatchError(f"{drawing.tile.feed.name} is not in {self.site_file}; add it there first.")
                save_rules(self.site_file, self._names[drawing], drawing.draft.saved, drawing.draft.rules)
                drawing.draft.saved = drawing.draft.rules
        except (PalletwatchError, OSError) as error:
            box = QMessageBox(QMessageBox.Icon.Warning, "Not saved", f"Not saved. {error}", parent=self)
            box.setTextFormat(Qt.TextFormat.PlainText)
            box.open()
            return False
        self._tell(f"The rules are saved in {self.site_file}." if unsaved else "There is nothing new to save.")
        return True

    def may_close(self) -> bool:
        if not any(each.draft.unsaved for each in self.drawings):
            return True
        buttons = QMessageBox.StandardButton
        answer = QMessageBox.question(
            self, "Palletwatch", "Save the rules that you drew?", buttons.Save | buttons.Discard | buttons.Cancel
        )
        return answer == buttons.Discard or (answer == buttons.Save and self.save())

    def _start_site_file(self) -> bool:
        path, _ = QFileDialog.getSaveFileName(self, "Save as a new site file", "site.yaml", "Site files (*.yaml *.yml)")
        if path:
            names = new_site_file(Path(path), [each.tile.feed.camera.source for each in self.drawings])
            self.site_file, self._names = Path(path), dict(zip(self.drawings, names, strict=True))
            for drawing in self.drawings:
                drawing.draft.saved = Rules()
        return bool(path)

    def _button(self, text: str, act: Callable[[], object]) -> QAction:
        action = QAction(text, self)
        action.triggered.connect(lambda: act())
        self.addAction(action)
        return action

    def _choose(self, tool: str) -> None:
        self._tool = tool
        self._hint.setText(f"{TOOLS[tool][1]} {EDITING}")
        for drawing in self.drawings:
            drawing.choose(None if self.isHidden() else tool)

    def _ask_limits(self) -> None:
        showing = [each for each in self.drawings if each.tile.isVisible()]
        if showing:
            (self._last if self._last in showing else showing[0]).ask_limits()

    def _apply(self, drawing: Drawing) -> None:
        self._last, draft = drawing, drawing.draft
        self._pipeline.set_rules(drawing.tile.feed, draft.rules)
        self._tell(f"Not in use yet: {draft.fault}." if draft.fault else "In use. Save to keep it.")
