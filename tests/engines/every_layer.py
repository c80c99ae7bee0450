"""A small Darknet network with every supported kind of layer, and weights that are the same on any machine."""

import struct

import numpy as np

CONV = "[convolutional]\nbatch_normalize=1\nfilters={}\nsize={}\nstride={}\npad=1\nactivation={}\n"
YOLO = """[convolutional]
size=1
filters={filters}
activation={activation}
[yolo]
mask={mask}
anchors=10,14, 23,27, 37,58, 81,82, 35,16
classes=2
num=5
scale_x_y={reach}
new_coords={new_coords}
"""
# Each convolution's inputs per group, filters, size, and whether it is normalised.
SHAPES = [(3, 8, 3, 1), (4, 8, 3, 1), (1, 8, 3, 1), (8, 8, 1, 1), (8, 8, 1, 1), (16, 8, 3, 1), (8, 14, 1, 0)]
SHAPES += [(16, 21, 1, 0)]


def cfg(new_coords=0):
    head = {"new_coords": new_coords, "activation": "logistic" if new_coords else "linear"}
    return "".join(
        [
            "[net]\nwidth=96\nheight=64\nchannels=3\n",
            CONV.format(8, 3, 2, "mish"),
            "[route]\nlayers=-1\ngroups=2\ngroup_id=1\n",
            CONV.format(8, 3, 2, "leaky"),
            CONV.format(8, 3, 1, "swish") + "groups=8\n",
            "[dropout]\nprobability=.1\n[shortcut]\nfrom=-3\nactivation=leaky\n",
            "[maxpool]\nsize=2\nstride=2\n[avgpool]\n",
            CONV.format(8, 1, 1, "logistic"),
            "[scale_channels]\nfrom=-3\n",
            CONV.format(8, 1, 1, "logistic"),
            "[sam]\nfrom=-2\n[maxpool]\nsize=2\nstride=1\n[maxpool]\nsize=5\nstride=1\n[route]\nlayers=-1,-2\n",
            CONV.format(8, 3, 2, "relu"),
            YOLO.format(filters=14, mask="2,3", reach=1.05, **head),
            "[route]\nlayers=-3\n[upsample]\nstride=2\n[route]\nlayers=-1,6\n",
            YOLO.format(filters=21, mask="0,1,4", reach=1.2, **head),
        ]
    )


def weights(version=(0, 2, 5)):
    rng, numbers = np.random.RandomState(0), []
    for inputs, filters, size, normalised in SHAPES:
        numbers.append(rng.normal(0, 0.3, filters))
        if normalised:
            numbers += [rng.uniform(0.5, 1.5, filters), rng.normal(0, 0.1, filters), rng.uniform(0.5, 1.5, filters)]
        numbers.append(rng.normal(0, (inputs * size**2) ** -0.5, filters * inputs * size**2))
    seen = bytes(8 if version >= (0, 2) else 4)
    return struct.pack("<3i", *version) + seen + np.concatenate(numbers).astype("<f4").tobytes()


def frame():
    return np.random.RandomState(1).randint(0, 256, (8, 12, 3)).astype(np.uint8).repeat(8, 0).repeat(8, 1)
