"""The report in a run's folder."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

from engines.detector import Detector
from engines.model_folder import open_model
from engines.selection import open_backend
from training.example import Example
from training.reports.folder import write_report
from training.reports.plots import plot_losses
from training.trainer import LOG_NAME

log = logging.getLogger(__name__)

SAMPLED_PICTURES = 50


def report_run(run: Path, val: Mapping[str, Sequence[Example]], examples: Sequence[Example], finished: bool) -> Path:
    """A paused run gets only its loss curve. With no val sets, some of the training pictures stand in."""
    folder = run / "report"
    plot_losses(run / LOG_NAME, folder / "loss.png")
    if finished:
        if seen := {each.picture for each in examples} & {each.picture for own in val.values() for each in own}:
            log.warning("%d val pictures were trained on, which flatters the figures; use `dataset split`.", len(seen))
        if not val:
            log.warning("The recipe has no `val` sets, so the report is on training pictures, and flatters the model.")
            val = {"training pictures": examples[:: (len(examples) - 1) // SAMPLED_PICTURES + 1]}
        model = open_model(run / "model")
        with closing(open_backend(model)) as backend:
            write_report(Detector(model.spec, backend), val, folder)
    return folder
