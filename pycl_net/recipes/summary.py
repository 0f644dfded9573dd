"""A net's memory, and its kernels' times."""

from dataclasses import dataclass

import numpy as np

from pycl_net.compiler import buffer_sizes
from pycl_net.net import Net
from pycl_net.recipes.checking import random_batch
from pycl_net.training import SGD, Trainer


@dataclass(frozen=True)
class Summary:
    """Memory is in bytes, and a step's includes gradients and SGD's momentum."""

    batch_size: int
    weights: int
    step: int
    kernels: list[tuple[str, float]]
    """The label and the seconds of each that computes the gradients, if they were timed."""


def summarize(net: Net, batch_size: int = 128, *, time: bool = False) -> Summary:
    weights, trained = (
        sum(4 * store.flat.shape.entries for member in net.members for store in stores(member))
        for stores in (lambda x: (x.trained, x.fixed), lambda x: (x.trained,))
    )
    if not net.members[0].trained.nodes:
        return Summary(batch_size, weights, weights, [])
    # Timing takes steps, which move the running statistics.
    net = Net.of(net.model(), device=net.device, target=net.target) if time else net
    trainer, kernels = Trainer(net, SGD(0), batch_size), []
    x, y = random_batch(net, batch_size if time else 1, np.random.default_rng(0))
    needed = buffer_sizes(net.device, net.target, batch_size, *trainer.stepper.gradients.graph(y))
    if time:
        float(trainer.step(x, y))
        runs = [trainer.profile() for _ in range(5)]
        kernels = [(label, min(run[n][1] for run in runs)) for n, (label, _) in enumerate(runs[0])]
    return Summary(batch_size, weights, weights + 2 * trained + sum(needed), kernels)
