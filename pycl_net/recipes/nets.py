"""The net that a job starts from."""

from typing import Any

from pycl_net.data import Dataset
from pycl_net.layers import Input, Layer, Normalization, Stack, netdef
from pycl_net.net import Net
from pycl_net.recipes.objectives import make_loss
from pycl_net.recipes.settings import Settings
from pycl_net.runtime import Device

NORMALIZATIONS = ("stddev", "maxmin", "none")


def make_net(settings: Settings, train: Dataset) -> Net:
    body = netdef(str(settings.netdef))
    layers = [Input(*train.shape), *_normalization(settings, train), *body]
    return Net(
        layers,
        loss=make_loss(settings, train, Stack(layers).rows[-1].shape.entry_size),
        device=Device(settings.device, gpu_index=settings.gpu_index),
        seed=settings.seed,
        init=settings.init,
        ensemble=settings.ensemble,
    )


def _normalization(settings: Settings, train: Dataset) -> list[Layer]:
    reason = f"with --normalization {settings.normalization}; leave it out"
    if settings.normalization != "stddev":
        settings.refuse("normalization_deviations", because=reason)
    if settings.normalization == "none":
        settings.refuse("normalization_examples", "per_channel", because=reason)
        return []
    keywords: dict[str, Any] = {
        "deviations": settings.normalization_deviations,
        "examples": settings.normalization_examples,
        "per_channel": settings.per_channel,
    }
    given = {name: value for name, value in keywords.items() if value is not None}
    return [Normalization.fit(train, settings.normalization, **given)]
