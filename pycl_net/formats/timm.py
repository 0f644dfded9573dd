"""timm's plain ResNets, from a folder with config.json and model.safetensors."""

import json
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from pycl_net import layers
from pycl_net.data import ImagePreparation
from pycl_net.errors import Error, NetError
from pycl_net.formats.description import MALFORMED
from pycl_net.formats.model import Model
from pycl_net.layers import Layer, Stack

CONFIGURATION, WEIGHTS = "config.json", "model.safetensors"
_BLOCKS = {
    "resnet18": (2, 2, 2, 2),
    "resnet34": (3, 4, 6, 3),
    "resnet50": (3, 4, 6, 3),
    "resnet101": (3, 4, 23, 3),
    "resnet152": (3, 8, 36, 3),
}
_WITHOUT_BOTTLENECKS = "resnet18", "resnet34"


def read_configuration(path: Path) -> Model:
    """The model without its weights."""
    try:
        configuration = json.loads(path.read_bytes())
        architecture = configuration.get("architecture")
        if architecture not in _BLOCKS or configuration.get("model_args"):
            raise NetError(
                f"it describes {architecture or 'no net of timm'}; "
                f"choose a plain {', '.join(_BLOCKS)}"
            )
        published = configuration["pretrained_cfg"]
        shape, outputs = published["input_size"], configuration["num_classes"]
        scaling = layers.Normalization(
            tuple(255 * mean for mean in published["mean"]),
            tuple(1 / (255 * x) for x in published["std"]),
        )
        channels, height, width = shape
        method = published["crop_pct"], published["interpolation"]
        preparation = ImagePreparation(channels, height, width, "crop", *method)
        every = [
            layers.Input(*shape),
            scaling,
            *_resnet(architecture),
            layers.Dense(outputs, name="fc"),
        ]
        return Model(
            every,
            layers.CrossEntropy(),
            configuration.get("label_names"),
            1,
            {},
            preparation=preparation,
        )
    except Error as error:
        raise NetError(f"{path}: {error}") from None
    except OSError as error:
        raise NetError(
            f"{path} cannot be read: {error.strerror}; give a folder as timm publishes it"
        ) from error
    except MALFORMED as error:
        raise NetError(f"{path} is not a configuration of timm's ({error!r})") from error


def read_weights(path: Path, model: Model) -> dict[str, np.ndarray]:
    try:
        stored = safetensors.numpy.load_file(path)
    except (OSError, TypeError, AttributeError, safetensors.SafetensorError) as error:
        raise NetError(f"{path} cannot be read ({error}); give the model's {WEIGHTS}") from error
    wanted = {name: each.shape for name, each in Stack(model.layers).parameters.items()}
    found = {
        name: x.shape for name, x in stored.items() if not name.endswith("num_batches_tracked")
    }
    if wrong := sorted(name for name in wanted | found if wanted.get(name) != found.get(name)):
        raise NetError(f"{path} does not fit its {CONFIGURATION}, as with {wrong[0]}")
    return {name: stored[name].astype(np.float32, copy=False) for name in wanted}


def _normalized(
    names: tuple[str, str], filters: int, size: int, stride: int, source: tuple[str, ...] = ()
) -> list[Layer]:
    convolution = layers.Convolution(
        filters, size, stride, size // 2, bias=False, name=names[0], inputs=source
    )
    return [convolution, layers.BatchNorm(name=names[1])]


def _resnet(architecture: str) -> list[Layer]:
    """With timm's names. In a bottleneck, the stride is on the 3x3 convolution."""
    every = [
        *_normalized(("conv1", "bn1"), 64, 7, 2),
        layers.Activation("relu", name="act1"),
        layers.MaxPool(3, 2, 1, name="maxpool"),
    ]
    channels = 64
    for stage, count in enumerate(_BLOCKS[architecture]):
        for number in range(count):
            name, shortcut = f"layer{stage + 1}.{number}", str(every[-1].name)
            width, stride = 64 << stage, 2 if stage and not number else 1
            body = [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
            body = (
                [(width, 3, stride), (width, 3, 1)]
                if architecture in _WITHOUT_BOTTLENECKS
                else body
            )
            for n, settings in enumerate(body, 1):
                every += _normalized((f"{name}.conv{n}", f"{name}.bn{n}"), *settings)
                every += [layers.Activation("relu", name=f"{name}.act{n}")] * (n < len(body))
            end = str(every[-1].name)
            if channels != body[-1][0]:
                channels, names = body[-1][0], (f"{name}.downsample.0", f"{name}.downsample.1")
                every += _normalized(names, channels, 1, stride, (shortcut,))
                shortcut = names[1]
            every += [
                layers.Add(name=f"{name}.add", inputs=(end, shortcut)),
                layers.Activation("relu", name=name),
            ]
    return [*every, layers.GlobalAveragePool(name="global_pool")]
