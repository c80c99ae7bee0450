"""Telling an absent GPU from an unusable one, and choosing the model to match."""

from types import SimpleNamespace

import pytest

from engines import card
from engines.backends.tensorrt import library
from engines.default_model import choose_model
from engines.errors import EngineError
from engines.model_folder import EDGE_MODEL, LARGE_MODEL
from engines.selection import start_backend
from realtime.diagnosis.checks import check_gpu


@pytest.fixture
def fake_host(monkeypatch, tmp_path):
    """Set up device nodes, PCI devices, and a driver whose cuInit returns `init_status` (None for no driver)."""

    def configure(init_status=None, nodes=(), pci_devices=(), denied_node=None):
        for node in nodes:
            (tmp_path / "dev" / node).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "dev" / node).touch()
        for index, (vendor, device_class) in enumerate(pci_devices):
            directory = tmp_path / "pci" / str(index)
            directory.mkdir(parents=True)
            (directory / "vendor").write_text(f"{vendor}\n")
            (directory / "class").write_text(f"{device_class}\n")
        driver = SimpleNamespace(cuInit=lambda flags: init_status, cuDriverGetVersion=lambda version: 1)
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(card, "DEVICE_DIRECTORY", tmp_path / "dev")
        monkeypatch.setattr(card, "PCI_DIRECTORY", tmp_path / "pci")
        monkeypatch.setattr(card, "_load_driver", lambda: None if init_status is None else driver)
        monkeypatch.setattr(card.os, "access", lambda path, mode: str(path) != str(tmp_path / "dev" / str(denied_node)))

    return configure


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ({}, None),
        ({"init_status": 100, "pci_devices": [("0x8086", "0x030000"), ("0x10de", "0x040300")]}, None),
        ({"init_status": 0, "nodes": ["nvidiactl"]}, None),
        ({"pci_devices": [("0x10de", "0x030200")]}, "driver is not installed"),
        ({"init_status": 100, "pci_devices": [("0x10de", "0x030000")]}, "cuInit returned 100"),
        ({"init_status": 803}, "cuInit returned 803"),
        ({"init_status": 100, "nodes": ["nvidiactl"], "denied_node": "nvidiactl"}, "nvidiactl; add the user"),
        ({"init_status": 801, "nodes": ["nvmap", "dri/renderD128"], "denied_node": "dri/renderD128"}, "renderD128"),
    ],
)
def test_driver_error_names_the_cause(fake_host, host, expected):
    fake_host(**host)
    error_message = card.get_driver_error()
    assert error_message is None if expected is None else expected in error_message


def test_unusable_gpu_is_a_fault_unless_cpu_was_requested(fake_host, monkeypatch):
    def get_gpu_error(engine):
        started = start_backend(choose_model("auto", engine, "fp32"), engine, "fp32")
        started.backend.close()
        return started.gpu_error

    fake_host(init_status=803)
    assert "cuInit returned 803" in get_gpu_error("auto")
    assert next(check_gpu("auto")).verdict == "failed"
    assert get_gpu_error("openvino") == ""
    assert next(check_gpu("openvino")).verdict == "absent"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert get_gpu_error("auto") == ""


@pytest.mark.parametrize(("module_name", "extra"), [("tensorrt", "tensorrt-cu12"), ("tensorrt_rtx", "rtx-cu12")])
def test_cuda_13_build_on_older_driver_names_driver_and_extra(fake_gpu, monkeypatch, module_name, extra):
    fake_gpu.install_tensorrt("11.0.0", module_name)
    monkeypatch.setattr(library, "_is_installed", lambda name: name == f"{module_name}_cu13_libs")
    monkeypatch.setattr(card, "get_driver_cuda_version", lambda: (12, 4))
    with pytest.raises(EngineError, match=rf"needs driver 580 .* only CUDA 12\.4.*\[{extra}\]"):
        library.load_library()
    _, finding = check_gpu("auto")
    assert finding.verdict == "failed" and "driver 580" in finding.detail
    monkeypatch.setattr(library, "_is_installed", lambda name: name == f"{module_name}_cu12_libs")
    assert library.load_library().version == f"{module_name} 11.0.0"


def test_doctor_fails_when_builder_cannot_start_cuda(fake_gpu):
    fake_gpu.script.cuda_starts = False
    _, finding = check_gpu("auto")
    assert finding.verdict == "failed" and "could not start CUDA" in finding.detail and "error: 35" in finding.detail


@pytest.mark.parametrize(
    ("name", "engine", "precision", "expected"),
    [
        ("auto", "auto", "auto", (LARGE_MODEL, EDGE_MODEL)),
        ("auto", "tensorrt", "fp16", (LARGE_MODEL, EDGE_MODEL)),
        ("auto", "openvino", "auto", (EDGE_MODEL, EDGE_MODEL)),
        ("auto", "auto", "int8", (EDGE_MODEL, EDGE_MODEL)),
        (LARGE_MODEL, "openvino", "auto", (LARGE_MODEL, LARGE_MODEL)),
        (EDGE_MODEL, "auto", "auto", (EDGE_MODEL, EDGE_MODEL)),
    ],
)
def test_model_choice_with_a_gpu(fake_gpu, name, engine, precision, expected):
    assert tuple(model.name for model in choose_model(name, engine, precision)) == expected


def test_default_model_without_a_gpu_is_edge(fake_host):
    fake_host()
    assert choose_model("auto", "auto", "auto").model.name == EDGE_MODEL
