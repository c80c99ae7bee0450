"""Everything that a run needs to go on exactly, in one safetensors file."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from engines.errors import PalletwatchError, one_line
from engines.networks.architectures import build_network
from engines.networks.network import Network
from engines.networks.storage import plain_tensors
from engines.spec import ModelSpec

CHECKPOINT_NAME = "checkpoint.safetensors"


@dataclass
class Position:
    steps: int = 0
    frames: int = 0
    seconds: float = 0.0


@dataclass
class Checkpoint:
    """`average` is the running average of `network`'s weights, and is what gets exported."""

    network: Network
    average: Network
    position: Position = field(default_factory=Position)
    optimiser_state: dict[str, Tensor] = field(default_factory=dict)
    scaler_state: dict[str, Any] = field(default_factory=dict)

    def capture(self, optimiser: torch.optim.Optimizer) -> None:
        self.optimiser_state = {
            f"{name}/{key}": value.cpu().contiguous()
            for name, weight in self.network.named_parameters()
            for key, value in optimiser.state.get(weight, {}).items()
        }

    def restore(self, optimiser: torch.optim.Optimizer) -> None:
        weights = dict(self.network.named_parameters())
        for path, value in self.optimiser_state.items():
            name, key = path.split("/")
            weight = weights[name]
            # Fused Adam needs its moments laid out in memory as the weight is.
            placed = torch.empty_like(weight).copy_(value) if value.ndim else value.to(weight.device)
            optimiser.state[weight][key] = placed


def save_checkpoint(checkpoint: Checkpoint, run: Path) -> None:
    parts = {
        "network": plain_tensors(checkpoint.network),
        "average": plain_tensors(checkpoint.average),
        "optimiser": checkpoint.optimiser_state,
    }
    facts = {
        "spec": checkpoint.network.spec.to_json(),
        "position": asdict(checkpoint.position),
        "scaler": checkpoint.scaler_state,
    }
    tensors = {f"{part}:{name}": tensor for part, named in parts.items() for name, tensor in named.items()}
    partial = run / f"{CHECKPOINT_NAME}.partial"
    with partial.open("wb") as file:
        file.write(safetensors.torch.save(tensors, {"facts": json.dumps(facts)}))
        file.flush()
        os.fsync(file.fileno())
    partial.replace(run / CHECKPOINT_NAME)


def load_checkpoint(run: Path) -> Checkpoint:
    path = run / CHECKPOINT_NAME
    if not path.is_file():
        raise PalletwatchError(f"{run} holds no {CHECKPOINT_NAME}; give a folder that `palletwatch train` wrote.")
    parts: dict[str, dict[str, Tensor]] = {"network": {}, "average": {}, "optimiser": {}}
    try:
        with safetensors.safe_open(path, "pt") as file:
            facts = json.loads(file.metadata()["facts"])
            for key in file.keys():  # noqa: SIM118 (not a dict)
                part, name = key.split(":")
                parts[part][name] = file.get_tensor(key)
        spec = ModelSpec.from_json(facts["spec"])
        network, average = build_network(spec), build_network(spec)
        network.load_state_dict(parts["network"])
        average.load_state_dict(parts["average"])
        return Checkpoint(network, average, Position(**facts["position"]), parts["optimiser"], facts["scaler"])
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise PalletwatchError(f"{path} is damaged ({one_line(error)}); restore it, or start a new run.") from error
