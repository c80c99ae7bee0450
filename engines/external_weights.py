"""ONNX graphs whose initialisers are external data inside the model's safetensors files, so weights are stored once.

The stored graph is standard ONNX: it casts FP16 initialisers to FP32, and has its batch normalisations unfused.
"""

import json
from collections.abc import Callable, Mapping

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from onnx.external_data_helper import ExternalDataInfo

FP16_SUFFIX = ".fp16"
HEADER_LENGTH_BYTES = 8
DATA_TYPES = {"F16": TensorProto.FLOAT16, "F32": TensorProto.FLOAT}

Arrays = dict[str, NDArray[np.float32]]


def externalise_weights(model: onnx.ModelProto, shards: Mapping[str, bytes]) -> None:
    """Point each initialiser at the tensor of the same name in `shards`, which are safetensors files by file name."""
    references = {}
    for file_name, data in shards.items():
        references.update(_list_references(file_name, data))
    casts = []
    for initialiser in model.graph.initializer:
        name = initialiser.name
        initialiser.CopyFrom(references[name])
        if initialiser.data_type == TensorProto.FLOAT16:
            initialiser.name = name + FP16_SUFFIX
            casts.append(helper.make_node("Cast", [initialiser.name], [name], to=TensorProto.FLOAT))
    _replace_nodes(model.graph, [*casts, *model.graph.node])


def embed_weights(serialised_graph: bytes, read_file: Callable[[str], bytes]) -> bytes:
    """Return a self-contained FP32 graph with batch normalisation fused, as an ordinary `model.onnx` is."""
    model = onnx.load_from_string(serialised_graph)
    graph = model.graph
    locations = {initialiser.name: ExternalDataInfo(initialiser) for initialiser in graph.initializer}
    files = {name: read_file(name) for name in {info.location for info in locations.values()}}
    arrays: Arrays = {}
    for initialiser in graph.initializer:
        info = locations[initialiser.name]
        dtype = helper.tensor_dtype_to_np_dtype(initialiser.data_type)
        stored = np.ndarray(tuple(initialiser.dims), dtype, files[info.location], info.offset or 0)
        arrays[initialiser.name.removesuffix(FP16_SUFFIX)] = stored.astype(np.float32)
    nodes = [node for node in graph.node if node.output[0] not in arrays]
    _replace_nodes(graph, _fuse_batch_norms(nodes, arrays))
    del graph.initializer[:]
    graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in arrays.items())
    embedded: bytes = model.SerializeToString()
    return embedded


def _list_references(file_name: str, data: bytes) -> dict[str, TensorProto]:
    """An external-data initialiser for each floating-point tensor in one safetensors file."""
    data_offset = HEADER_LENGTH_BYTES + int.from_bytes(data[:HEADER_LENGTH_BYTES], "little")
    references = {}
    for name, entry in json.loads(data[HEADER_LENGTH_BYTES:data_offset]).items():
        if entry["dtype"] not in DATA_TYPES:
            continue
        start, end = entry["data_offsets"]
        tensor = TensorProto(name=name, dims=entry["shape"], data_type=DATA_TYPES[entry["dtype"]])
        tensor.data_location = TensorProto.EXTERNAL
        for key, value in {"location": file_name, "offset": data_offset + start, "length": end - start}.items():
            tensor.external_data.add(key=key, value=str(value))
        references[name] = tensor
    return references


def _fuse_batch_norms(nodes: list[onnx.NodeProto], arrays: Arrays) -> list[onnx.NodeProto]:
    """Fold each one into the convolution that feeds it, in `arrays` too. Its variance may not fit FP16."""
    convolutions = {node.output[0]: node for node in nodes if node.op_type == "Conv"}
    remaining = []
    for node in nodes:
        if node.op_type != "BatchNormalization" or node.input[0] not in convolutions:
            remaining.append(node)
            continue
        convolution = convolutions[node.input[0]]
        gamma, beta, mean, variance = (arrays.pop(name) for name in node.input[1:])
        scale = gamma / np.sqrt(variance + helper.get_node_attr_value(node, "epsilon"))
        weight_name, *bias_names = convolution.input[1:]
        bias = arrays.pop(bias_names[0]) if bias_names else 0
        fused_bias_name = node.input[2]
        arrays[weight_name] *= scale[:, None, None, None]
        arrays[fused_bias_name] = beta + (bias - mean) * scale
        convolution.input[2:] = [fused_bias_name]
        convolution.output[0] = node.output[0]
    return remaining


def _replace_nodes(graph: onnx.GraphProto, nodes: list[onnx.NodeProto]) -> None:
    replacement = onnx.GraphProto(node=nodes)
    del graph.node[:]
    graph.node.extend(replacement.node)
