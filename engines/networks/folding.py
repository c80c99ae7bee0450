"""Fold batch normalisation into the convolutions, for inference."""

from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_weights


def fold_batch_norm(network: nn.Module) -> None:
    """Relies on each normalisation being declared right after its convolution."""
    convolution = None
    for name, layer in list(network.named_modules()):
        if isinstance(layer, nn.Conv2d):
            convolution = layer
        elif isinstance(layer, nn.BatchNorm2d) and convolution is not None:
            assert layer.running_mean is not None and layer.running_var is not None
            convolution.weight, convolution.bias = fuse_conv_bn_weights(
                convolution.weight,
                convolution.bias,
                layer.running_mean,
                layer.running_var,
                layer.eps,
                layer.weight,
                layer.bias,
            )
            # timm's normalisation layers carry their activation.
            network.set_submodule(name, getattr(layer, "act", nn.Identity()))
            convolution = None
