"""A net's layers as one flat list, each with a name, its inputs, a shape and its parameters."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral

from pycl_net import graph
from pycl_net.errors import NetError
from pycl_net.graph import Node, Shape
from pycl_net.layers.base import Context, Layer, Parameter, Peers, Randomness
from pycl_net.layers.branches import Add, Branches, Concatenate, Residual, as_layers
from pycl_net.layers.inputs import Input
from pycl_net.layers.weighted import BatchNorm, Convolution

MOST_LAYERS = 5000
LARGEST_TENSOR = 2_000_000_000


@dataclass(frozen=True)
class Row:
    """One layer in its place. `operations` counts multiplications and additions per example."""

    name: str
    layer: Layer
    inputs: tuple[str, ...]
    shape: Shape
    parameters: int
    operations: int
    tensors: tuple[str, ...]
    """The names of its weights and statistics."""


class Stack:
    def __init__(self, layers: Iterable[Layer]) -> None:
        layers = as_layers(layers)
        if not layers or not isinstance(layers[0], Input):
            raise NetError("a net starts with Input(channels, height, width)")
        self.input_shape = layers[0].shape
        self.parameters: dict[str, Parameter] = {}
        self._rows: dict[str, Row] = {}
        self.rows: list[Row] = []
        self._chain(layers, "", frozen=False)

    def add(self, layer: Layer) -> Row:
        self._chain([layer], self.rows[-1].name, frozen=False)
        return self.rows[-1]

    @property
    def layers(self) -> list[Layer]:
        """Blocks are spelled out, so these build the same stack with no further choices."""
        return [row.layer for row in self.rows]

    def table(self) -> list[list[str]]:
        """A heading, a line for each layer, and the totals. The last three columns are numbers."""
        lines = [
            (x.name, repr(x.layer), str(x.shape), x.parameters, x.operations) for x in self.rows
        ]
        totals = sum(x.parameters for x in self.rows), sum(x.operations for x in self.rows)
        return [
            ["Name", "Layer", "Output", "Parameters", "Operations"],
            *(
                [*line[:3], *(f"{count:,}" if count else "" for count in line[3:])]
                for line in [*lines, ("Total", "", "", *totals)]
            ),
        ]

    def row(self, layer: int | str) -> Row:
        if isinstance(layer, str) and layer in self._rows:
            return self._rows[layer]
        if isinstance(layer, Integral) and -len(self.rows) <= int(layer) < len(self.rows):
            return self.rows[int(layer)]
        raise NetError(
            f"there is no layer {layer!r}; give an index from 0 to {len(self.rows) - 1}, "
            f"or one of {', '.join(self._rows)}"
        )

    def trace(
        self,
        x: Node,
        variables: Mapping[str, Node],
        random: Randomness | None = None,
        updates: dict[Node, Node] | None = None,
        peers: Peers | None = None,
    ) -> dict[str, Node]:
        """Every layer's output. With `random` it is for training, and fills `updates`."""
        outputs: dict[str, Node] = {}

        def lookup(row: Row) -> Callable[[Parameter], Node]:
            return lambda parameter: variables[f"{row.name}.{parameter.name}"]

        for row in self.rows:
            context = Context(lookup(row), random, {} if updates is None else updates, peers)
            outputs[row.name] = row.layer.join(
                context, [outputs[name] for name in row.inputs] or [x]
            )
        return outputs

    def _source(self, name: str) -> Row:
        if name not in self._rows:
            raise NetError(
                f"layer {len(self._rows)} reads {name!r}, but no earlier one has that name"
            )
        return self._rows[name]

    def _chain(self, layers: Iterable[Layer], source: str, *, frozen: bool) -> str:
        """Append layers that follow `source`, and return the name of the last."""
        for given in layers:
            layer = replace(given, frozen=True) if frozen else given
            inputs = layer.inputs or ((source,) if source else ())
            if isinstance(layer, Residual | Branches):
                layer, inputs = self._spell_out(layer, self._source(inputs[0]))
            source = self._append(layer, inputs)
        return source

    def _spell_out(self, block: Residual | Branches, source: Row) -> tuple[Layer, tuple[str, ...]]:
        """Append a block's branches, and return the layer that joins them, with its inputs."""
        if len(block.inputs) > 1:
            raise NetError(f"{type(block).__name__} takes one input, not {len(block.inputs)}")
        if isinstance(block, Branches):
            ends = (
                self._chain(branch, source.name, frozen=block.frozen) for branch in block.branches
            )
            return Concatenate(name=block.name), tuple(ends)
        body = self._rows[self._chain(block.body, source.name, frozen=block.frozen)]
        projection = [Convolution(body.shape.channels, 1, block.strides, bias=False), BatchNorm()]
        shortcut = [] if body.shape == source.shape else projection
        return Add(name=block.name), (
            body.name,
            self._chain(shortcut, source.name, frozen=block.frozen),
        )

    def _append(self, layer: Layer, inputs: tuple[str, ...]) -> str:
        index = len(self._rows)
        name = layer.name or f"{layer.prefix}{index}"
        if index >= MOST_LAYERS:
            raise NetError(f"a net can have at most {MOST_LAYERS} layers")
        if name in self._rows:
            raise NetError(f"two layers are called {name!r}; give each its own name")
        if index and isinstance(layer, Input):
            raise NetError(f"layer {index} is a second Input; a net has one, at its start")

        own: list[Parameter] = []

        def declare(parameter: Parameter) -> Node:
            trained = parameter.trained and not layer.frozen
            moving = not (parameter.trained or layer.frozen)
            own.append(
                replace(parameter, name=f"{name}.{parameter.name}", trained=trained, moving=moving)
            )
            return Node("variable", (), parameter.graph_shape)

        shapes = [self._source(source).shape for source in inputs] or [self.input_shape]
        try:
            output = layer.join(
                Context(declare, None, {}), [graph.feed("", shape) for shape in shapes]
            )
        except NetError as error:
            raise NetError(f"layer {index}, {layer!r}: {error}") from None
        sizes = output.shape.entry_size, *(math.prod(parameter.shape) for parameter in own)
        if max(sizes) > LARGEST_TENSOR:
            raise NetError(
                f"layer {index}, {layer!r}: it has a tensor of {max(sizes):,} values, and the "
                f"limit is {LARGEST_TENSOR:,}; use a smaller image or layer"
            )
        operations = sum(
            2 * node.shape.entry_size * node.inputs[1].shape.entry_size
            for node in graph.ancestry([output])
            if node.operation == "convolve"
        )
        self.parameters |= {parameter.name: parameter for parameter in own}
        learned = sum(math.prod(p.shape) for p in own if p.name.endswith((".weight", ".bias")))
        follows = inputs == (next(reversed(self._rows), None),)
        layer = replace(layer, name=name, inputs=() if follows else inputs)
        tensors = tuple(parameter.name for parameter in own)
        self._rows[name] = Row(name, layer, inputs, output.shape, learned, operations, tensors)
        self.rows.append(self._rows[name])
        return name
