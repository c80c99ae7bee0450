"""Find an INT8 graph that costs no class more than a hundredth of AP50 on the engine that will run it."""

import logging
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

from engines import card
from engines.errors import SettingsError
from engines.model_folder import GRAPH_NAME, ModelFolder, graph_name, write_model
from engines.selection import open_backend
from training.example import Example
from training.exporting import fit_thresholds
from training.quantising.graph import Attempt, calibration_frames, quantise
from training.recipe import Thresholds
from training.scoring import ap50_by_class, print_figures

log = logging.getLogger(__name__)

MAX_AP50_LOSS = 0.01
# Fastest first.
ATTEMPTS = (
    Attempt("HISTOGRAM"),
    Attempt("MINMAX"),
    Attempt("MEAN_QUANTILE"),
    Attempt("HISTOGRAM", 1),
    Attempt("MEAN_MINMAX", 3, last_layers_kept=True),
    Attempt("MINMAX", 8, last_layers_kept=True),
)

Sets = Mapping[str, Sequence[Example]]


def add_int8(
    model: ModelFolder, folder: Path, engine: str, calibration: Sets, val: Sets, settings: Thresholds | None
) -> None:
    """Write the model to `folder`, with an INT8 graph if one is accurate enough.

    Rounding moves confidences a little, so with `settings` the thresholds are chosen again, to suit both graphs.
    """
    if engine == "auto":
        engine = "tensorrt" if card.has_card() else "openvino"
    file = int8_file(model, engine, calibration, val)
    written = write_model(folder, model.spec, {**model.files(), **file})
    if file and settings:
        print_figures(fit_thresholds(written, val, settings, engine, ("fp32", "int8")))
    if file:
        with closing(open_backend(written, engine)) as backend:
            log.info("Kept the INT8 graph for %s. On this machine, `auto` takes %s.", engine, backend.precision)


def int8_file(model: ModelFolder, engine: str, calibration: Sets, val: Sets) -> dict[str, bytes]:
    """The first graph that is accurate enough, by its file's name; or nothing."""
    before = ap50_by_class(model, engine, "fp32", val)
    if not before:
        raise SettingsError("The val pictures label none of the model's classes completely; check the class map.")
    if max(before.values()) <= MAX_AP50_LOSS:
        log.warning("The model finds next to nothing in the val pictures, so they can't show what INT8 costs.")
    frames = calibration_frames(model.spec, list(calibration.values()))
    graph = model.read_fp32_graph()
    for attempt in ATTEMPTS:
        log.info("Calibrating on %d pictures: %s.", len(frames), attempt)
        file = {graph_name(engine, "int8"): quantise(graph, frames, engine, attempt)}
        with tempfile.TemporaryDirectory() as scratch:
            after = ap50_by_class(
                write_model(Path(scratch), model.spec, {GRAPH_NAME: graph, **file}), engine, "int8", val
            )
        worst = max(before, key=lambda key: before[key] - after[key])
        if before[worst] - after[worst] <= MAX_AP50_LOSS:
            for key in before:
                print(f"{key}: AP50 {before[key]:.3f} in FP32, {after[key]:.3f} in INT8")
            return file
        log.info("That takes the AP50 of %s from %.3f to %.3f.", worst, before[worst], after[worst])
    log.warning("No INT8 graph was kept: each cost a class over %g AP50. The model runs without one.", MAX_AP50_LOSS)
    return {}
