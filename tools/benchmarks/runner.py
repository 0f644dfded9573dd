"""What every library's side of the benchmark provides."""

import itertools
from typing import Any

from benchmarks.workloads import Job
from pycl_net.recipes.workloads import Weights

MOMENTUM = 0.9

Profile = list[tuple[str, float]]


class Runner:
    """`run` is what is timed. Training starts at a learning rate of zero."""

    description: str

    def run(self) -> Any:
        """The step's loss, or the batch's probabilities."""
        raise NotImplementedError

    def set_rate(self, rate: float) -> None:
        raise NotImplementedError

    def weights(self) -> Weights:
        raise NotImplementedError

    def profile(self) -> Profile:
        """Each kernel's label and best seconds, where the library can tell."""
        return []


def torch_module(job: Job) -> Any:
    import torch
    from reference import Reference, Sum
    from torch import nn

    module = Reference(job.workload.layers, job.workload.weights(), torch.float32)
    # The backward passes of these do not read their own outputs, so a ReLU may overwrite them.
    writable = nn.Conv2d, nn.BatchNorm1d, nn.BatchNorm2d, nn.Sequential, Sum
    for chain in module.modules():
        if isinstance(chain, nn.Sequential):
            for before, layer in itertools.pairwise(chain):
                if isinstance(layer, nn.ReLU) and isinstance(before, writable):
                    layer.inplace = True
    return module.train(job.training)
