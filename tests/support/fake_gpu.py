"""Install the CUDA and TensorRT stand-ins in place of the real modules."""

import sys
from importlib.machinery import ModuleSpec
from types import SimpleNamespace

from tests.support import fake_card, fake_tensorrt


class FakeGpu:
    def __init__(self, monkeypatch, use_pycuda=False):
        import torch  # noqa: F401 (it imports CUDA's real bindings, so it must come before the stand-in)

        self._monkeypatch = monkeypatch
        self.card = fake_card.FakeCard()
        self.script = fake_tensorrt.Script()
        self.install_tensorrt("10.3.0")
        if use_pycuda:
            self._install_module("pycuda", SimpleNamespace())
            self._install_module("pycuda.driver", fake_card.pycuda(self.card))
        else:
            monkeypatch.setitem(sys.modules, "pycuda", None)
            self._install_module("cuda.bindings.driver", fake_card.cuda_bindings(self.card))
        monkeypatch.setattr("engines.card.has_card", lambda: True)
        monkeypatch.setattr("torch.cuda.is_available", lambda: False)

    def install_tensorrt(self, version, module_name="tensorrt"):
        self._monkeypatch.setitem(sys.modules, "tensorrt", None)
        self._install_module(module_name, fake_tensorrt.tensorrt(self.card, self.script, version, module_name))

    def _install_module(self, name, module):
        module.__spec__ = ModuleSpec(name, None)
        self._monkeypatch.setitem(sys.modules, name, module)
