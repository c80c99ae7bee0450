"""`simulate`: clips and labelled frames of a simulated warehouse."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from engines.errors import SettingsError

app = typer.Typer(help="Render a simulated warehouse.")


@app.command()
def clip(
    out: Annotated[Path, typer.Argument(help="The .mp4 file to write.")],
    seed: Annotated[int, typer.Option(min=0, help="Chooses the warehouse; 0 is the demo's.")] = 0,
    height: Annotated[int, typer.Option(min=90, max=2160, help="In pixels; the clip is 16:9.")] = 720,
    fps: Annotated[int, typer.Option(min=1, max=120)] = 30,
) -> None:
    """A clip that loops."""
    from engines.progress import progress_bar
    from realtime.outputs.video import VideoFile
    from training.simulator.footage import clip_frames
    from training.simulator.scene import LOOP_S

    _refuse_existing(out)
    size = (round(height * 8 / 9) * 2, height + height % 2)
    with closing(VideoFile(out, size, preset="slow", quality=25)) as file, progress_bar() as bar:
        for time_s, rgb in bar.track(clip_frames(seed, size, fps), total=LOOP_S * fps, description=out.name):
            file.write(rgb, time_s)


@app.command()
def frames(
    out: Annotated[Path, typer.Argument(help="The folder to make.")],
    count: Annotated[int, typer.Option(min=1, max=100_000)] = 640,
) -> None:
    """Labelled frames for training, from other warehouses than the demo's."""
    from training.simulator.footage import write_training_set

    _refuse_existing(out)
    write_training_set(out, count)


def _refuse_existing(out: Path) -> None:
    if out.exists():
        raise SettingsError(f"{out} exists already; remove it, or give another name.")
