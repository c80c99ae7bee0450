"""Work a real window."""

from PyQt6.QtCore import Qt
from PyQt6.QtTest import QTest
from PyQt6.QtWidgets import QToolButton

from benchmarks.cameras import wait_until


def until(condition):
    return wait_until(condition, pause=lambda seconds: QTest.qWait(20))


def click(window, text):
    (button,) = (each for each in window.findChildren(QToolButton) if each.text() == text)
    QTest.mouseClick(button, Qt.MouseButton.LeftButton)
