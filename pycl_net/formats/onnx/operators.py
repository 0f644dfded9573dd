"""What each of ONNX's operators becomes. Whatever would not be exact is refused."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from pycl_net import layers
from pycl_net.formats.onnx import windows
from pycl_net.formats.onnx.assembly import Assembly, Flow, require


class Operator(NamedTuple):
    convert: Callable[..., Flow]
    """Takes the assembly, the inputs as flows, arrays or None, and the attributes as keywords."""
    attributes: Mapping[str, tuple[Any, ...] | None]
    """Those that it knows, each with the values that it can take, or None for any."""
    flows: int = 1
    """How many of its first inputs may depend on the examples."""


def _operator(
    convert: Callable[..., Flow], free: str = "", flows: int = 1, **limited: tuple[Any, ...]
) -> Operator:
    return Operator(convert, dict.fromkeys(free.split()) | limited, flows)


def _activation(function: str) -> Callable[..., Flow]:
    return lambda net, x, **_: net.add(layers.Activation(function), [x])


def _clip(net: Assembly, x: Flow, low: Any = None, high: Any = None, **older: float) -> Flow:
    limits = (older.get(name, given) for name, given in (("min", low), ("max", high)))
    low, high = (None if each is None else float(np.asarray(each).item()) for each in limits)
    return net.add(
        layers.Clip(None if low == -math.inf else low, None if high == math.inf else high), [x]
    )


def _hard_sigmoid(net: Assembly, x: Flow, alpha: float = 0.2, beta: float = 0.5) -> Flow:
    require(alpha, "with alpha=0")
    return net.add(layers.Clip(0, 1), [net.add(layers.Normalization(-beta / alpha, alpha), [x])])


def _softmax(net: Assembly, x: Flow, axis: int | None = None) -> Flow:
    axis = (axis if axis is not None else 1 if net.opset < 13 else -1) % (len(x.sizes) + 1)
    # Before opset 13 it ran over all the axes from that one on.
    require(
        axis == 1 and (net.opset >= 13 or math.prod(x.sizes[1:]) == 1),
        "over other axes than the channels",
    )
    return net.add(layers.Softmax(), [x])


def _dropout(
    net: Assembly, x: Flow, rate: Any = None, training: Any = None, **older: float
) -> Flow:
    rate = float(older.get("ratio", 0.5) if rate is None else np.asarray(rate).item())
    require(not (training and rate), "in training mode")
    return net.add(layers.Dropout(round(rate, 6)), [x])


def _batch_norm(
    net: Assembly, x: Flow, *arrays: Any, epsilon: float = 1e-5, momentum: float = 0.9, **_: int
) -> Flow:
    weights = dict(zip(("weight", "bias", "running_mean", "running_var"), arrays, strict=True))
    return net.add(layers.BatchNorm(epsilon, round(1 - momentum, 6)), [x], weights)


def _dense(
    net: Assembly,
    x: Flow,
    matrix: Any,
    bias: Any = None,
    alpha: float = 1,
    beta: float = 1,
    **how: int,
) -> Flow:
    require(len(x.sizes) == 1 and matrix.ndim == 2, "on tensors that are not matrices")
    weights = {"weight": alpha * (matrix if how.get("transB") else matrix.T)}
    if bias is not None:
        require(bias.size == 1 or bias.size == bias.shape[-1], "with a bias for each example")
        weights["bias"] = beta * np.broadcast_to(bias.ravel(), len(weights["weight"]))
    return net.add(layers.Dense(len(weights["weight"]), bias is not None), [x], weights)


def _per_channel(x: Flow, constant: Any) -> tuple[float, ...]:
    rank = len(x.sizes) + 1
    sizes = (1,) * (rank - constant.ndim) + constant.shape
    fits = len(sizes) == rank and constant.size == sizes[1] and sizes[1] in (1, x.sizes[0])
    require(fits, "with a constant that varies along other axes than the channels")
    return tuple(constant.astype(float).ravel())


def _arithmetic(sign: str) -> Callable[..., Flow]:
    def convert(net: Assembly, first: Any, second: Any) -> Flow:
        require(sign != "/" or not isinstance(second, Flow), "by a tensor that is not constant")
        if sign == "-" and isinstance(second, Flow):
            return _arithmetic("+")(net, first, _negate(net, second))
        x, other = (first, second) if isinstance(first, Flow) else (second, first)
        if isinstance(other, Flow):
            require(len(x.sizes) == len(other.sizes), "of tensors with different numbers of axes")
            repeat = x.sizes != other.sizes
            return net.add(layers.Add(repeat) if sign == "+" else layers.Multiply(), [x, other])
        require(sign != "/" or other.all(), "by zero")
        if sign in "+-":
            return net.add(
                layers.Normalization(_per_channel(x, other if sign == "-" else -other), 1), [x]
            )
        scale = other if sign == "*" else 1 / other.astype(float)
        return net.add(layers.Normalization(0, _per_channel(x, scale)), [x])

    return convert


def _negate(net: Assembly, x: Flow) -> Flow:
    return net.add(layers.Normalization(0, -1), [x])


def _concatenate(net: Assembly, *parts: Any, axis: int) -> Flow:
    require(all(isinstance(part, Flow) for part in parts), "with a constant")
    require(axis % (len(parts[0].sizes) + 1) == 1, "along another axis than the channels")
    return net.add(layers.Concatenate(), parts)


def _shaped(net: Assembly, x: Flow, change: Callable[[Any], Any]) -> Flow:
    """`change` is tried on an array of the right shape that takes no memory."""
    first, *sizes = change(np.broadcast_to(np.False_, (net.batch, *x.sizes))).shape or (0,)
    require(first == net.batch and sizes, "that changes the batch's axis")
    return Flow(x.layer, tuple(sizes))


def _reshape(net: Assembly, x: Flow, shape: Any, allowzero: int = 0) -> Flow:
    old = (net.batch, *x.sizes)
    sizes = [size if size or allowzero else old[axis] for axis, size in enumerate(shape.tolist())]
    return _shaped(net, x, lambda array: array.reshape(sizes))


def _flatten(_net: Assembly, x: Flow, axis: int = 1) -> Flow:
    require(axis in (1, -len(x.sizes)), "from another axis than the channels")
    return Flow(x.layer, (math.prod(x.sizes),))


def _axes(given: Any, attributes: Mapping[str, Any]) -> tuple[int, ...]:
    """They are an input in newer opsets, and an attribute in older ones."""
    return tuple(attributes.get("axes", ()) if given is None else given.tolist())


def _squeeze(net: Assembly, x: Flow, given: Any = None, **older: Any) -> Flow:
    axes = _axes(given, older) or tuple(n for n, size in enumerate(x.sizes, 1) if size == 1)
    return _shaped(net, x, lambda array: array.squeeze(axes))


def _unsqueeze(net: Assembly, x: Flow, given: Any = None, **older: Any) -> Flow:
    axes = _axes(given, older)
    require(
        0 not in {axis % (len(x.sizes) + 1 + len(axes)) for axis in axes}, "before the batch's axis"
    )
    return _shaped(net, x, lambda array: np.expand_dims(array, axes))


def _reduction(
    pool: type[layers.MaxPool | layers.AveragePool], *, everywhere: bool = False
) -> Callable[..., Flow]:
    def convert(net: Assembly, x: Flow, given: Any = None, keepdims: int = 1, **more: Any) -> Flow:
        rank = len(x.sizes) + 1
        axes = {axis % rank for axis in (range(2, rank) if everywhere else _axes(given, more))}
        require(axes and min(axes) > 1, "over the batch or the channels")
        sides = [size if axis in axes else 1 for axis, size in enumerate(x.sizes[1:], 2)]
        is_global = pool is layers.AveragePool and len(axes) == rank - 2
        y = net.add(
            layers.GlobalAveragePool() if is_global else pool(windows.as_pair(sides, 1)), [x]
        )
        return (
            y
            if keepdims
            else y._replace(sizes=tuple(n for axis, n in enumerate(y.sizes, 1) if axis not in axes))
        )

    return convert


_WINDOW = "auto_pad kernel_shape pads strides"
_UNDILATED = [1], [1, 1]
_REDUCTION = "axes keepdims noop_with_empty_axes"
_RESIZE = (
    "axes coordinate_transformation_mode nearest_mode "
    "cubic_coeff_a extrapolation_value exclude_outside antialias"
)

OPERATORS = {
    "Conv": _operator(windows.convolution, f"{_WINDOW} dilations group"),
    "Gemm": _operator(_dense, "alpha beta transB", transA=(0,)),
    "MatMul": _operator(_dense),
    "BatchNormalization": _operator(
        _batch_norm, "epsilon momentum", training_mode=(0,), spatial=(1,)
    ),
    "MaxPool": _operator(
        windows.max_pool, f"{_WINDOW} ceil_mode storage_order", dilations=_UNDILATED
    ),
    "AveragePool": _operator(
        windows.average_pool, f"{_WINDOW} ceil_mode count_include_pad", dilations=_UNDILATED
    ),
    "GlobalAveragePool": _operator(_reduction(layers.AveragePool, everywhere=True)),
    "GlobalMaxPool": _operator(_reduction(layers.MaxPool, everywhere=True)),
    "ReduceMean": _operator(_reduction(layers.AveragePool), _REDUCTION),
    "ReduceMax": _operator(_reduction(layers.MaxPool), _REDUCTION),
    **{
        name: _operator(_activation(name.lower()))
        for name in ("Relu", "Tanh", "Sigmoid", "HardSwish", "Erf")
    },
    "Elu": _operator(_activation("elu"), alpha=(1,)),
    "Swish": _operator(_activation("silu"), alpha=(1,)),
    "Gelu": _operator(_activation("gelu"), approximate=("none",)),
    "LeakyRelu": _operator(
        lambda net, x, alpha=0.01: net.add(layers.LeakyReLU(alpha), [x]), "alpha"
    ),
    "HardSigmoid": _operator(_hard_sigmoid, "alpha beta"),
    "Clip": _operator(_clip, "min max"),
    "Softmax": _operator(_softmax, "axis"),
    "Dropout": _operator(_dropout, "ratio seed"),
    "Neg": _operator(_negate),
    **{
        name: _operator(_arithmetic(sign), flows=2)
        for name, sign in zip(("Add", "Sub", "Mul", "Div"), "+-*/", strict=True)
    },
    "Concat": _operator(_concatenate, "axis", flows=2**31),
    "Flatten": _operator(_flatten, "axis"),
    "Reshape": _operator(_reshape, "allowzero"),
    "Squeeze": _operator(_squeeze, "axes"),
    "Unsqueeze": _operator(_unsqueeze, "axes"),
    "Pad": _operator(windows.pad, "pads value", mode=("constant",)),
    "Resize": _operator(
        windows.resize, _RESIZE, mode=("nearest", "linear"), keep_aspect_ratio_policy=("stretch",)
    ),
    "Identity": _operator(lambda net, x: x),
    "Cast": _operator(lambda net, x, **_: x, "saturate round_mode", to=(1,)),
}
