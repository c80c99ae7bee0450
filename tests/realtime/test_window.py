"""A real window on a real X server, worked with the mouse and keyboard."""

import os
import subprocess

import numpy as np
import pytest

from benchmarks.cameras import free_port
from engines.images import read_image
from realtime import demo
from realtime.capture.source import file_source
from realtime.config.site import StorageSettings
from realtime.outputs.overlay import class_colour
from realtime.storage.layout import segments_in
from tests.support.command import PALLETWATCH, environment, json_lines, palletwatch

pytest.importorskip("PyQt6.QtWidgets")
from PyQt6.QtCore import Qt, QTimer
from PyQt6.QtGui import QImage
from PyQt6.QtTest import QTest

from realtime.gui.live_window import LiveWindow
from realtime.gui.playback_window import PlaybackWindow
from tests.support.window import click, until

PALLET, WORKER = 0, 2


@pytest.fixture
def window(application, pipeline, journal, tmp_path):
    pipeline.add(file_source(demo.CLIP, demo.NAME))
    pipeline.start()
    window = LiveWindow(pipeline, journal, StorageSettings(path=tmp_path / "recordings"))
    window.snapshot_folder = tmp_path / "snapshots"
    window.show()
    until(lambda: window.tiles[0].boxes)
    yield window
    window.close()


def pixels_of_class(tile, class_id):
    image = tile.grab().toImage().convertToFormat(QImage.Format.Format_RGBX8888)
    rgb = np.frombuffer(image.constBits().asstring(image.sizeInBytes()), np.uint8).reshape(image.height(), -1, 4)[
        ..., :3
    ]
    return int((rgb[tile.picture_rect().top() :] == class_colour(class_id)).all(axis=2).sum())


def test_it_shows_moving_boxes_counts_the_rate_and_the_engine(window):
    tile, panel = window.grid.tiles[0], window.panel
    first = tile.result
    until(
        lambda: (
            tile.result.frame.index > first.frame.index + 10
            and float(window.rate.text()) > 0
            and window.age.text() != "-"
        )
    )
    assert pixels_of_class(tile, PALLET) > 500
    assert int(panel.counts[PALLET].text()) > 5
    assert window.engine.text() in ("openvino, FP32", "openvino, INT8")


def test_pause_holds_the_picture_while_toggles_and_the_slider_still_work(window):
    tile, panel = window.grid.tiles[0], window.panel
    click(window, "Pause")
    held, pallets = tile.result, panel.counts[PALLET].text()
    until(lambda: tile.feed.latest.frame.index > held.frame.index + 5)
    assert tile.result is held

    QTest.keyClick(panel.slider, Qt.Key.Key_End)
    assert panel.confidence.text() == "95%" and int(panel.counts[PALLET].text()) < int(pallets)
    QTest.mouseClick(panel.reset, Qt.MouseButton.LeftButton)
    assert panel.counts[PALLET].text() == pallets
    QTest.mouseClick(panel.toggles[PALLET], Qt.MouseButton.LeftButton, pos=panel.toggles[PALLET].rect().center() / 4)
    assert pixels_of_class(tile, PALLET) == 0 < pixels_of_class(tile, WORKER)

    click(window, "Pause")
    until(lambda: tile.result is not held)


def test_snapshots_are_full_size_and_never_replace_each_other(window):
    click(window, "Snapshot")
    click(window, "Snapshot")
    assert [read_image(file).shape for file in window.snapshot_folder.iterdir()] == [(720, 1280, 3)] * 2


def test_full_screen_and_back(window):
    click(window, "Full screen")
    assert window.isFullScreen()
    click(window, "Full screen")
    assert not window.isFullScreen()


def test_a_typed_url_replaces_the_demo_and_loses_its_boxes_when_it_goes_offline(window, application, rtsp):
    def type_url():
        dialog = application.activeModalWidget()
        QTest.keyClicks(dialog.focusWidget(), rtsp.url())
        QTest.keyClick(dialog, Qt.Key.Key_Return)

    QTimer.singleShot(0, type_url)
    click(window, "Open URL")
    (tile,) = window.grid.tiles
    assert tile.feed.name.startswith("rtsp://127.0.0.1:")
    until(lambda: tile.result and pixels_of_class(tile, PALLET))
    rtsp.close()
    until(lambda: tile.notice and tile.notice.title == "OFFLINE" and window.panel.counts[PALLET].text() == "0")
    assert pixels_of_class(tile, PALLET) == 0


def test_a_bad_source_is_explained_and_a_click_enlarges_a_camera(window):
    window.open("nowhere.mp4")
    assert "nowhere.mp4 does not exist" in window.status.currentMessage()
    window.open(str(demo.CLIP))
    window.open(f"rtsp://127.0.0.1:{free_port()}/dock")
    first, second = window.grid.tiles
    for visible in (False, True):
        QTest.mouseClick(second, Qt.MouseButton.LeftButton)
        assert (first.isVisible(), second.isVisible()) == (visible, True)


def test_recording_is_switched_on_from_the_window_and_plays_back_with_its_boxes(window, model, tmp_path):
    folder = tmp_path / "recordings/Simulated-warehouse"
    for count in (1, 2):
        click(window, "Record")
        until(lambda: window.tiles[0].caption.marks[0][0] == "REC")
        until(lambda count=count: sum(len(json_lines(file)) > 40 for file in folder.glob("*.jsonl")) == count)
        click(window, "Record")
    first, second = segments_in(folder)
    lines = json_lines(second.with_suffix(".jsonl"))
    assert all(box["confidence"] >= model.spec.thresholds[box["class"]] for line in lines for box in line["detections"])

    playback = PlaybackWindow(first)
    playback.show()
    until(lambda: playback.chooser.currentIndex() == 1)
    click(playback, "Pause")
    for line in (lines[30], lines[5]):
        playback.slider.setValue(int(line["pts"] * 1000))
        until(lambda line=line: playback.tile.result.frame.time == pytest.approx(line["pts"], abs=1e-4))
        np.testing.assert_allclose(playback.tile.boxes.xyxy, [box["xyxy"] for box in line["detections"]], atol=0.01)
        assert pixels_of_class(playback.tile, PALLET) > 500
    playback.close()


def test_the_command_opens_a_window_where_there_is_a_display(display):
    assert "headless" not in palletwatch("view", "--duration", 2, DISPLAY=display).stderr


def test_a_display_that_cannot_be_reached_means_headless_not_a_crash():
    done = subprocess.run(
        [*PALLETWATCH, "view", "--duration", "2"], env=environment(DISPLAY=os.devnull), capture_output=True, text=True
    )
    assert done.returncode == 0 and "Running headless: Qt can't reach the display" in done.stderr
