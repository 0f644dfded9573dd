"""Elementwise functions: with arithmetic, the words that activations and optimizers are made of."""

from pycl_net.graph.node import Node, Shape, Value, as_node, elementwise


def exp(x: Value) -> Node:
    return elementwise("exp", x)


def expm1(x: Value) -> Node:
    return elementwise("expm1", x)


def log(x: Value) -> Node:
    return elementwise("log", x)


def log1p(x: Value) -> Node:
    return elementwise("log1p", x)


def sqrt(x: Value) -> Node:
    return elementwise("sqrt", x)


def tanh(x: Value) -> Node:
    return elementwise("tanh", x)


def sigmoid(x: Value) -> Node:
    return elementwise("sigmoid", x)


def erf(x: Value) -> Node:
    return elementwise("erf", x)


def relu(x: Value) -> Node:
    return elementwise("relu", x)


def floor(x: Value) -> Node:
    return elementwise("floor", x)


def where_greater(left: Value, right: Value, then: Value, otherwise: Value) -> Node:
    """`then if left > right else otherwise`."""
    return elementwise("where_greater", left, right, then, otherwise)


def where_equal(left: Value, right: Value, then: Value, otherwise: Value) -> Node:
    """`then if left == right else otherwise`."""
    return elementwise("where_equal", left, right, then, otherwise)


def maximum(x: Value, floor: Value) -> Node:
    """The larger of the two. A NaN in `x` stays, and so does its gradient at a tie."""
    return where_greater(floor, x, floor, x)


def minimum(x: Value, ceiling: Value) -> Node:
    """The smaller of the two. A NaN in `x` stays, and so does its gradient at a tie."""
    return where_greater(x, ceiling, ceiling, x)


def absolute(x: Node) -> Node:
    return relu(x) + relu(-x)


def detach(x: Node) -> Node:
    """The same value, through which no gradient flows."""
    return elementwise("detach", x)


def expand(x: Value, shape: Shape) -> Node:
    """Repeat the axes of size one to fill `shape`."""
    node = as_node(x)
    return node if node.shape == shape else Node("copy", (node,), shape)
