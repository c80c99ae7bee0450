"""Load a network from a model folder, and write one to a model folder."""

import io
import warnings
from pathlib import Path

import onnx
import safetensors.torch
import torch
from torch import Tensor, nn

from engines.errors import ModelError, PalletwatchError, one_line
from engines.external_weights import externalise_weights
from engines.model_folder import GRAPH_NAME, REMEDY, SHARD_NAME, SPEC_NAME, WEIGHTS_NAME, ModelFolder, write_model
from engines.networks.architectures import build_network
from engines.networks.network import Network

# The newest that TensorRT 10.3's parser is sure to read.
OPSET = 17
# Git hosts warn about files over 50 MB.
MAX_SHARD_BYTES = 45_000_000


def load_network(model: ModelFolder) -> Network:
    try:
        network = build_network(model.spec)
        state: dict[str, Tensor] = {}
        for name in model.shard_names or [WEIGHTS_NAME]:
            state.update(safetensors.torch.load(model.read(name)))
        network.load_state_dict(state)
    except PalletwatchError:
        raise
    except (RuntimeError, ValueError) as error:
        raise ModelError(
            f"The weights in {model.path} don't fit its {SPEC_NAME} ({one_line(error)}); {REMEDY}"
        ) from error
    return network.eval()


def save_network(network: Network, folder: Path, compact: bool = False) -> ModelFolder:
    """With `compact`, the weights are stored once, in FP16, and the graph refers to them."""
    files = _build_compact_files(network) if compact else {**weights_file(network), **graph_file(network)}
    return write_model(folder, network.spec, files)


def plain_tensors(module: nn.Module) -> dict[str, Tensor]:
    return {name: tensor.cpu().contiguous() for name, tensor in module.state_dict().items()}


def weights_file(network: Network) -> dict[str, bytes]:
    return {WEIGHTS_NAME: safetensors.torch.save(plain_tensors(network))}


def graph_file(network: Network) -> dict[str, bytes]:
    """One FP32 graph with symbolic batch, height and width."""
    return {GRAPH_NAME: _export_graph(network, fold_constants=True).SerializeToString()}


def build_weight_shards(network: Network) -> dict[str, bytes]:
    """Safetensors files by name. Kernels and matrices are FP16; vectors stay FP32, since a variance may not fit."""
    shards: list[dict[str, Tensor]] = [{}]
    shard_bytes = 0
    for name, tensor in plain_tensors(network).items():
        stored = tensor.half() if tensor.ndim > 1 else tensor
        if shard_bytes + stored.nbytes > MAX_SHARD_BYTES:
            shards.append({})
            shard_bytes = 0
        shards[-1][name] = stored
        shard_bytes += stored.nbytes
    return {SHARD_NAME.format(number): safetensors.torch.save(shard) for number, shard in enumerate(shards, 1)}


def _build_compact_files(network: Network) -> dict[str, bytes]:
    shards = build_weight_shards(network)
    graph = _export_graph(network, fold_constants=False)
    externalise_weights(graph, shards)
    return {**shards, GRAPH_NAME: graph.SerializeToString()}


def _export_graph(network: Network, fold_constants: bool) -> onnx.ModelProto:
    """Without `fold_constants`, each initialiser is the state dict's tensor of the same name."""
    width, height = network.spec.canvases[0]
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but its successor needs packages that a bare GPU machine lacks.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network.cpu().eval(),
            (torch.zeros(1, height, width, 3, dtype=torch.uint8),),
            buffer,  # type: ignore[arg-type]
            input_names=["frames"],
            output_names=["candidates"],
            dynamic_axes={"frames": {0: "batch", 1: "height", 2: "width"}, "candidates": {0: "batch"}},
            opset_version=OPSET,
            do_constant_folding=fold_constants,
            # This also stops the exporter from merging equal initialisers.
            keep_initializers_as_inputs=not fold_constants,
            dynamo=False,
        )
    model = onnx.load_from_string(buffer.getvalue())
    del model.graph.input[1:]
    dimensions = model.graph.output[0].type.tensor_type.shape.dim
    dimensions[1].dim_value = network.spec.candidates
    dimensions[2].dim_value = 6
    return model
