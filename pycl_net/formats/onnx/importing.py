"""An ONNX graph as ordinary layers, or else a list of all that it has and we lack."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from pycl_net import layers
from pycl_net.errors import Error, NetError
from pycl_net.formats.model import Model
from pycl_net.formats.onnx.assembly import Assembly, Flow, UnsupportedError, require
from pycl_net.formats.onnx.folding import FOLDED, fold
from pycl_net.formats.onnx.operators import OPERATORS
from pycl_net.layers import Loss, Row, Stack

ToArray = Callable[[onnx.TensorProto], NDArray[Any]]
MOST_NODES = 20_000
_ANY_BATCH = 7919
"""Stands for a free batch axis in shape arithmetic. As a prime, it divides no other size."""
_MISFITS = (
    Error,
    ValueError,
    TypeError,
    IndexError,
    KeyError,
    AttributeError,
    ArithmeticError,
    RuntimeError,
)
"""What an operator raises on inputs or attributes that break ONNX's rules."""


def import_graph(
    graph: onnx.GraphProto, opset: int, to_array: ToArray, input_shape: tuple[int, ...] | None
) -> Model:
    if len(graph.node) > MOST_NODES:
        raise NetError(f"it has {len(graph.node):,} nodes, and the limit is {MOST_NODES:,}")
    importer = _Importer(graph, opset, to_array)
    importer.attempt("an input", lambda: importer.start(input_shape))
    for node in graph.node:
        importer.attempt(node.op_type, lambda node=node: importer.convert(node))  # type: ignore[misc]
    result = importer.values.get(graph.output[0].name)
    if len(graph.output) > 1:
        importer.problems[f"{len(graph.output)} outputs, in place of one"] += 1
    if not importer.problems and isinstance(result, Flow):
        importer.attempt("an output", lambda: importer.net.settled(result))
    if importer.problems or not isinstance(result, Flow):
        lines = (
            f"\n  {x}" + (f" ({n} times)" if n > 1 else "") for x, n in importer.problems.items()
        )
        listed = "".join(lines) or "\n  an output that does not depend on the input"
        raise NetError(f"it cannot be loaded, since it has these, which are not supported:{listed}")
    return _finished(importer.net, importer.net.settled(result), importer.ends_in_logarithm)


class _Importer:
    def __init__(self, graph: onnx.GraphProto, opset: int, to_array: ToArray) -> None:
        self._graph, self._opset, self._to_array = graph, opset, to_array
        self.values: dict[str, Any] = {x.name: to_array(x) for x in graph.initializer} | {"": None}
        """What a node that was refused would have given is missing."""
        self.problems: Counter[str] = Counter()
        self.ends_in_logarithm = False
        self._readers: dict[str, list[onnx.NodeProto]] = defaultdict(list)
        for node in graph.node:
            for name in node.input:
                self._readers[name].append(node)
        self._results = {output.name for output in graph.output}
        self._from_shapes: set[str] = set()

    def attempt(self, what: str, action: Callable[[], object]) -> None:
        try:
            action()
        except UnsupportedError as problem:
            self.problems[f"{what} {problem}".strip()] += 1
        except _MISFITS as error:
            self.problems[f"{what} that does not fit its inputs ({error})"] += 1

    def start(self, input_shape: tuple[int, ...] | None) -> None:
        inputs = [each for each in self._graph.input if each.name not in self.values]
        require(len(inputs) == 1, f"for each of {len(inputs)} tensors, in place of one")
        tensor = inputs[0].type.tensor_type
        require(tensor.elem_type == onnx.TensorProto.FLOAT, "that is not float32")
        require(len(tensor.shape.dim) > 1, "with no axis besides the batch's")
        batch, *sizes = (max(0, axis.dim_value) for axis in tensor.shape.dim)
        if not all(sizes):
            given = input_shape or ()
            require(
                len(given) >= len(sizes),
                "of no fixed size; give --input CxHxW (input_shape=), or to train --image-size",
            )
            if len(given) > len(sizes):
                given = given[0], *given[1 + len(given) - len(sizes) :]
            sizes = [fixed or free for fixed, free in zip(sizes, given, strict=True)]
        self.net = Assembly(batch or _ANY_BATCH, tuple(sizes), self._opset)
        self.values[inputs[0].name] = self.net.input

    def convert(self, node: onnx.NodeProto) -> None:
        name, inputs = node.op_type, [self.values.get(source, ...) for source in node.input]
        if node.output[0] in self.values:
            return
        is_final = node.output[0] in self._results
        if name == "LogSoftmax" and is_final:
            name, self.ends_in_logarithm = "Softmax", True
        require(node.domain in ("", "ai.onnx"), f"of the domain {node.domain}")
        require(name in OPERATORS or name in FOLDED, "")
        attributes = {each.name: self._attribute(each) for each in node.attribute}
        flowing = [n for n, each in enumerate(inputs) if isinstance(each, Flow)]
        unknown = any(each is ... for each in inputs)
        if name in FOLDED and (
            not flowing or name == "Shape" or (name, flowing) == ("CastLike", [1])
        ):
            if not unknown:
                self._fold(node, inputs, attributes)
            return
        require(name in OPERATORS, "on a tensor that depends on the input")
        operator = OPERATORS[name]
        for key, value in attributes.items():
            allowed = operator.attributes.get(key, ())
            if allowed is not None and value not in allowed:
                self.problems[f"{name} with {key}={value}"] += 1
                unknown = True
        used = [x for x in node.output[1:] if x and (x in self._results or self._readers[x])]
        require(not used, "with a second output")
        if not unknown:
            require(
                flowing and flowing[-1] < operator.flows,
                "with weights or settings that depend on the input",
            )
            self._apply(node, name, inputs, attributes)

    def _apply(
        self, node: onnx.NodeProto, name: str, inputs: list[Any], attributes: dict[str, Any]
    ) -> None:
        sizes = (
            x for source, x in zip(node.input, inputs, strict=True) if source in self._from_shapes
        )
        if name not in ("Reshape", "Resize") and self.net.batch == _ANY_BATCH:
            require(
                not any(x.dtype.kind == "f" or (x == _ANY_BATCH).any() for x in sizes),
                "with the size of a tensor",
            )
        output, readers = node.output[0], self._readers[node.output[0]]
        if (
            name == "MatMul"
            and [x.op_type for x in readers] == ["Add"]
            and output not in self._results
        ):
            # That is how a dense layer's bias is written when Gemm is not used.
            (bias,) = (self.values.get(source) for source in readers[0].input if source != output)
            if isinstance(bias, np.ndarray) and bias.shape == inputs[1].shape[1:]:
                inputs, output = [*inputs, bias], readers[0].output[0]
        self.values[output] = OPERATORS[name].convert(self.net, *inputs, **attributes)

    def _fold(self, node: onnx.NodeProto, inputs: list[Any], attributes: dict[str, Any]) -> None:
        if node.op_type == "Shape" or self._from_shapes.intersection(node.input):
            self._from_shapes.add(node.output[0])
        arrays = [
            np.broadcast_to(
                np.float32(0), (self.net.batch, *x.sizes) if node.op_type == "Shape" else ()
            )
            if isinstance(x, Flow)
            else x
            for x in inputs
        ]
        self.values[node.output[0]] = fold(node, arrays, attributes, self._opset)

    def _attribute(self, attribute: onnx.AttributeProto) -> Any:
        value = onnx.helper.get_attribute_value(attribute)
        if isinstance(value, onnx.TensorProto):
            return self._to_array(value)
        return value.decode(errors="replace") if isinstance(value, bytes) else value


def _finished(net: Assembly, last: str, logarithm: bool) -> Model:
    """A last softmax or sigmoid becomes the loss. Plain scores for classes get a softmax."""
    row, loss = net.stack.row(last), _loss(net.stack, net.stack.row(last))
    if (
        isinstance(row.layer, layers.Softmax if loss.task == "classify" else layers.Activation)
        and loss.task != "regress"
    ):
        row = net.stack.row(row.inputs[0])
    elif logarithm:
        raise NetError(
            "it cannot be loaded, since its LogSoftmax is not over one score for each class"
        )
    needed = {row.name}
    for each in reversed(net.stack.rows):
        needed |= {*each.inputs} if each.name in needed else set()
    kept = [replace(x.layer, inputs=x.inputs) for x in net.stack.rows if x.name in needed]
    stack = Stack(kept)
    return Model(
        stack.layers, loss, None, 1, {name: net.weights[name] for name in stack.parameters}
    )


def _loss(stack: Stack, last: Row) -> Loss:
    if last.layer == layers.Activation("sigmoid", name=last.name, inputs=last.layer.inputs):
        return layers.BinaryCrossEntropy()
    one_for_each_class = last.shape[2:] == (1, 1) and last.shape.channels > 1
    if one_for_each_class and (
        isinstance(last.layer, layers.Softmax) or not _are_odds(stack, last)
    ):
        return layers.CrossEntropy()
    return layers.SquaredError()


def _are_odds(stack: Stack, last: Row) -> bool:
    """Whether it only rearranges or averages what has had a softmax, as an ensemble does."""
    passing, waiting, seen = (
        (layers.Add, layers.Normalization, layers.Reshape, layers.GlobalAveragePool),
        [last],
        set(),
    )
    while waiting:
        row = waiting.pop()
        if not isinstance(row.layer, (layers.Softmax, *passing)):
            return False
        if isinstance(row.layer, passing) and row.name not in seen:
            seen.add(row.name)
            waiting += map(stack.row, row.inputs)
    return True
