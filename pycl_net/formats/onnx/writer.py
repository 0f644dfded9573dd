"""Collect an ONNX graph's nodes, and spell out our own graphs in them."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper

from pycl_net import graph
from pycl_net.errors import NetError
from pycl_net.graph import Node, Shape, Window

_SAME = {"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "negate": "Neg"} | {
    name: name.title() for name in ("floor", "sqrt", "exp", "log", "erf", "tanh", "sigmoid", "relu")
}


def sliding(window: Window) -> dict[str, list[int]]:
    size, stride, padding, _ = map(list, zip(window.rows, window.columns, strict=True))
    return {"kernel_shape": size, "strides": stride, "pads": padding * 2}


class Writer:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, NDArray[Any]] = {}
        self._names = (f"value{number}" for number in itertools.count())

    def __call__(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = next(self._names)
        self.nodes.append(
            helper.make_node(operator, inputs, [name], f"{operator}_{name}", **attributes)
        )
        return name

    def constant(self, values: Any, kind: Any = np.float32, name: str | None = None) -> str:
        name = name or next(self._names)
        self.constants[name] = np.asarray(values, kind)
        return name

    def integers(self, *values: int) -> str:
        return self.constant(values, np.int64)

    def reshape(self, name: str, shape: Shape) -> str:
        return self(
            "Reshape", name, self.integers(0 if shape.batched else shape.entries, *shape[1:])
        )

    def convolve(self, window: Window, groups: int, *inputs: str) -> str:
        dilations = [window.rows.dilation, window.columns.dilation]
        return self("Conv", *inputs, group=groups, dilations=dilations, **sliding(window))

    def spell_out(self, result: Node, given: Mapping[Node, str]) -> str:
        """For layers that no single operator stands for. Every tensor has four axes."""
        return _Speller(self, given).spell(result)


class _Speller:
    def __init__(self, write: Writer, given: Mapping[Node, str]) -> None:
        self._write, self._names = write, dict(given)
        self._extents = {node: node.shape[1:] for node in given}
        """Repeats are left to ONNX's broadcasting for as long as possible."""

    def spell(self, result: Node) -> str:
        for node in graph.ancestry([result]):
            if node not in self._names:
                self._extents[node] = node.shape[1:]
                self._names[node] = self._elementwise(node) or self._other(node)
        return self._whole(result)

    def _whole(self, node: Node) -> str:
        if self._extents[node] == node.shape[1:]:
            return self._names[node]
        return self._write("Expand", self._names[node], self._write.integers(1, *node.shape[1:]))

    def _elementwise(self, node: Node) -> str | None:
        write, inputs = self._write, [self._names[source] for source in node.inputs]
        match node.operation:
            case "copy" | "detach":
                name = inputs[0]
            case "expm1":
                name = write("Sub", write("Exp", *inputs), write.constant(1))
            case "log1p":
                name = write("Log", write("Add", *inputs, write.constant(1)))
            case "where_greater" | "where_equal":
                test = write(node.operation.removeprefix("where_").title(), *inputs[:2])
                name = write("Where", test, *inputs[2:])
            case operation if operation in _SAME:
                name = write(_SAME[operation], *inputs)
            case _:
                return None
        self._extents[node] = tuple(np.max([self._extents[x] for x in node.inputs], 0).tolist())
        return name

    def _other(self, node: Node) -> str:
        write, shape, detail = self._write, node.shape, node.detail
        if node.operation in ("constant", "array"):
            return write.constant(np.reshape(detail, shape))
        if node.operation == "position":
            return write.constant(np.arange(shape.entry_size).reshape(shape))
        if node.operation == "per_channel":
            self._extents[node] = shape.channels, 1, 1
            return write.reshape(self._names[node.inputs[0]], Shape(1, shape.channels))
        return self._rearranged(node, *map(self._whole, node.inputs))

    def _rearranged(self, node: Node, *inputs: str) -> str:
        write, shape, detail = self._write, node.shape, node.detail
        match node.operation:
            case "region":
                return self._region(node, inputs[0])
            case "reshape":
                return write.reshape(inputs[0], shape)
            case "sum_to":
                return write(
                    "ReduceSum", *inputs, write.integers(*(n for n in (1, 2, 3) if shape[n] == 1))
                )
            case "max_channel":
                return write("ReduceMax", *inputs, axes=[1])
            case "max_pool":
                return write("MaxPool", *inputs, **sliding(detail))
            case "sum_pool":
                mean = write("AveragePool", *inputs, count_include_pad=1, **sliding(detail))
                return write("Mul", mean, write.constant(detail.taps))
            case "unpool" if len(inputs) == 1 and detail.tiles:
                scales = write.constant([1, 1, detail.rows.size, detail.columns.size])
                method = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
                return write("Resize", *inputs, "", scales, **method)
            case "convolve":
                return write.convolve(
                    detail, node.inputs[0].shape[1] // node.inputs[1].shape[1], *inputs
                )
        raise NetError(f"ONNX has nothing for the operation {node.operation}")

    def _region(self, node: Node, name: str) -> str:
        write, starts = self._write, np.array(node.detail)
        sizes, ends = np.array(node.inputs[0].shape[1:]), starts + node.shape[1:]
        before, after = np.maximum(-starts, 0), np.maximum(ends - sizes, 0)
        if before.any() or after.any():
            name = write("Pad", name, write.integers(0, *before, 0, *after))
        if (starts > 0).any() or (ends < sizes).any():
            limits = write.integers(*(starts + before)), write.integers(*(ends + before))
            name = write("Slice", name, *limits, write.integers(1, 2, 3))
        return name
