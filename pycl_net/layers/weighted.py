"""The layers that learn: convolutions, dense layers and batch normalisation."""

from dataclasses import dataclass, replace

from pycl_net import graph
from pycl_net.checks import pair, real, settle, whole
from pycl_net.errors import NetError
from pycl_net.graph import Node, Shape, Slide, Window, per_channel
from pycl_net.layers.base import Context, Layer, Parameter

Pair = int | tuple[int, int]
"""One number for both axes, or (rows, columns)."""


def window(size: Pair, stride: Pair, padding: Pair, dilation: Pair = 1) -> Window:
    settings = (
        pair("size", size),
        pair("stride", stride),
        pair("padding", padding, 0),
        pair("dilation", dilation),
    )
    return Window(*(Slide(*axis) for axis in zip(*settings, strict=True)))


def _convolve(context: Context, x: Node, weight: Parameter, sliding: Window) -> Node:
    y = graph.convolve(x, context.parameter(weight), sliding)
    if not weight.has_bias:
        return y
    count = y.shape.channels
    bias = replace(weight, name="bias", shape=(count,), graph_shape=Shape(count))
    return y + per_channel(context.parameter(bias), y.shape)


@dataclass(frozen=True, repr=False)
class Convolution(Layer):
    prefix = "convolution"
    filters: int
    size: Pair
    stride: Pair = 1
    padding: Pair = 0
    dilation: Pair = 1
    groups: int = 1
    bias: bool = True

    def check(self) -> None:
        settle(self, filters=whole("filters", self.filters), groups=whole("groups", self.groups))
        settle(self, size=pair("size", self.size), stride=pair("stride", self.stride))
        settle(self, padding=pair("padding", self.padding, 0))
        settle(self, dilation=pair("dilation", self.dilation), bias=bool(self.bias))

    @property
    def strides(self) -> tuple[int, int]:
        return pair("stride", self.stride)

    def apply(self, context: Context, x: Node) -> Node:
        if x.shape.channels % self.groups or self.filters % self.groups:
            raise NetError(
                f"{self.groups} groups must divide both its {x.shape.channels} input channels and "
                f"its {self.filters} filters"
            )
        shape = Shape(self.filters, x.shape.channels // self.groups, *pair("size", self.size))
        weight = Parameter("weight", tuple(shape), shape, True, shape.entry_size, self.bias)
        return _convolve(
            context, x, weight, window(self.size, self.stride, self.padding, self.dilation)
        )


@dataclass(frozen=True, repr=False)
class DepthwiseConvolution(Layer):
    """One filter for each channel."""

    prefix = "depthwise"
    size: Pair
    stride: Pair = 1
    padding: Pair = 0
    dilation: Pair = 1
    bias: bool = True

    def _for(self, channels: int) -> Convolution:
        geometry = self.size, self.stride, self.padding, self.dilation
        return Convolution(channels, *geometry, groups=channels, bias=self.bias)

    def check(self) -> None:
        checked = self._for(1)
        names = "size", "stride", "padding", "dilation", "bias"
        settle(self, **{name: getattr(checked, name) for name in names})

    @property
    def strides(self) -> tuple[int, int]:
        return self._for(1).strides

    def apply(self, context: Context, x: Node) -> Node:
        return self._for(x.shape.channels).apply(context, x)


@dataclass(frozen=True, repr=False)
class Dense(Layer):
    """Reads its input flattened in the order (channel, row, column)."""

    prefix = "dense"
    outputs: int
    bias: bool = True

    def check(self) -> None:
        settle(self, outputs=whole("outputs", self.outputs), bias=bool(self.bias))

    def apply(self, context: Context, x: Node) -> Node:
        shape, inputs = x.shape._replace(entries=self.outputs), x.shape.entry_size
        weight = Parameter("weight", (self.outputs, inputs), shape, True, inputs, self.bias)
        return _convolve(context, x, weight, window((shape.height, shape.width), 1, 0))


@dataclass(frozen=True, repr=False)
class BatchNorm(Layer):
    """A frozen one uses its running statistics while training too."""

    prefix = "batch_norm"
    eps: float = 1e-5
    momentum: float = 0.1

    def check(self) -> None:
        settle(self, eps=real("eps", self.eps, above=0))
        settle(self, momentum=real("momentum", self.momentum, least=0, most=1))

    def apply(self, context: Context, x: Node) -> Node:
        shape = x.shape
        weight, bias, running_mean, running_variance = (
            context.parameter(Parameter.vector(name, shape.channels, fill, trained=trained))
            for name, fill, trained in (
                ("weight", 1, True),
                ("bias", 0, True),
                ("running_mean", 0, False),
                ("running_var", 1, False),
            )
        )
        # A bias just before only moves the mean, so it is never added to the image.
        x, offset = graph.split_bias(x)
        if context.random is None or self.frozen:
            mean = running_mean if offset is None else running_mean - offset
            scale = weight / graph.sqrt(running_variance + self.eps)
            return (x - per_channel(mean, shape)) * per_channel(scale, shape) + per_channel(
                bias, shape
            )

        mean, variance = graph.channel_moments(x)
        count = graph.values_per_channel(x)
        if peers := context.peers:
            own, mean = mean, peers.mean(mean)
            distance = own - graph.detach(mean)
            variance = peers.mean(variance + distance * distance)
            count = peers.examples * (shape.height * shape.width)
        whole_mean = mean if offset is None else mean + offset
        # A single value says nothing of the spread.
        unbiased = graph.where_greater(count, 1, variance * count / (count - 1), running_variance)
        for running, value in (running_mean, whole_mean), (running_variance, unbiased):
            context.updates[running] = running + self.momentum * (value - running)

        # The mean's gradient goes through the shift, whose last term is zero, and so needs no
        # sum over the image beyond the one for the bias.
        scale, centre = weight / graph.sqrt(variance + self.eps), graph.detach(mean)
        shift = bias - (mean - centre) * scale
        return (x - per_channel(centre, shape)) * per_channel(scale, shape) + per_channel(
            shift, shape
        )
