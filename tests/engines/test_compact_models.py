"""Models whose weights are stored once, in FP16."""

import json
from contextlib import closing
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch

from engines.agreement import agree, probe_frames
from engines.backends.onnxruntime import onnxruntime
from engines.errors import ModelError
from engines.model_folder import BUNDLED, EDGE_MODEL, GRAPH_NAME, bundled_models, open_model, write_model
from engines.networks import storage
from engines.selection import open_backend

FRAMES = probe_frames((608, 352))[:1]


@pytest.fixture(scope="module")
def compact_model(model, tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(storage, "MAX_SHARD_BYTES", 2_000_000)
        return storage.save_network(storage.load_network(model), tmp_path_factory.mktemp("compact"), compact=True)


def run_network(model):
    with torch.inference_mode():
        return storage.load_network(model)(torch.from_numpy(FRAMES)).numpy()


def test_compact_model_is_standard_onnx_with_one_copy_of_the_weights(model, compact_model):
    parameter_count = sum(parameter.numel() for parameter in storage.load_network(model).parameters())
    assert len(compact_model.shard_names) == 2
    assert sum(map(len, compact_model.files().values())) < 2.4 * parameter_count
    session = onnxruntime.InferenceSession(compact_model.path / GRAPH_NAME, providers=["CPUExecutionProvider"])
    assert agree(session.run(None, {"frames": FRAMES})[0], run_network(model), "fp32")


def test_embedded_graph_is_fused_and_gives_the_networks_boxes(compact_model):
    graph = compact_model.read_fp32_graph()
    assert "BatchNormalization" not in {node.op_type for node in onnx.load_from_string(graph).graph.node}
    session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    confidences = session.run(None, {"frames": FRAMES})[0][..., 4]
    np.testing.assert_allclose(confidences, run_network(compact_model)[..., 4], atol=1e-4)


def test_damaged_shard_is_refused_and_changes_the_plan_key(compact_model, tmp_path):
    files = compact_model.files()
    shard_name = compact_model.shard_names[-1]
    other = write_model(tmp_path, compact_model.spec, {**files, shard_name: files[shard_name][:-1] + b"\x55"})
    assert other.get_graph_checksums("tensorrt", "fp16") != compact_model.get_graph_checksums("tensorrt", "fp16")
    with pytest.raises(ModelError, match=f"{shard_name} is damaged"):
        open_backend(replace(other, sha256=compact_model.sha256))


def test_format_version_is_2_only_where_a_version_1_reader_would_fail(model, compact_model, tmp_path):
    def read_version(directory):
        return json.loads((directory.path / "model.json").read_bytes())["format_version"]

    narrow_spec = replace(model.spec, architecture="yolov4", width=0.5)
    assert read_version(write_model(tmp_path / "plain", model.spec, {})) == 1
    assert read_version(write_model(tmp_path / "narrow", narrow_spec, {})) == 2
    assert read_version(compact_model) == 2
    assert open_model(tmp_path / "narrow").spec == narrow_spec


@pytest.mark.parametrize("name", sorted(set(bundled_models()) - {EDGE_MODEL}))
def test_bundled_compact_model_gives_the_same_boxes_on_each_cpu_engine(name):
    model = open_model(name)
    expected = run_network(model)
    assert expected[..., 4].max() > 0.5
    for engine in ("openvino", "onnxruntime"):
        with closing(open_backend(model, engine)) as backend:
            assert agree(backend.infer(FRAMES), expected, "fp32")


def test_no_bundled_file_exceeds_50_mb():
    assert max(path.stat().st_size for path in BUNDLED.glob("*/*")) < 50e6
