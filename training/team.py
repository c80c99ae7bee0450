"""The processes that train together under `torchrun`. Without it, the team is this process alone."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, distributed


@dataclass(frozen=True, slots=True)
class Team:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def average(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor with its mean over the team."""
        if self.size > 1:
            flat = torch.cat([tensor.reshape(-1) for tensor in tensors])
            distributed.all_reduce(flat)
            for tensor, mean in zip(
                tensors, torch.split(flat / self.size, [each.numel() for each in tensors]), strict=True
            ):
                tensor.copy_(mean.view(tensor.shape))

    def share(self, data: bytes) -> bytes:
        """The leader's bytes, for everyone."""
        (size,) = self.largest(len(data) * self.leads)
        if not size:
            return b""
        shared = torch.frombuffer(bytearray(data if self.leads else int(size)), dtype=torch.uint8).to(self.device)
        distributed.broadcast(shared, 0)
        return shared.cpu().numpy().tobytes()

    def largest(self, *values: float) -> list[float]:
        """Each value's maximum over the team, so that all decide alike."""
        shared = torch.tensor(values, dtype=torch.float64, device=self.device)
        if self.size > 1:
            distributed.all_reduce(shared, distributed.ReduceOp.MAX)
        return shared.tolist()


@contextmanager
def join_team() -> Iterator[Team]:
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
    if not distributed.is_available() or not distributed.is_torchelastic_launched():
        yield Team(device)
        return
    distributed.init_process_group()
    try:
        yield Team(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
