"""The native settings that come nearest to some of DeepCL's."""

from typing import Any

from pycl_net.data.request import AnyPath
from pycl_net.formats import deepcl_netdef
from pycl_net.recipes.deepcl.options import TrainOptions
from pycl_net.recipes.settings import Settings


def native_settings(options: TrainOptions, train: AnyPath, validate: AnyPath | None) -> Settings:
    by_deviation = options.normalization == "stddev"
    return Settings(
        train=train,
        validate=validate,
        num_train=options.numtrain if options.numtrain > 0 else None,
        num_validate=options.numtest if options.numtest > 0 and validate else None,
        netdef=deepcl_netdef.without_skips(options.netdef),
        init=options.weightsinitializer,
        ensemble=max(1, options.multinet),
        normalization=options.normalization,
        normalization_deviations=options.normalizationnumstds if by_deviation else None,
        normalization_examples=options.normalizationexamples,
        schedule=f"anneal:{options.anneal}" if options.trainer == "anneal" else "constant",
        epochs=max(1, options.numepochs),
        batch_size=options.batchsize,
        seed=options.seed if options.seed >= 0 else None,
        gpu_index=options.gpuindex if options.gpuindex >= 0 else None,
        **_optimizer(options),
    )


def _optimizer(options: TrainOptions) -> dict[str, Any]:
    trainer = options.trainer
    if trainer == "adadelta":
        return {"optimizer": trainer, "rho": options.rho}
    if trainer in ("adagrad", "rmsprop"):
        return {"optimizer": trainer, "learning_rate": options.learningrate}
    # The native loss is the batch's mean, not its sum.
    rate = options.learningrate * options.batchsize
    momentum = 0.0 if trainer == "anneal" else options.momentum
    # The native decay passes through the rate and the momentum.
    decay = options.weightdecay * (1 - momentum) / rate if trainer == "sgd" and rate else 0
    return {
        "optimizer": "nesterov" if trainer == "nesterov" and momentum else "sgd",
        "learning_rate": float(f"{rate:.6g}"),
        "momentum": momentum,
        "weight_decay": float(f"{decay:.6g}") or None,
    }
