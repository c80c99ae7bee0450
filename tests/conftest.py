import os
import shutil
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from benchmarks.cameras import RtspServer, numbered_clip
from engines.card import has_card
from engines.detector import Detector
from engines.model_folder import EDGE_MODEL, LARGE_MODEL, open_model
from engines.selection import open_backend
from realtime.config.site import Site
from realtime.gui.selection import LOWEST_CONFIDENCE
from realtime.pipeline.engine import Engine
from realtime.pipeline.live import Pipeline
from realtime.storage.journal import Journal
from tests.support.command import ROOT, program
from tests.support.display import x_server
from tests.support.fake_gpu import FakeGpu


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not has_card():
        pytest.skip("no NVIDIA card")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("gpu"):
        report.outcome, report.longrepr = "failed", f"In CI only a card's tests may skip: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PALLETWATCH_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def shared() -> Path:
    if not (folder := ROOT.parent / "shared").is_dir():
        pytest.skip("the labelled photos and Darknet files are not in ../shared")
    return folder


@pytest.fixture(scope="session")
def model():
    return open_model(EDGE_MODEL)


@pytest.fixture(scope="session")
def large_model():
    return open_model(LARGE_MODEL)


@pytest.fixture
def fake_gpu(monkeypatch, request):
    gpu = FakeGpu(monkeypatch, use_pycuda=getattr(request, "param", None) == "pycuda")
    yield gpu
    gpu.card.assert_released()


@pytest.fixture
def model_copy(model, tmp_path):
    return shutil.copytree(model.path, tmp_path / "copy")


@pytest.fixture(scope="session")
def backend(model):
    with closing(open_backend(model, "openvino")) as backend:
        yield backend


@pytest.fixture
def detector(model, backend):
    return Detector(model.spec, backend)


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """Eight labelled frames."""
    from training.simulator.footage import write_training_set

    folder = tmp_path_factory.mktemp("simulated")
    write_training_set(folder, 8)
    return folder


@pytest.fixture(scope="session")
def numbered(tmp_path_factory):
    """Twelve seconds of the demo at 640x360 and 10 fps."""
    program("ffmpeg")
    return numbered_clip(tmp_path_factory.mktemp("numbered") / "clip.mp4")


@pytest.fixture
def serve(tmp_path):
    program("mediamtx")
    with ExitStack() as stack:
        yield lambda clips, **settings: stack.enter_context(closing(RtspServer(tmp_path, clips, **settings))).start()


@pytest.fixture
def rtsp(serve, numbered):
    return serve({"dock": numbered})


@pytest.fixture
def pipeline(model):
    """Not yet started."""
    with closing(Pipeline(Engine(model, "openvino", floor=LOWEST_CONFIDENCE))) as pipeline:
        yield pipeline


@pytest.fixture(scope="session")
def display():
    with x_server() as name:
        yield name


@pytest.fixture(scope="session")
def application(display):
    """Qt ends the process if its X server goes first, so it is shut down here."""
    from PyQt6 import sip
    from PyQt6.QtWidgets import QApplication

    application = QApplication(["test", "-platform", "xcb", "-display", display])
    yield application
    sip.delete(application)


@pytest.fixture
def journal(pipeline, tmp_path):
    with closing(Journal(pipeline, Site(), tmp_path / "events")) as journal, closing(pipeline):
        yield journal
