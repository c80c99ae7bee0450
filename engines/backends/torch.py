"""PyTorch: CUDA with graph replay, in FP16 or FP32, or the CPU."""

import logging
import threading
from collections.abc import Sequence

import torch

from engines.agreement import agree, probe_frames
from engines.backends.protocol import GPU_BATCH, Candidates, Frames
from engines.errors import EngineError
from engines.model_folder import ModelFolder
from engines.networks.folding import fold_batch_norm
from engines.networks.network import Network
from engines.networks.storage import load_network

log = logging.getLogger(__name__)


class Replay:
    """The kernels for one input shape, recorded once and then launched in one call."""

    def __init__(self, network: Network, shape: tuple[int, ...]) -> None:
        self._staging = torch.empty(shape, dtype=torch.uint8, pin_memory=True)
        self._frames = torch.zeros(shape, dtype=torch.uint8, device="cuda")
        # Tuning kernels and building the priors copy from the host, which a recording can't hold.
        stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(3):
                maps = network.maps(self._frames)
                self._priors = network.priors(maps)
                network.best_candidates(maps, self._priors)
        torch.cuda.synchronize()
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, capture_error_mode="thread_local"):
            self._candidates = network.best_candidates(network.maps(self._frames), self._priors)

    def __call__(self, frames: torch.Tensor) -> torch.Tensor:
        self._frames.copy_(self._staging.copy_(frames), non_blocking=True)
        self._graph.replay()
        return self._candidates.cpu()


class TorchBackend:
    name = "torch"

    def __init__(self, model: ModelFolder, precisions: Sequence[str]) -> None:
        self.on_card = torch.cuda.is_available()
        if not self.on_card and "fp32" not in precisions:
            raise EngineError("PyTorch finds no CUDA card, and on a CPU it computes only in fp32")
        self.max_batch = GPU_BATCH if self.on_card else 1
        self.precision = "fp32"
        self._lock = threading.Lock()
        self._replays: dict[tuple[int, ...], Replay] = {}
        self._network = _prepare(model, "cuda" if self.on_card else "cpu", torch.float32)
        if self.on_card:
            torch.backends.cudnn.benchmark = True
            if "fp16" in precisions:
                self._try_half(model, required="fp32" not in precisions)

    def _try_half(self, model: ModelFolder, required: bool) -> None:
        half = _prepare(model, "cuda", torch.float16)
        frames = torch.from_numpy(probe_frames(model.spec.canvases[0])).cuda()
        with torch.inference_mode():
            agreed = agree(half(frames).cpu().numpy(), self._network(frames).cpu().numpy(), "fp16")
        if agreed:
            self._network, self.precision = half, "fp16"
        elif required:
            raise EngineError("its fp16 boxes disagree with fp32")
        else:
            log.warning("PyTorch's fp16 boxes disagree with fp32; stepping down.")

    def infer(self, frames: Frames) -> Candidates:
        with self._lock, torch.inference_mode():
            if self.on_card and frames.shape not in self._replays:
                self._replays[frames.shape] = Replay(self._network, frames.shape)
            compute = self._replays[frames.shape] if self.on_card else self._network
            candidates: Candidates = compute(torch.from_numpy(frames)).numpy()
            return candidates

    def close(self) -> None:
        self._replays.clear()


def _prepare(model: ModelFolder, device: str, dtype: torch.dtype) -> Network:
    network = load_network(model)
    fold_batch_norm(network)
    network.to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network
