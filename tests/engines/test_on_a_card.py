import importlib.util

import pytest

from benchmarks import gpu

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("engine", ["torch", "tensorrt"])
def test_boxes_agree_with_the_cpu(engine, precision):
    if engine == "tensorrt" and not any(map(importlib.util.find_spec, ("tensorrt", "tensorrt_rtx"))):
        pytest.skip("TensorRT is not installed")
    assert gpu.check_boxes(engine, precision) == "agrees with the CPU"


def test_training_with_mixed_precision_lowers_the_loss(tmp_path):
    assert gpu.check_training(tmp_path, steps=100, size=256).startswith("box loss")
