"""A trained network as a model folder."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from engines.detector import Detector
from engines.errors import SettingsError
from engines.model_folder import ModelFolder, write_model
from engines.networks.network import Network
from engines.networks.storage import load_network, save_network
from engines.selection import open_backend
from training.example import Example
from training.recipe import Thresholds
from training.scoring import MIN_OBJECTS, Report, choose_thresholds, figures_at, score_sets


def can_average(network: Network, other: ModelFolder) -> bool:
    return replace(other.spec, thresholds={}, trained_on="") == replace(network.spec, thresholds={}, trained_on="")


def average_in(network: Network, other: ModelFolder) -> None:
    """Halfway between a run and the model that it started from is often better than either."""
    if not can_average(network, other):
        raise SettingsError(f"{other.path} has another network or other classes; give the run's `start_from` model.")
    for own, theirs in zip(network.state_dict().values(), load_network(other).state_dict().values(), strict=True):
        if own.is_floating_point():
            own.lerp_(theirs.to(own.device), 0.5)


def export_model(
    network: Network, folder: Path, val: Mapping[str, Sequence[Example]], settings: Thresholds, compact: bool = False
) -> Report:
    """With val sets, the thresholds are chosen on them, and their figures are returned."""
    model = save_network(network, folder, compact)
    return fit_thresholds(model, val, settings) if val else {}


def fit_thresholds(
    model: ModelFolder,
    val: Mapping[str, Sequence[Example]],
    settings: Thresholds,
    engine: str = "auto",
    precisions: Sequence[str] = ("auto",),
) -> Report:
    """Store thresholds that suit the model in each of the precisions, and return its figures at them."""
    tallies = {}
    for precision in precisions:
        with closing(open_backend(model, engine, precision)) as backend:
            for name, own in score_sets(Detector(model.spec, backend), val).items():
                tallies[f"{name} in {precision}" if len(precisions) > 1 else name] = own
    chosen = choose_thresholds(tallies, settings, MIN_OBJECTS * len(precisions))
    thresholds = {**model.spec.thresholds, **chosen}
    write_model(model.path, replace(model.spec, thresholds=thresholds), model.files())
    return figures_at(tallies, thresholds)
