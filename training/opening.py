"""Start a run or take it up again, with every process of the team at the same place."""

import copy
import tempfile
from collections.abc import Sequence
from pathlib import Path

from engines.errors import PalletwatchError, SettingsError
from engines.spec import VARIANT_KEYS
from training.checkpoint import CHECKPOINT_NAME, Checkpoint, load_checkpoint, save_checkpoint
from training.example import Example
from training.recipe import Recipe
from training.start import initial_network
from training.team import Team


def open_run(recipe: Recipe, examples: Sequence[Example], run: Path, team: Team) -> Checkpoint:
    """Only the leader reads the run's folder or any starting weights, so machines need no shared disk."""
    if team.size == 1:
        return _open_alone(recipe, examples, run)
    with tempfile.TemporaryDirectory() as name:
        scratch, sent = Path(name), b""
        try:
            if team.leads:
                save_checkpoint(_open_alone(recipe, examples, run), scratch)
                sent = (scratch / CHECKPOINT_NAME).read_bytes()
        finally:
            received = team.share(sent)
        if not received:
            raise PalletwatchError("The first process could not open the run; see its message.")
        (scratch / CHECKPOINT_NAME).write_bytes(received)
        return load_checkpoint(scratch)


def _open_alone(recipe: Recipe, examples: Sequence[Example], run: Path) -> Checkpoint:
    if not (run / CHECKPOINT_NAME).exists():
        network = initial_network(recipe, examples)
        run.mkdir(parents=True, exist_ok=True)
        return Checkpoint(network, copy.deepcopy(network))
    checkpoint = load_checkpoint(run)
    for key in ("architecture", "head", "parts", "classes", "input_size", *VARIANT_KEYS):
        if getattr(recipe, key) not in (None, getattr(checkpoint.network.spec, key)):
            what = "other parts switched on" if key == "parts" else f"another `{key}`"
            raise SettingsError(f"The run in {run} was started with {what}; train into a new folder.")
    return checkpoint
