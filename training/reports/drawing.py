"""What every plot shares. Matplotlib draws the pictures with boxes too, since OpenCV 4 writes only ASCII."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from engines.images import Rgb, resize

COLOURS = ("#ff9500", "#00b4ff", "#ff2d75", "#22cc44", "#a050ff", "#e6c800", "#00c8b4", "#b5651d", "#4060ff", "#999999")
# For class names in scripts that Matplotlib's own font lacks.
WIDE_FONTS = ("Noto Sans CJK JP", "Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS", "WenQuanYi Zen Hei")
MAX_SHOWN_PX = 1280


def colour_of(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


@contextmanager
def figure_in(file: Path, width: float, height: float) -> Iterator[Figure]:
    """Sizes are in hundreds of pixels. Text is shown as it is, never as a formula."""
    with matplotlib.rc_context({"text.parse_math": False, "font.family": _fonts()}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure((width, height), dpi=100, layout="constrained")
        yield figure
        file.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(file)


def show_picture(axes: Axes, rgb: Rgb, title: str) -> None:
    """Boxes are then drawn in the picture's own pixels."""
    height, width = rgb.shape[:2]
    shrink = min(1, MAX_SHOWN_PX / max(width, height))
    axes.imshow(
        resize(rgb, (max(1, round(width * shrink)), max(1, round(height * shrink)))), extent=(0, width, height, 0)
    )
    axes.set_title(title, fontsize=10)
    axes.set_axis_off()


def draw_boxes(axes: Axes, xyxy: NDArray[np.float32], colour: str, dashed: bool = False) -> None:
    corners = xyxy[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2)
    outlines = PolyCollection(list(corners), facecolors="none", edgecolors=colour, lw=1.5, ls="--" if dashed else "-")
    axes.add_collection(outlines, autolim=False)


def add_key(figure: Figure, entries: list[tuple[str, str, bool]]) -> None:
    """Each entry is a name, its colour, and whether its line is dashed."""
    lines = [Line2D([], [], color=colour, linestyle="--" if dashed else "-") for _, colour, dashed in entries]
    figure.legend(lines, [name for name, _, _ in entries], loc="outside lower center", ncols=6, frameon=False)


@cache
def _fonts() -> list[str]:
    installed = set(font_manager.get_font_names())
    return ["DejaVu Sans", *(name for name in WIDE_FONTS if name in installed)]
