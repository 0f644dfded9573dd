"""The quantities whose gradients towards the input can be asked for."""

from pycl_net import graph
from pycl_net.graph import Node, sum_to
from pycl_net.layers import TARGETS
from pycl_net.layers.losses import softmax

QUANTITIES = "loss", "class", "entropy"


def class_score(outputs: Node, *, chosen: bool) -> Node:
    """The output, before any softmax, of the class that is fed in, or else of the likeliest."""
    wanted = graph.feed(TARGETS) if chosen else graph.winner(graph.max_channel(outputs))
    return sum_to(graph.where_equal(graph.position("channels", outputs.shape), wanted, outputs, 0))


def entropy(outputs: Node) -> Node:
    shifted = outputs - graph.max_channel(outputs)
    return graph.log(sum_to(graph.exp(shifted))) - sum_to(softmax(outputs) * shifted)
