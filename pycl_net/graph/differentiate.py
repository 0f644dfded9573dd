"""Gradients as further nodes, from one table of rules."""

import math
from collections.abc import Callable, Sequence

from pycl_net.errors import NetError
from pycl_net.graph import operations
from pycl_net.graph.functions import exp, expand, where_equal, where_greater
from pycl_net.graph.node import SCALAR, Node, Shape, Value, ancestry
from pycl_net.graph.operations import per_channel, values_per_channel

Rule = Callable[..., Node] | None
"""From (the result's gradient, the result, *the inputs) to one input's gradient. None is zero."""

RULES: dict[str, tuple[Rule, ...]] = {
    "copy": (lambda g, y, x: g,),
    "add": (lambda g, y, a, b: g, lambda g, y, a, b: g),
    "subtract": (lambda g, y, a, b: g, lambda g, y, a, b: -g),
    "multiply": (lambda g, y, a, b: g * b, lambda g, y, a, b: g * a),
    "divide": (lambda g, y, a, b: g / b, lambda g, y, a, b: -g * y / b),
    "negate": (lambda g, y, x: -g,),
    "exp": (lambda g, y, x: g * y,),
    "expm1": (lambda g, y, x: g * (y + 1),),
    "log": (lambda g, y, x: g / x,),
    "log1p": (lambda g, y, x: g / (x + 1),),
    "sqrt": (lambda g, y, x: g * 0.5 / y,),
    "tanh": (lambda g, y, x: g * (1 - y * y),),
    "sigmoid": (lambda g, y, x: g * y * (1 - y),),
    "erf": (lambda g, y, x: g * exp(-x * x) * (2 / math.sqrt(math.pi)),),
    "relu": (lambda g, y, x: where_greater(y, 0, g, 0),),
    "where_greater": (
        None,
        None,
        lambda g, y, a, b, *_: where_greater(a, b, g, 0),
        lambda g, y, a, b, *_: where_greater(a, b, 0, g),
    ),
    "where_equal": (
        None,
        None,
        lambda g, y, a, b, *_: where_equal(a, b, g, 0),
        lambda g, y, a, b, *_: where_equal(a, b, 0, g),
    ),
    "floor": (None,),
    "detach": (None,),
    "winner": (None,),
    "max_channel": (None,),
    "per_channel": (lambda g, y, values: operations.channel_sum(g),),
    "region": (lambda g, y, x: operations.region(g, x.shape, *(-start for start in y.detail)),),
    "reshape": (lambda g, y, x: operations.reshape(g, x.shape),),
    "team_sum": (lambda g, y, values: operations.team_sum(g, y.detail),),
    "convolve": (
        lambda g, y, x, filters: Node("convolve_transposed", (g, filters), x.shape, y.detail),
        lambda g, y, x, filters: Node("filter_gradient", (x, g), filters.shape, y.detail),
    ),
    "max_pool": (lambda g, y, x: Node("unpool", (g, operations.winner(y)), x.shape, y.detail),),
    "sum_pool": (lambda g, y, x: Node("unpool", (g,), x.shape, y.detail),),
    "unpool": (lambda g, y, x: operations.sum_pool(g, y.detail),),
    "sum_to": (lambda g, y, x: expand(g, x.shape),),
    "channel_sum": (lambda g, y, x: per_channel(g, x.shape),),
    "channel_mean": (lambda g, y, x: per_channel(g / values_per_channel(x), x.shape),),
    # The mean minimises the variance, so the variance has no slope towards it.
    "channel_variance": (
        lambda g, y, x, mean: (
            per_channel(2 * g / values_per_channel(x), x.shape) * (x - per_channel(mean, x.shape))
        ),
        None,
    ),
}


def gradients(result: Node, sources: Sequence[Node], weight: Value = 1.0) -> dict[Node, Node]:
    """The gradient of `sum(weight * result)` for each source that has any effect on it."""
    order = ancestry([result])
    affected = set(sources)
    for node in order:
        if affected.intersection(node.inputs):
            affected.add(node)

    found = {result: expand(weight, result.shape)}
    for node in reversed(order):
        if node not in found or not affected.intersection(node.inputs):
            continue
        if node.operation not in RULES:
            raise NetError(
                f"no gradient flows through '{node.operation}'; "
                "put random shifts and crops before every layer that has weights"
            )
        for source, rule in zip(node.inputs, RULES[node.operation], strict=True):
            if rule is not None and source in affected:
                part = _undo_repeats(rule(found[node], node, *node.inputs), source.shape)
                found[source] = found[source] + part if source in found else part
    return {source: found[source] for source in sources if source in found}


def _undo_repeats(gradient: Node, shape: Shape) -> Node:
    """An input that was repeated to fit its result collects the gradient of every repeat."""
    if shape == SCALAR and gradient.shape != SCALAR:
        one_channel = gradient.shape._replace(channels=1)
        return operations.channel_sum(operations.sum_to(gradient, one_channel))
    return operations.sum_to(gradient, shape)
