"""The floor map and the list of events. Clicking an event plays its clip."""

from contextlib import suppress
from datetime import date, datetime
from pathlib import Path

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QColor
from PyQt6.QtWidgets import QListWidget, QListWidgetItem, QVBoxLayout, QWidget

from engines.errors import PalletwatchError
from realtime.gui import theme
from realtime.gui.clip_dialog import ClipDialog
from realtime.gui.floor_map import FloorView
from realtime.gui.panel import plain_label
from realtime.storage.database import DATABASE_NAME, reading
from realtime.storage.events import Filter, find

WIDTH_PX, SHOWN = 252, 100


class EventPanel(QWidget):
    """`folder` holds the database and the clips."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        self.floor, self.floor_note, self.list = FloorView(), plain_label("", "caption"), QListWidget()
        self.floor_note.setWordWrap(True)
        self.list.setAccessibleName("Events")
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.itemClicked.connect(self._play)
        self.list.itemActivated.connect(self._play)
        self.dialog: ClipDialog | None = None
        column = QVBoxLayout(self)
        column.setContentsMargins(12, 8, 0, 0)
        for widget in (plain_label("FLOOR", "caption"), self.floor, self.floor_note, plain_label("EVENTS", "caption")):
            column.addWidget(widget)
        column.addWidget(self.list, stretch=1)
        self.setFixedWidth(WIDTH_PX)
        self.reload()

    def reload(self) -> None:
        # The journal reports a database that is out of reach.
        with suppress(PalletwatchError), reading(self._folder / DATABASE_NAME) as database:
            found = [each.event for each in find(database, Filter(), SHOWN)]
            items = {
                item.data(Qt.ItemDataRole.UserRole): item
                for item in self.list.findItems("", Qt.MatchFlag.MatchContains)
            }
            for row, event in enumerate(found):
                if (item := items.pop(event.id, None)) is None:
                    item = QListWidgetItem()
                    item.setData(Qt.ItemDataRole.UserRole, event.id)
                    self.list.insertItem(row, item)
                start = datetime.fromtimestamp(event.start)
                when = f"{start:%H:%M:%S}" if start.date() == date.today() else f"{start:%Y-%m-%d %H:%M}"
                item.setText(f"{event.summary}\n{when}  {event.camera}")
                item.setForeground(
                    QColor(theme.ALARM if event.end is None else theme.TEXT if event.is_alert else theme.DIM_TEXT)
                )
            for item in items.values():
                self.list.takeItem(self.list.row(item))

    def _play(self, item: QListWidgetItem) -> None:
        self.close_clip()
        self.dialog = ClipDialog(self, self._folder, item.data(Qt.ItemDataRole.UserRole))
        self.dialog.show()

    def close_clip(self) -> None:
        if self.dialog:
            self.dialog.close()
            self.dialog.deleteLater()
            self.dialog = None
