"""A network made of Darknet's layers: an imported one, `yolov3` or `yolov4-tiny`."""

from torch import Tensor, nn

from engines.darknet.assembly import Layer, assemble, outputs_of
from engines.darknet.cfg import parse_cfg
from engines.darknet.published import CFGS
from engines.networks.head import Decoder, OneStage
from engines.spec import ModelSpec


class Darknet(OneStage):
    backbone: nn.ModuleList

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        head = Decoder(spec)
        layers = assemble(parse_cfg(spec.cfg or CFGS[spec.architecture]), head.values)
        end = _backbone_end(layers)
        self.backbone = nn.ModuleList(layer.module for layer in layers[:end])
        self.neck = nn.ModuleList(layer.module for layer in layers[end:])
        self.head = head
        self._sources, self._outputs = [layer.sources for layer in layers], outputs_of(layers)
        self._last_use = {source: index for index, sources in enumerate(self._sources) for source in sources}
        for predictor in self.predictors():
            assert isinstance(predictor, nn.Conv2d)
            head.initialise(predictor)

    def compute(self, rgb: Tensor) -> list[Tensor]:
        known = {-1: rgb}
        for index, (module, sources) in enumerate(zip((*self.backbone, *self.neck), self._sources, strict=True)):
            known[index] = module(*(known[source] for source in sources))
            known = {at: x for at, x in known.items() if at in self._outputs or self._last_use.get(at, 0) > index}
        return [known[index].permute(0, 2, 3, 1) for index in self._outputs]

    def predictors(self) -> list[nn.Module]:
        modules = [*self.backbone, *self.neck]
        return [modules[index - 1] for index in self._outputs]


def _backbone_end(layers: list[Layer]) -> int:
    """A cfg doesn't say. It takes in the first convolution at the coarsest stride, and the residual blocks."""
    trunk = layers[: min(outputs_of(layers)) - 1]
    coarsest = layers[outputs_of(layers)[-1]].shape[1:]
    deep = [at for at, x in enumerate(trunk) if x.section.kind == "convolutional" and x.shape[1:] == coarsest]
    shortcuts = [at for at, layer in enumerate(trunk) if layer.section.kind == "shortcut"]
    return max([*deep[:1], *shortcuts], default=-1) + 1
