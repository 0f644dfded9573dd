import numpy as np
import pytest
import torch
from comparison import assert_close

from pycl_net import graph
from pycl_net.compiler import Plan, Target

SHAPE = graph.Shape(graph.BATCH, 3, 2, 4)
FUNCTIONS = ["exp", "expm1", "log", "log1p", "sqrt", "tanh", "sigmoid", "erf", "floor"]


def formulas(library, x, total):
    return [
        *(getattr(library, name)(x) for name in FUNCTIONS),
        library.absolute(1 - x),
        library.maximum(x, 1 / x),
        library.minimum(-x, x - 2),
        library.detach(x) * x,
        x / total,
    ]


def test_values_and_gradients_of_the_words_for_formulas(each_device):
    values = np.random.default_rng(0).uniform(0.1, 3, (5, *SHAPE[1:])).astype(np.float32)
    feed, x = graph.feed("x", SHAPE), torch.tensor(values).double().requires_grad_()
    # Times x, so that even a formula with no slope of its own has a gradient to compare.
    ours = [result * feed for result in formulas(graph, feed, graph.sum_to(feed))]
    theirs = [result * x for result in formulas(torch, x, x.sum((1, 2, 3), keepdim=True))]
    ours += [graph.gradients(result, [feed])[feed] for result in ours]
    theirs += [torch.autograd.grad(result.sum(), x)[0] for result in theirs]
    plan = Plan(each_device, Target.of(each_device.limits), 5, ours)
    results = plan({"x": values}, 5)
    for number, expected in enumerate(theirs):
        assert_close(results[number], expected, f"output {number}", 1e-5)


def test_only_sources_with_an_effect_get_gradients():
    used, detached, unused = sources = [graph.feed(name, SHAPE) for name in "abc"]
    found = graph.gradients(used * graph.detach(detached), sources)
    assert [used in found, detached in found, unused in found] == [True, False, False]


def test_axes_of_size_one_are_repeated_and_others_must_agree():
    assert (graph.feed("a") + graph.position("width", SHAPE)).shape == (graph.BATCH, 1, 1, 4)
    with pytest.raises(ValueError, match="3x2x4 and 3x2x5"):
        graph.feed("a", SHAPE) + graph.feed("b", SHAPE._replace(width=5))


def test_a_long_chain_needs_no_recursion():
    x = result = graph.feed("x", SHAPE)
    for _ in range(3000):
        result = graph.tanh(result)
    assert graph.ancestry([result])[0] is x
    assert graph.gradients(result, [x])[x].shape == SHAPE
