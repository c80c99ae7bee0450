"""Run a window until it is closed or told to stop."""

from collections.abc import Callable

from PyQt6.QtCore import QTimer
from PyQt6.QtWidgets import QApplication

from realtime.gui.viewer import Viewer


def run_window(make_window: Callable[[], Viewer], should_stop: Callable[[], bool]) -> None:
    application = QApplication(["palletwatch"])
    application.setStyle("Fusion")
    window = make_window()
    window.show()
    # The timer also gives Python the chance to handle Ctrl-C.
    timer = QTimer()
    timer.timeout.connect(lambda: application.exit() if should_stop() else None)
    timer.start(100)
    try:
        application.exec()
    finally:
        # Not `close`, which may ask a question that nobody is there to answer.
        window.shut_down()
