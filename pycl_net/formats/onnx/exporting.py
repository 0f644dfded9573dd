"""A model as an ONNX graph, from float32 examples to its predictions."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import onnx
from numpy.typing import NDArray
from onnx import helper

from pycl_net import graph, layers
from pycl_net.formats.model import Model, member_prefixes
from pycl_net.formats.onnx.writer import Writer, sliding
from pycl_net.graph import Node, Shape
from pycl_net.layers import Context, Layer, Loss, Parameter, Row, Stack
from pycl_net.layers.weighted import window

INPUT = "input"
_OUTPUTS = {"regress": "values", "detect": "grid"}
_ACTIVATIONS = {
    name.lower(): name
    for name in ("Relu", "Tanh", "Sigmoid", "Elu", "LeakyRelu", "HardSwish", "Erf")
}


class _Value(NamedTuple):
    name: str
    shape: Shape
    flat: bool = False
    """Whether it has two axes in ONNX, and not four."""


def export_graph(model: Model) -> tuple[onnx.GraphProto, dict[str, NDArray[Any]]]:
    """The graph, and the arrays that are to be its initializers."""
    stack, exporter = Stack(model.layers), _Exporter()
    model.loss.check_outputs(stack.rows[-1].shape)
    write, shape = exporter.write, stack.input_shape
    for name, array in model.weights.items():
        write.constant(array, name=name)
    examples = _Value(INPUT, shape, shape[2:] == (1, 1))
    prefixes = member_prefixes(model.ensemble)
    members = [
        exporter.predictions(model.loss, exporter.stack(stack, x, examples)) for x in prefixes
    ]
    result = members[0]
    if len(members) > 1:
        total = functools.reduce(functools.partial(write, "Add"), (each.name for each in members))
        result = result._replace(name=write("Div", total, write.constant(len(members))))
    output = _OUTPUTS.get(model.loss.task, "probabilities")
    write.nodes.append(helper.make_node("Identity", [result.name], [output]))
    inputs, outputs = [_describe(examples)], [_describe(result._replace(name=output))]
    return helper.make_graph(write.nodes, "pycl_net", inputs, outputs), write.constants


def _describe(value: _Value) -> onnx.ValueInfoProto:
    sizes = value.shape[1:2] if value.flat else value.shape[1:]
    return helper.make_tensor_value_info(value.name, onnx.TensorProto.FLOAT, ["batch", *sizes])


class _Exporter:
    def __init__(self) -> None:
        self.write = Writer()

    def stack(self, stack: Stack, prefix: str, examples: _Value) -> _Value:
        values = {stack.rows[0].name: examples}
        for row in stack.rows[1:]:
            own = [prefix + name for name in row.tensors]
            inputs = [values[name] for name in row.inputs]
            found = self._weighted(row, own, inputs[0]) or self._plain(row, inputs)
            values[row.name] = found or self._spelled(
                row.layer.join, f"{prefix}{row.name}.", inputs
            )
        return values[stack.rows[-1].name]

    def predictions(self, loss: Loss, outputs: _Value) -> _Value:
        if type(loss) is layers.CrossEntropy:
            return _Value(self.write("Softmax", self._flat(outputs), axis=1), outputs.shape, True)
        result = self._spelled(lambda _, sources: loss.predictions(*sources), "", [outputs])
        return (
            _Value(self._flat(result), result.shape, True) if result.shape[2:] == (1, 1) else result
        )

    def _flat(self, value: _Value) -> str:
        return value.name if value.flat else self.write("Flatten", value.name)

    def _image(self, value: _Value) -> str:
        return self.write.reshape(value.name, value.shape) if value.flat else value.name

    def _weighted(self, row: Row, weights: list[str], x: _Value) -> _Value | None:
        # A subclass may compute something else.
        write, layer, kind = self.write, row.layer, type(row.layer)
        if isinstance(layer, layers.Convolution | layers.DepthwiseConvolution) and _is_ours(layer):
            geometry = window(layer.size, layer.stride, layer.padding, layer.dilation)
            groups = getattr(layer, "groups", x.shape.channels)
            return _Value(write.convolve(geometry, groups, self._image(x), *weights), row.shape)
        if kind is layers.Dense:
            return _Value(write("Gemm", self._flat(x), *weights, transB=1), row.shape, True)
        if isinstance(layer, layers.BatchNorm) and _is_ours(layer):
            constants = {"epsilon": layer.eps, "momentum": 1 - layer.momentum}
            return x._replace(name=write("BatchNormalization", x.name, *weights, **constants))
        return None

    def _plain(self, row: Row, inputs: list[_Value]) -> _Value | None:
        write, x = self.write, inputs[0]
        match row.layer if _is_ours(row.layer) else None:
            case layers.Activation(function=function) if function in _ACTIVATIONS:
                return x._replace(name=write(_ACTIVATIONS[function], x.name))
            case layers.Activation(function="relu6"):
                return x._replace(name=write("Clip", x.name, write.constant(0), write.constant(6)))
            case layers.LeakyReLU(slope=slope):
                return x._replace(name=write("LeakyRelu", x.name, alpha=slope))
            case layers.Softmax():
                return x._replace(name=write("Softmax", x.name, axis=1))
            case layers.GlobalAveragePool():
                return _Value(write("GlobalAveragePool", self._image(x)), row.shape)
            case layers.AveragePool(ceil=False) as pool:
                geometry = sliding(window(pool.size, pool.strides, pool.padding))
                counts = int(pool.count_padding)
                return _Value(
                    write("AveragePool", self._image(x), count_include_pad=counts, **geometry),
                    row.shape,
                )
            case layers.MaxPool(ceil=False) as pool:
                geometry = sliding(window(pool.size, pool.strides, pool.padding))
                return _Value(write("MaxPool", self._image(x), **geometry), row.shape)
            case layers.Concatenate():
                return _Value(write("Concat", *map(self._image, inputs), axis=1), row.shape)
        return None

    def _spelled(
        self, build: Callable[[Context, list[Node]], Node], prefix: str, inputs: list[_Value]
    ) -> _Value:
        feeds = [graph.feed("", each.shape) for each in inputs]
        given = dict(zip(feeds, map(self._image, inputs), strict=True))

        def variable(parameter: Parameter) -> Node:
            node = Node("variable", (), parameter.graph_shape)
            given[node] = self.write.reshape(prefix + parameter.name, node.shape)
            return node

        result = build(Context(variable, None, {}), feeds)
        return _Value(self.write.spell_out(result, given), result.shape)


def _is_ours(layer: Layer) -> bool:
    return type(layer).__module__.startswith(layers.__name__)
