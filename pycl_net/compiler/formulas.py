"""Each operation's value at one point of its result, as OpenCL C. A schedule supplies the loops."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from pycl_net.compiler.layout import Point
from pycl_net.compiler.memory import Partials
from pycl_net.graph import Node, Shape, Slide

if TYPE_CHECKING:
    from pycl_net.compiler.code import Code

ELEMENTWISE = {
    "copy": "{0}",
    "detach": "{0}",
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "divide": "{0} / {1}",
    "negate": "-{0}",
    "floor": "floor({0})",
    "sqrt": "sqrt({0})",
    "exp": "exp({0})",
    "expm1": "expm1({0})",
    "log": "log({0})",
    "log1p": "log1p({0})",
    "erf": "erf({0})",
    # Some drivers overflow to NaN on large arguments. A NaN must stay one, so this is no `clamp`.
    "tanh": "tanh({0} > 20.0f ? (floats)(20.0f) : {0} < -20.0f ? (floats)(-20.0f) : {0})",
    "sigmoid": "1.0f / (1.0f + exp(-{0}))",
    "relu": "{0} < 0.0f ? (floats)(0.0f) : {0}",
    "where_greater": "{0} > {1} ? {2} : {3}",
    "where_equal": "{0} == {1} ? {2} : {3}",
    "first_lane": "(floats)({0}.s0)",
    "lane_sum": "lane_sum({0})",
    "lane_max": "lane_max({0})",
}
COSTLY = frozenset({"exp", "expm1", "log", "log1p", "erf", "tanh", "sigmoid", "uniform"})


def literal(number: float) -> str:
    """A C float. Only numbers ever pass from a graph into a kernel's source."""
    with np.errstate(over="ignore"):
        single = float(np.float32(number))
    if math.isfinite(single):
        return f"{single:.9e}f"
    return "NAN" if math.isnan(single) else "INFINITY" if single > 0 else "-INFINITY"


def inside(shape: Shape, row: str, column: str) -> str:
    return f"(uint)({row}) < {shape.height} && (uint)({column}) < {shape.width}"


def evaluate(code: Code, node: Node, at: Point) -> str:
    """Write the statements that compute the node, and return the name of the result."""
    if node.operation in ELEMENTWISE:
        values = [code.value(source, at) for source in node.inputs]
        return code.let(ELEMENTWISE[node.operation].format(*values))
    return _FORMULAS[node.operation](code, node, at)


def _position(code: Code, node: Node, at: Point) -> str:
    index = {"channels": at.channel, "height": at.row, "width": at.column}[node.detail]
    return code.repeat(f"(float)({index})")


def _uniform(code: Code, node: Node, at: Point) -> str:
    element = at._replace(block="0").index(node.shape)
    keys = code.value(node.inputs[0], at)
    return code.let(f"uniform_floats({keys}, {int(node.detail) % 2**32}u, {element})")


def _region(code: Code, node: Node, at: Point) -> str:
    (source,) = node.inputs
    channel, row, column = (
        f"{index} + {int(start)}"
        for index, start in zip((at.channel, at.row, at.column), node.detail, strict=True)
    )
    result = code.variable("0.0f")
    condition = f"(uint)({channel}) < {source.shape.channels}"
    with code.block(f"if ({condition} && {inside(source.shape, row, column)})"):
        code.assign(result, code.value(source, Point(at.block, row, column, channel)))
    return result


def _reshape(code: Code, node: Node, at: Point) -> str:
    (source,), (height, width) = node.inputs, node.shape[2:]
    index = code.let(f"(({at.channel}) * {height} + ({at.row})) * {width} + ({at.column})", "uint")
    height, width = source.shape[2:]
    places = f"{index} / {width} % {height}", f"{index} % {width}", f"{index} / {height * width}"
    return code.value(source, Point(at.block, *(code.let(place, "int") for place in places)))


def _resample(code: Code, node: Node, at: Point) -> str:
    source, *coordinates = node.inputs
    shape, lanes = source.shape, code.kernel.target.lanes
    row, column = (code.value(coordinate, at) for coordinate in coordinates)
    # Compared as floats, so that the arbitrary values of dead lanes never become an address.
    found = code.let(
        f"({row} >= 0.0f) & ({row} < {shape.height}.0f)"
        f" & ({column} >= 0.0f) & ({column} < {shape.width}.0f)",
        "ints",
    )
    pixel = code.let(f"{found} & (to_ints({row}) * {shape.width} + to_ints({column}))", "ints")
    first = at._replace(row="0", column="0").index(shape)
    index = code.let(f"({first} + {pixel} * {shape.channels}) * {lanes} + LANE", "ints")
    values = ", ".join(code.scalar(source, f"{index}.s{lane:x}") for lane in range(lanes))
    return code.let(f"{found} ? (floats)({values}) : (floats)(0.0f)")


def _gather_channels(code: Code, node: Node, at: Point) -> str:
    """A vector of channels from an upload, which is [example][channel][row][column]."""
    shape, lanes = node.detail, code.kernel.target.lanes
    pixel = f"({at.block}) * {shape.entry_size} + ({at.row}) * {shape.width} + {at.column}"
    channels = (
        f"min(({at.channel}) * {lanes} + {lane}, {shape.channels - 1})"
        for lane in range(min(lanes, shape.channels))
    )
    plane = shape.height * shape.width
    values = [code.scalar(node.inputs[0], f"{pixel} + {channel} * {plane}") for channel in channels]
    return code.let(f"(floats)({', '.join(values + ['0.0f'] * (lanes - len(values)))})")


def _over_window(code: Code, node: Node, at: Point, visit: Callable[[str, str], None]) -> None:
    """Call `visit(value, tap)` for each tap of a pool that is not padding."""
    (source,) = node.inputs
    rows, columns = node.detail.rows, node.detail.columns
    with code.loop(rows.size) as down, code.loop(columns.size) as across:
        row, column = (
            code.let(f"({at}) * {slide.stride} - {slide.padding} + {tap} * {slide.dilation}", "int")
            for at, slide, tap in ((at.row, rows, down), (at.column, columns, across))
        )
        padded = rows.padding or columns.padding
        with code.block(f"if ({inside(source.shape, row, column)})" if padded else ""):
            code.tap = down, across
            value = code.value(source, at._replace(row=row, column=column))
            visit(value, f"{down} * {columns.size} + {across}")


def _largest(code: Code, node: Node, at: Point) -> str:
    """The largest value. Its place is left in a variable of the same name ending in `_place`."""
    best = code.variable("-INFINITY")
    code.lines.append(f"floats {best}_place = 0.0f;")

    def visit(value: str, place: str) -> None:
        better = code.let(f"({value} > {best}) | ({value} != {value})", "ints")
        code.assign(f"{best}_place", f"{better} ? (floats)((float)({place})) : {best}_place")
        code.assign(best, f"{better} ? {value} : {best}")

    if node.operation == "max_pool":
        _over_window(code, node, at, visit)
    else:
        with code.loop(node.inputs[0].shape.channels) as channel:
            visit(code.value(node.inputs[0], at._replace(channel=channel)), channel)
    return best


def _sum_pool(code: Code, node: Node, at: Point) -> str:
    total = code.variable("0.0f")
    _over_window(code, node, at, lambda value, _: code.assign(total, f"{total} + {value}"))
    return total


def _unpool(code: Code, node: Node, at: Point) -> str:
    """Collect from each window that covers this point; with a winner, only where it won."""
    source, *winner = node.inputs
    rows, columns = node.detail.rows, node.detail.columns

    def covering(index: str, slide: Slide, back: str) -> tuple[str, str]:
        """The window `back` before the last one to start by `index`, and the offset within it."""
        window = code.let(
            f"(int)((uint)({index} + {slide.padding}) / {slide.stride}) - {back}", "int"
        )
        return window, code.let(f"{index} + {slide.padding} - {window} * {slide.stride}", "int")

    total = code.variable("-0.0f")
    with (
        code.loop(math.ceil(rows.size / rows.stride)) as up,
        code.loop(math.ceil(columns.size / columns.stride)) as left,
    ):
        (row, down), (column, across) = (
            covering(at.row, rows, up),
            covering(at.column, columns, left),
        )
        covers = f"{down} < {rows.size} && {across} < {columns.size}"
        with code.block(f"if ({covers} && {inside(source.shape, row, column)})"):
            window = at._replace(row=row, column=column)
            value = code.value(source, window)
            if winner:
                tap = f"(float)({down} * {columns.size} + {across})"
                won = f"{code.value(winner[0], window)} == {tap}"
                value = f"({won} ? {value} : (floats)(0.0f))"
            code.assign(total, f"{total} + {value}")
    return total


def _sum_to(code: Code, node: Node, at: Point) -> str:
    (source,) = node.inputs
    have, want = source.shape, node.shape
    sizes = have.height // want.height, have.width // want.width, have.channels // want.channels

    def term(index: str) -> str:
        steps = (
            f"{start} + (int)((uint){index} / {math.prod(sizes[axis + 1 :])} % {sizes[axis]})"
            for axis, start in enumerate(at[1:])
        )
        return code.value(source, Point(at.block, *steps))

    return code.total(math.prod(sizes), term)


def _over_parts(code: Code, node: Node, at: Point, term: Callable[..., str] = str) -> str:
    """Add up a term of each of the partial results that earlier kernels left."""

    def of_part(partials: Partials, part: str) -> str:
        tensor, parts, fields = partials
        size, pointer = tensor.vectors // (parts * fields), code.kernel.pointer(tensor)
        starts = (f"({part} * {fields} + {field}) * {size}" for field in range(fields))
        return term(*(code.let(f"{pointer}[{start} + {at.index(node.shape)}]") for start in starts))

    totals = (
        code.total(partials.parts, functools.partial(of_part, partials))
        for partials in code.kernel.partials[node]
    )
    return code.let(" + ".join(totals))


def _channel_mean(code: Code, node: Node, at: Point) -> str:
    count = _over_parts(code, node, at, lambda count, mean, squares: count)
    # The second pass mends the rounding of the first, which matters when the mean is large.
    pivot = _over_parts(code, node, at, lambda n, mean, squares: f"{n} / {count} * {mean}")
    rest = _over_parts(code, node, at, lambda n, mean, squares: f"{n} * ({mean} - {pivot})")
    return code.let(f"{pivot} + {rest} / {count}")


def _channel_variance(code: Code, node: Node, at: Point) -> str:
    overall = code.value(node.inputs[1], at)
    count = _over_parts(code, node, at, lambda count, mean, squares: count)

    def term(count: str, mean: str, squares: str) -> str:
        return f"({squares} + {count} * ({mean} - {overall}) * ({mean} - {overall}))"

    return code.let(f"{_over_parts(code, node, at, term)} / {count}")


_FORMULAS: dict[str, Callable[[Code, Node, Point], str]] = {
    "constant": lambda code, node, at: code.repeat(literal(node.detail)),
    "scalar": lambda code, node, at: code.repeat(code.kernel.setting(node.detail, "float")),
    "examples": lambda code, node, at: code.repeat(f"(float){code.kernel.examples}"),
    "position": _position,
    "lane_channel": lambda code, node, at: code.let(
        f"to_floats(LANE + ({at.channel}) * {code.kernel.target.lanes})"
    ),
    "gather_channels": _gather_channels,
    "channel_vector": lambda code, node, at: code.value(node.inputs[0], Point(at.channel, *"000")),
    "uniform": _uniform,
    "per_channel": lambda code, node, at: code.repeat(code.scalar(node.inputs[0], at.channel)),
    "region": _region,
    "reshape": _reshape,
    "resample": _resample,
    "max_pool": _largest,
    "max_channel": _largest,
    "winner": lambda code, node, at: code.value(node.inputs[0], at) + "_place",
    "sum_pool": _sum_pool,
    "unpool": _unpool,
    "sum_to": _sum_to,
    "convolve": _over_parts,
    "convolve_transposed": _over_parts,
    "filter_gradient": _over_parts,
    "channel_sum": _over_parts,
    "channel_mean": _channel_mean,
    "channel_variance": _channel_variance,
}
