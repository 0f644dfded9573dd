"""Schedules: from a run's progress, 0 to 1, to a factor on the learning rate.

Any function of that kind will do; these make the usual ones.
"""

import math
from collections.abc import Callable

from pycl_net.checks import real, whole

Schedule = Callable[[float], float]

_NUDGE = 1e-9
"""Keeps rounding from leaving a progress that is exactly on a boundary just short of it."""


def constant() -> Schedule:
    return lambda _: 1.0


def linear(reduction: float = 100.0) -> Schedule:
    """A straight line from 1 to 1 / reduction."""
    end = 1 / real("reduction", reduction, above=0)
    return lambda progress: 1 + (end - 1) * progress


def exponential(reduction: float = 100.0) -> Schedule:
    """From 1 to 1 / reduction, by the same factor at every step."""
    logarithm = math.log(real("reduction", reduction, above=0))
    return lambda progress: math.exp(-logarithm * progress)


def step(reduction: float = 100.0, stages: int = 3) -> Schedule:
    """The exponential schedule in equally long stages, the last of them at 1 / reduction."""
    smooth, last = exponential(reduction), whole("stages", stages, 2) - 1
    return lambda progress: smooth(min(last, int(progress * stages + _NUDGE)) / last)


def anneal(factor: float, epochs: int) -> Schedule:
    """DeepCL's: multiplied by `factor` after each of the run's `epochs`."""
    factor, epochs = real("factor", factor, above=0), whole("epochs", epochs)
    return lambda progress: factor ** int(progress * epochs + _NUDGE)


def _ease(start: float, end: float, share: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * share)) / 2


def cosine(warm_up: float = 0.05) -> Schedule:
    """A straight rise from 1/100 over the first share of the run, then half a cosine down to 0."""
    warm_up = real("warm_up", warm_up, least=0, below=1)
    return lambda progress: (
        0.01 + 0.99 * progress / warm_up
        if progress < warm_up
        else _ease(1, 0, (progress - warm_up) / (1 - warm_up))
    )


def one_cycle(warm_up: float = 0.3) -> Schedule:
    """Half a cosine up from 1/25 over the first share of the run, and one down to 1/250,000."""
    warm_up = real("warm_up", warm_up, least=0, below=1)
    return lambda progress: (
        _ease(1 / 25, 1, progress / warm_up)
        if progress < warm_up
        else _ease(1, 1 / 250_000, (progress - warm_up) / (1 - warm_up))
    )
