"""Whether a window can open. This module itself never imports Qt."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

PROBE = "from PyQt6.QtWidgets import QApplication; QApplication([])"


def why_no_window() -> str | None:
    if not importlib.util.find_spec("PyQt6"):
        return "PyQt6 is not installed; pip install '.[gui]'"
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
        return "there is no display"
    # Qt aborts the process when it can't reach the display, so another process tries first.
    if subprocess.run([sys.executable, "-c", PROBE], capture_output=True, check=False).returncode:
        return "Qt can't reach the display; check DISPLAY, and on Debian or Ubuntu install libxcb-cursor0"
    return None


def missing_qt_libraries() -> list[str]:
    """The system libraries that Qt's X11 plug-in needs and can't find. No display is needed to tell."""
    package = importlib.util.find_spec("PyQt6")
    if not package or not package.origin or not shutil.which("ldd"):
        return []
    plugin = Path(package.origin).parent / "Qt6/plugins/platforms/libqxcb.so"
    listed = subprocess.run(["ldd", plugin], capture_output=True, text=True, check=False).stdout
    return sorted(set(re.findall(r"(\S+) => not found", listed)))
