"""Run the product as a user does."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PALLETWATCH = [sys.executable, str(ROOT / "run.py")]


def environment(**extra):
    """Headless unless a test gives a display."""
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM", "CI")
    return {**{name: value for name, value in os.environ.items() if name not in hidden}, **extra}


def run(*command, cwd=ROOT, **env):
    return subprocess.run(
        list(map(str, command)), cwd=cwd, env=environment(**env), capture_output=True, text=True, timeout=600
    )


def palletwatch(*arguments, status=0, **options):
    done = run(*PALLETWATCH, *arguments, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def error_of(*arguments, status, **options):
    """The one line that a failing command gives, beside its notes on the engine and the display."""
    lines = palletwatch(*arguments, status=status, **options).stderr.splitlines()
    (line,) = (line for line in lines if not line.startswith(("Engine:", "Running headless")))
    assert line.startswith("Error: ")
    return line


def json_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def ffmpeg(*arguments):
    subprocess.run([program("ffmpeg"), "-y", "-loglevel", "error", *map(str, arguments)], check=True)
    return arguments[-1]
