"""ONNX's operators that slide over an image, pad it or enlarge it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pycl_net import layers
from pycl_net.formats.onnx.assembly import Assembly, Flow, UnsupportedError, require
from pycl_net.layers.spatial import LOWEST

Pair = tuple[int, int]


def as_pair(values: Sequence[int], neutral: int) -> Pair:
    require(len(values) <= 2, "in more than two dimensions")
    rows, columns = (neutral, neutral, *map(int, values))[-2:]
    return rows, columns


def _margins(x: Flow, size: Sequence[int], how: Mapping[str, Any]) -> tuple[Pair, Pair]:
    """The padding before each axis, and after it."""
    count, mode = len(size), how.get("auto_pad", "NOTSET")
    require(1 <= count == len(x.sizes) - 1, "with a window that does not fit its input's axes")
    pads = how.get("pads", [0] * 2 * count) if mode == "NOTSET" else [0] * 2 * count
    require(mode in ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"), f"with auto_pad={mode}")
    require(mode == "NOTSET" or not how.get("ceil_mode"), "with both auto_pad and ceil_mode")
    if mode.startswith("SAME"):
        strides, dilations = (how.get(name, [1] * count) for name in ("strides", "dilations"))
        totals = [
            max(0, (math.ceil(side / stride) - 1) * stride + (taps - 1) * dilation + 1 - side)
            for side, taps, stride, dilation in zip(
                x.sizes[1:], size, strides, dilations, strict=True
            )
        ]
        before = [(total + (mode == "SAME_LOWER")) // 2 for total in totals]
        pads = before + [total - first for total, first in zip(totals, before, strict=True)]
    return as_pair(pads[:count], 0), as_pair(pads[count:], 0)


def _padded(net: Assembly, x: Flow, before: Pair, after: Pair, fill: float = 0) -> Flow:
    sides = before[0], after[0], before[1], after[1]
    return net.add(layers.Pad(*sides, fill), [x]) if any(sides) else x


def convolution(
    net: Assembly, x: Flow, filters: Any, bias: Any = None, group: int = 1, **how: Any
) -> Flow:
    before, after = _margins(x, filters.shape[2:], how)
    if before != after:
        x, before = _padded(net, x, before, after), (0, 0)
    size, stride, dilation = (
        as_pair(each, 1)
        for each in (filters.shape[2:], how.get("strides", ()), how.get("dilations", ()))
    )
    layer = layers.Convolution(
        len(filters), size, stride, before, dilation, group, bias is not None
    )
    return net.add(layer, [x], {"weight": filters} | ({} if bias is None else {"bias": bias}))


def _pool(
    net: Assembly, x: Flow, how: Mapping[str, Any], fill: float | None
) -> tuple[Flow, Pair, Pair, Pair, bool]:
    """The input and a pool's settings. Padding that it cannot do is done first, with `fill`."""
    size, ceil = as_pair(how["kernel_shape"], 1), bool(how.get("ceil_mode"))
    before, after = _margins(x, how["kernel_shape"], how)
    if before != after or any(2 * margin > taps for margin, taps in zip(before, size, strict=True)):
        require(fill is not None, "with uneven or wide pads that do not count")
        require(not ceil, "with uneven or wide pads and ceil_mode")
        x, before = _padded(net, x, before, after, fill or 0), (0, 0)
    return x, size, as_pair(how.get("strides", ()), 1), before, ceil


def max_pool(net: Assembly, x: Flow, **how: Any) -> Flow:
    x, *settings = _pool(net, x, how, LOWEST)
    return net.add(layers.MaxPool(*settings), [x])  # type: ignore[arg-type]


def average_pool(net: Assembly, x: Flow, count_include_pad: int = 0, **how: Any) -> Flow:
    x, size, stride, padding, ceil = _pool(net, x, how, 0 if count_include_pad else None)
    counts = bool(count_include_pad) or not any(padding)
    return net.add(layers.AveragePool(size, stride, padding, ceil, counts), [x])


def _for_each_axis(values: Sequence[Any], axes: Any, rank: int, neutral: int) -> list[Any]:
    every = [neutral] * rank
    for axis, value in zip(range(rank) if axes is None else axes, values, strict=True):
        every[axis] = value
    return every


def pad(
    net: Assembly, x: Flow, given: Any = None, fill: Any = None, axes: Any = None, **older: Any
) -> Flow:
    pads = older["pads"] if given is None else given.tolist()
    fill = older.get("value", 0) if fill is None or not fill.size else fill.item()
    before, after = (
        _for_each_axis(half, axes, len(x.sizes) + 1, 0)
        for half in (pads[: len(pads) // 2], pads[len(pads) // 2 :])
    )
    require(not any(before[:2] + after[:2]), "of the batch or the channels")
    require(math.isfinite(fill), "with a value that is not finite")
    return _padded(net, x, as_pair(before[2:], 0), as_pair(after[2:], 0), fill)


def resize(net: Assembly, x: Flow, *inputs: Any, axes: Any = None, **how: Any) -> Flow:
    scales: Any
    scales, sizes = (*inputs, None)[:2] if net.opset < 11 else (*inputs, None, None)[1:3]
    old, rank = np.array([net.batch, *x.sizes]), len(x.sizes) + 1
    if sizes is not None and sizes.size:
        scales = sizes / (old if axes is None else old[axes])
    factors = _for_each_axis(scales.tolist(), axes, rank, 1)
    whole = factors[:2] == [1, 1] and all(factor >= 1 and not factor % 1 for factor in factors)
    require(whole, "by other factors than whole ones along the image")
    points = how.get(
        "coordinate_transformation_mode", "half_pixel" if net.opset > 10 else "asymmetric"
    )
    rounding = how.get("nearest_mode", "round_prefer_floor" if net.opset > 10 else "floor")
    centred, linear = (
        points.removesuffix("_symmetric").endswith("half_pixel"),
        how.get("mode") == "linear",
    )
    if linear and (centred or points == "align_corners"):
        method = "linear" if centred else "corners"
    elif not linear and (
        rounding.startswith("round") if centred else (points, rounding) == ("asymmetric", "floor")
    ):
        method = "nearest"
    else:
        raise UnsupportedError(
            f"with coordinate_transformation_mode={points} and nearest_mode={rounding}"
        )
    return net.add(layers.Upsample(as_pair(factors[2:], 1), method), [x])
