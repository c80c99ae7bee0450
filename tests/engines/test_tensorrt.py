"""The TensorRT backend against stand-ins for the library and the card."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from benchmarks.cameras import wait_until
from engines.agreement import agree, probe_frames
from engines.backends.protocol import CanvasStatus
from engines.cache import cache_folder
from engines.errors import EngineError
from engines.selection import open_backend


def started(model, engine="tensorrt", precision="auto"):
    with closing(open_backend(model, engine, precision)) as backend:
        return backend.name, backend.precision


@pytest.mark.parametrize("fake_gpu", ["pycuda", "cuda-bindings"], indirect=True)
def test_batches_of_several_shapes_from_several_threads_give_the_fp32_boxes(fake_gpu, model):
    jobs = [
        frames[:count] for canvas in ((608, 352), (480, 608)) for frames in [probe_frames(canvas)] for count in (3, 1)
    ]
    with closing(open_backend(model)) as tensorrt, ThreadPoolExecutor(2) as pool:
        assert (tensorrt.name, tensorrt.precision) == ("tensorrt", "fp16")
        results = list(pool.map(tensorrt.infer, jobs))
    with closing(open_backend(model, "openvino", "fp32")) as exact:
        for frames, found in zip(jobs, results, strict=True):
            assert agree(found, np.concatenate([exact.infer(frame[None]) for frame in frames]), "fp16")
    assert fake_gpu.script.builds == ["fp16", "fp16"]


def test_a_plan_is_built_once(fake_gpu, model):
    assert started(model) == started(model) == ("tensorrt", "fp16")
    assert fake_gpu.script.builds == ["fp16"]


@pytest.mark.parametrize("change", ["version", "card", "driver", "flipped bit", "truncated"])
def test_a_stale_or_damaged_plan_is_rebuilt(fake_gpu, model, change):
    started(model)
    (file,) = cache_folder().rglob("*.plan")
    plan = file.read_bytes()
    {
        "version": lambda: fake_gpu.install_tensorrt("11.4.0.106"),
        "card": lambda: setattr(fake_gpu.card, "name", "Another"),
        "driver": lambda: setattr(fake_gpu.script, "driver", 2),
        "flipped bit": lambda: file.write_bytes(plan[:-9000] + bytes([plan[-9000] ^ 1]) + plan[-8999:]),
        "truncated": lambda: file.write_bytes(plan[:1000]),
    }[change]()
    assert started(model) == ("tensorrt", "fp16")
    assert fake_gpu.script.builds == ["fp16", "fp16"]


def test_fp16_that_disagrees_steps_down_and_is_not_built_again(fake_gpu, model):
    fake_gpu.script.wrong = {"fp16"}
    assert started(model) == started(model) == ("tensorrt", "fp32")
    assert fake_gpu.script.builds == ["fp16", "fp32"]


def test_a_named_precision_that_disagrees_is_an_error(fake_gpu, model):
    fake_gpu.script.wrong = {"fp16"}
    with pytest.raises(EngineError, match="fp16 boxes disagree"):
        started(model, precision="fp16")


def test_int8_comes_first_where_the_model_has_it_and_falls_back_to_fp16(fake_gpu, int8_model):
    fake_gpu.script.wrong = {"int8"}
    assert started(int8_model) == ("tensorrt", "fp16")
    assert fake_gpu.script.builds == ["int8", "fp16"]


def test_a_failed_build_is_an_error_when_named_and_passed_over_by_auto(fake_gpu, model):
    fake_gpu.script.unbuildable = {"fp16", "fp32"}
    with pytest.raises(EngineError, match=r"could not build the engine \(no tactic was found\)"):
        started(model)
    assert started(model, "auto")[0] == "openvino"


def test_too_old_a_version_is_refused(fake_gpu, model):
    fake_gpu.install_tensorrt("8.6.1")
    with pytest.raises(EngineError, match=r"8\.6\.1 is too old"):
        started(model)


def test_an_unwritable_cache_does_not_stop_the_engine(fake_gpu, model):
    cache_folder().write_text("a file, not a folder")
    assert started(model) == ("tensorrt", "fp16")


@pytest.mark.parametrize("compute_capability", [(7, 5), (9, 0)], ids=["named target", "current device"])
def test_rtx_builds_for_the_present_gpu_and_compiles_kernels_once(fake_gpu, model, compute_capability):
    fake_gpu.install_tensorrt("1.7.1", "tensorrt_rtx")
    fake_gpu.card.compute_capability = compute_capability
    assert started(model) == started(model) == ("tensorrt", "fp16")
    assert fake_gpu.script.builds == ["fp16"]
    assert fake_gpu.script.kernel_compile_count == 1


def test_build_blocks_no_other_canvas_and_close_cancels_it(fake_gpu, model):
    fake_gpu.script.blocked_canvases.add((608, 608))
    with closing(open_backend(model)) as backend:
        assert backend.prepare_canvas((608, 608)) == CanvasStatus(is_ready=False)
        wait_until(lambda: len(fake_gpu.script.builds) == 2)
        assert backend.infer(probe_frames((608, 352))[:1])[..., 4].max() > 0.5
    assert fake_gpu.script.builds == ["fp16", "fp16"]
    assert [path.name[:7] for path in cache_folder().rglob("*.plan")] == ["608x352"]


def test_large_models_fp16_graph_passes_the_parity_check(fake_gpu, large_model):
    assert started(large_model) == ("tensorrt", "fp16")
