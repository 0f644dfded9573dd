"""Random nets that are always valid, with the compiler's choices forced at random too."""

import numpy as np
from reference import ACTIVATIONS

import pycl_net as pn
from pycl_net.layers import Stack

LOSSES = [
    pn.CrossEntropy(),
    pn.CrossEntropy(label_smoothing=0.1),
    pn.BinaryCrossEntropy(),
    pn.SquaredError(),
    pn.Huber(delta=0.7),
]
CHOICES = [
    [{}, {}, {}, {"fuse": False}],
    [{}, {"winograd": True}, {"winograd": False}],
    [{"lanes": 8, "registers": 16}, {"lanes": 16, "registers": 32}],
    [{}, {"bands": True}],
    [{}, {"cores": 1}, {"cores": 7}, {"cores": 64}],
    [{}, {}, {"cache": 16384}, {"cache": 65536, "local_memory": 4096}],
]
GPU_CHOICES = [
    *CHOICES[:2],
    [{"gpu": True, "cores": cores} for cores in (1, 6, 132)],
    [{}, {}, {"group_size": 64}, {"group_size": 1}, {"local_memory": 2048}],
    [{}, {}, {"work_per_launch": 1e5}],
]


def generate(random, choices=CHOICES, depth=5, widest=12):
    """Arguments for `comparison.compare`, drawn from a `random.Random`."""
    shape = random.randint(1, 5), random.randint(1, 14), random.randint(2, 14)
    layers = [pn.Input(*shape)]
    layers += _layers(random, layers, random.randint(2, depth), widest)
    layers += [*random.choice([[], [pn.GlobalAveragePool()]]), pn.Dense(random.randint(2, 7))]
    batch = random.choice([6, 8, 15, 16, 17, 20, 33])
    return {
        "layers": layers,
        "batches": (batch, random.randint(5, batch)),
        "loss": random.choice(LOSSES),
        "optimizer": pn.SGD(0.01, momentum=random.choice([0, 0.9])),
        "forced": {key: value for kind in choices for key, value in random.choice(kind).items()},
        "seed": random.randint(0, 1000),
    }


def _layers(random, before, count, widest, nested=False):
    added = []
    for _ in range(count):
        channels = Stack(before + added).rows[-1].shape.channels
        for _ in range(5):
            candidate = _layer(random, before + added, channels, widest, nested)
            if _fits([*before, *added, candidate]):
                added.append(candidate)
                break
    return added


def _fits(layers):
    try:
        return np.prod(Stack(layers).rows[-1].shape[2:]) <= 600
    except pn.NetError:
        return False


def _pair(random, *values):
    rows = random.choice(values)
    return rows, random.choice([rows, rows, random.choice(values)])


def _layer(random, before, channels, widest, nested):
    kinds = ["convolution"] * 4 + ["activation"] * 3 + ["bn", "bn", "pool", "pool", "depthwise"]
    kind = random.choice(kinds if nested else [*kinds, "res", "res", "branches", "up"])
    match kind:
        case "convolution" | "depthwise":
            return _convolution(random, kind, channels, widest, nested)
        case "activation":
            return pn.Activation(random.choice(["relu"] * 4 + list(ACTIVATIONS)))
        case "bn":
            return pn.BatchNorm()
        case "pool":
            size = _pair(random, 2, 3)
            stride = random.choice([None, _pair(random, 1, 2, 3)])
            pool = random.choice([pn.MaxPool, pn.AveragePool])
            return pool(size, stride, _pair(random, 0, 0, 1))
        case "res":
            return pn.Residual(_layers(random, before, 3, widest, nested=True))
        case "branches":
            return pn.Branches([_layers(random, before, n, widest, nested=True) for n in (1, 2)])
    return pn.Upsample(_pair(random, 2, 1, 3))


def _convolution(random, kind, channels, widest, nested):
    size = _pair(random, 3, 1, 5) if nested else _pair(random, 3, 3, 1, 2, 4, 5, 7)
    half = size[0] // 2, size[1] // 2
    padding = half if nested else random.choice([half, 0, _pair(random, 0, 1, 2, 3)])
    dilation = 1 if nested else _pair(random, 1, 1, 1, 1, 2)
    geometry = size, _pair(random, 1, 1, 1, 1, 2, 2, 3), padding, dilation
    bias = random.choice([True, False])
    if kind == "depthwise":
        return pn.DepthwiseConvolution(*geometry, bias)
    groups = random.choice([1, 1, *(n for n in range(1, channels + 1) if channels % n == 0)])
    filters = groups * random.randint(1, max(1, widest // groups))
    return pn.Convolution(filters, *geometry, groups, bias)
