"""Rules drawn with the mouse in a real window."""

import pytest

from realtime.cli.watching import read_cameras
from realtime.config.site import read_site
from tests.support.stage import CORNERS

pytest.importorskip("PyQt6.QtWidgets")
from PyQt6.QtCore import QPoint, Qt
from PyQt6.QtTest import QTest
from PyQt6.QtWidgets import QDoubleSpinBox, QMessageBox

from realtime.gui.live_window import LiveWindow
from tests.support.window import click, until

LEFT, RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton
ZONE = [(0.1, 0.7), (0.95, 0.7), (0.95, 0.97), (0.1, 0.97)]


@pytest.fixture
def window(application, pipeline, journal, numbered, tmp_path):
    (file := tmp_path / "site.yaml").write_text(f"# Our site\ncameras:\n  dock:  # north\n    source: {numbered}\n")
    site, (camera,) = read_cameras(None, file)
    pipeline.add(camera, site.cameras["dock"])
    pipeline.start()
    window = LiveWindow(pipeline, journal, site.storage, file)
    window.show()
    until(lambda: window.tiles[0].boxes)
    click(window, "Draw rules")
    QTest.qWait(100)
    yield window
    window.shut_down()
    window.hide()


def spot(window, x, y):
    place = window.tiles[0].picture_rect()
    return QPoint(place.x() + round(x * place.width()), place.y() + round(y * place.height()))


def draw(window, *points, typed="", **numbers):
    for point in points:
        QTest.mouseClick(window.tiles[0], LEFT, pos=spot(window, *point))
    form = window.rule_bar.drawings[0].form
    until(form.isVisible)
    QTest.keyClicks(form.focusWidget() or form, typed)
    for key, value in numbers.items():
        form.findChild(QDoubleSpinBox, key).setValue(value)
    QTest.mouseClick(form.buttons.buttons()[0], LEFT)
    assert not form.isVisible()


def saved(window):
    click(window, "Save")
    return read_site(window.rule_bar.site_file).cameras["dock"]


def test_a_zone_that_is_drawn_and_saved_raises_its_event_which_plays(window):
    draw(window, *ZONE, ZONE[0], typed="fast lane")
    zone = saved(window).zones["fast lane"]
    assert zone.forbid == ("worker",) and list(zone.polygon) == [pytest.approx(each, abs=0.005) for each in ZONE]
    assert window.rule_bar.site_file.read_text().startswith("# Our site\ncameras:\n  dock:  # north\n")

    until(lambda: window.banner.isVisible() and "worker entered fast lane" in window.banner.text())
    listed = window.events.list
    until(listed.count)
    assert listed.item(0).text().startswith("worker entered fast lane")
    QTest.mouseClick(window.tiles[0], RIGHT, pos=spot(window, *ZONE[1]))
    assert saved(window).zones == {}
    QTest.mouseClick(listed.viewport(), LEFT, pos=listed.visualItemRect(listed.item(0)).center())
    dialog = window.events.dialog
    assert dialog.isVisible() and dialog.tile.result is not None
    until(lambda: dialog.player and dialog.tile.result.frame.index > 3)


def test_lines_masks_and_floor_points_are_drawn_moved_and_saved(window):
    click(window, "Line")
    draw(window, (0.2, 0.6), (0.8, 0.6))
    tile = window.tiles[0]
    QTest.mousePress(tile, LEFT, pos=spot(window, 0.8, 0.6))
    QTest.mouseMove(tile, spot(window, 0.7, 0.8))
    QTest.mouseRelease(tile, LEFT, pos=spot(window, 0.7, 0.8))
    click(window, "Mask")
    draw(window, (0, 0), (0.999, 0), (0.999, 0.3), (0, 0.3), (0, 0))
    until(lambda: tile.result.analysis.masked.any())
    assert tile.result.detections.xyxy[:, 3].min() > 0.29 * 360

    click(window, "Floor point")
    for count, (image, (x, y)) in enumerate(CORNERS.items()):
        if count == 3:
            assert not saved(window).lines and "four or more" in window.findChild(QMessageBox).text()
            window.findChild(QMessageBox).accept()
        draw(window, image, x=x, y=y)
    click(window, "Limits")
    draw(window, distance_m=1.5)
    rules = saved(window)
    assert rules.lines["line 1"].end == pytest.approx((0.7, 0.8), abs=0.005) and rules.lines["line 1"].count == (
        "pallet",
    )
    assert rules.masks["mask 1"].polygon[1] == (1, 0) and rules.near_miss.distance_m == 1.5
    assert [point.metres for point in rules.floor] == list(CORNERS.values())
    until(lambda: "4 points" in window.events.floor_note.text())
