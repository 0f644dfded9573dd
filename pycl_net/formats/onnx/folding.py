"""Work out, while loading, what depends only on constants and shapes."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from pycl_net.formats.onnx.assembly import require

_OPERATORS = (
    "Add Cast CastLike Ceil Concat Constant ConstantOfShape Div Equal Expand Flatten Floor Gather "
    "Identity Mod Mul Neg Pow Reciprocal ReduceProd Reshape Shape Slice Sqrt Squeeze Sub Transpose "
    "Unsqueeze Where"
)
FOLDED = frozenset(_OPERATORS.split())
_MOST_NEW_VALUES = 1 << 20
_ELEMENTWISE = "Add", "Div", "Equal", "Mod", "Mul", "Pow", "Sub", "Where"


def fold(
    node: onnx.NodeProto, inputs: Sequence[Any], attributes: Mapping[str, Any], opset: int
) -> NDArray[Any]:
    if node.op_type == "Constant":
        (value,) = attributes.values()
        return np.asarray(value, np.float32 if "float" in next(iter(attributes)) else None)
    if node.op_type == "Identity":
        return np.asarray(inputs[0])
    if node.op_type == "Shape":
        return np.array(inputs[0].shape[attributes.get("start") : attributes.get("end")], np.int64)
    largest = max(each.size for each in inputs if each is not None)
    require(_size(node.op_type, inputs) <= largest + _MOST_NEW_VALUES, "with too large a result")
    # The library's own evaluator is slow to import, and most models never need it.
    from onnx.reference import ReferenceEvaluator

    given = {name: value for name, value in zip(node.input, inputs, strict=True) if name}
    sources, results = (
        [onnx.helper.make_empty_tensor_value_info(x) for x in names]
        for names in (given, node.output)
    )
    alone = onnx.helper.make_graph([node], "constant", sources, results)
    return np.asarray(ReferenceEvaluator(alone, opsets={"": opset}).run(None, given)[0])  # type: ignore[index]


def _size(operator: str, inputs: Sequence[Any]) -> int:
    """At least that of the result, if it can be larger than the inputs."""
    if operator == "ConstantOfShape":
        return math.prod(inputs[0].tolist())
    if operator == "Expand":
        return math.prod(np.broadcast_shapes(inputs[0].shape, inputs[1].tolist()))
    if operator in _ELEMENTWISE:
        return math.prod(np.broadcast_shapes(*(each.shape for each in inputs)))
    if operator == "Gather":
        return int(inputs[0].size * inputs[1].size)
    return sum(each.size for each in inputs) * 2 if operator == "Concat" else 0
