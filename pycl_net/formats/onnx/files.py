"""An ONNX file around a graph: its metadata, and weights that lie beside it."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from onnx import external_data_helper, helper, numpy_helper

from pycl_net.atomic import Piece
from pycl_net.errors import Error, NetError
from pycl_net.formats import description
from pycl_net.formats.model import Model, member_prefixes
from pycl_net.formats.onnx.exporting import export_graph
from pycl_net.formats.onnx.importing import import_graph
from pycl_net.layers import Stack

OPSET = 17
_IR_VERSION = 8
_LARGEST_FILE = 2**31 - 100
_MODEL, _CHECKSUM = "pycl_net.model", "pycl_net.checksum"


def encode(model: Model) -> list[Piece]:
    graph, constants = export_graph(model)
    body = list(_fields(graph, map(numpy_helper.from_array, constants.values(), constants)))
    text = description.describe(replace(model, position=None, progress=None))
    preparation = model.preparation and description.describe_part(model.preparation)
    classes = json.dumps(model.classes, ensure_ascii=False).encode(errors="replace").decode()
    metadata = {
        "task": model.loss.task,
        "classes": classes,
        "preparation": json.dumps(preparation),
        _MODEL: text,
        _CHECKSUM: description.checksum(text, body),
    }
    before = onnx.ModelProto(ir_version=_IR_VERSION, producer_name="pycl_net")
    after = onnx.ModelProto(opset_import=[helper.make_opsetid("", OPSET)])
    helper.set_model_props(after, metadata)
    if (size := sum(map(len, body))) + after.ByteSize() > _LARGEST_FILE:
        raise NetError("ONNX holds at most 2 GB in one file")
    start = before.SerializeToString() + _field_start(onnx.ModelProto.GRAPH_FIELD_NUMBER, size)
    return [start, *body, after.SerializeToString()]


def _fields(graph: onnx.GraphProto, tensors: Iterable[onnx.TensorProto]) -> Iterator[bytes]:
    """A graph's encoding. Protobuf takes several times as long over one large message."""
    yield onnx.GraphProto(node=graph.node, name=graph.name).SerializeToString()
    for tensor in tensors:
        content = tensor.SerializeToString()
        yield _field_start(onnx.GraphProto.INITIALIZER_FIELD_NUMBER, len(content))
        yield content
    yield onnx.GraphProto(input=graph.input, output=graph.output).SerializeToString()


def _field_start(number: int, size: int) -> bytes:
    """Protobuf's tag for a message within a message, and its size, seven bits to a byte."""
    *lower, top = (size >> shift & 0x7F for shift in range(0, size.bit_length() or 1, 7))
    return bytes([number << 3 | 2, *(0x80 | bits for bits in lower), top])


def read(path: Path, input_shape: tuple[int, ...] | None) -> Model:
    try:
        proto = onnx.load_model_from_string(path.read_bytes())
        metadata = {entry.key: entry.value for entry in proto.metadata_props}
        # One that we wrote comes back with its own layers, unless its graph has been changed since.
        body = _fields(proto.graph, proto.graph.initializer)
        text = metadata.get(_MODEL)
        if text and metadata.get(_CHECKSUM) == description.checksum(text, body):
            return _our_own(proto.graph, text, path.parent)
        opsets = [x.version for x in proto.opset_import if x.domain in ("", "ai.onnx")]
        if not opsets or not proto.graph.output:
            raise NetError("it is not an ONNX model, or it is cut short")
        model = import_graph(proto.graph, opsets[0], lambda x: _array(x, path.parent), input_shape)
        return _with_metadata(model, metadata)
    except Error as error:
        raise NetError(f"{path}: {error}") from None
    except OSError as error:
        raise NetError(f"{path} cannot be read: {error}") from error
    except (DecodeError, onnx.checker.ValidationError, *description.MALFORMED) as error:
        raise NetError(f"{path} is cut short or is not an ONNX model ({error})") from error


def _our_own(graph: onnx.GraphProto, text: str, folder: Path) -> Model:
    model = description.rebuild(text, {x.name: _array(x, folder) for x in graph.initializer})
    own = Stack(model.layers).parameters
    names = [prefix + name for prefix in member_prefixes(model.ensemble) for name in own]
    return replace(model, weights={name: model.weights[name] for name in names})


def _with_metadata(model: Model, metadata: dict[str, str]) -> Model:
    if _MODEL not in metadata:
        return model
    before = description.rebuild(metadata[_MODEL], {})
    same_input = Stack(before.layers).input_shape == Stack(model.layers).input_shape
    return replace(
        model, classes=before.classes, preparation=before.preparation if same_input else None
    )


def _array(tensor: onnx.TensorProto, folder: Path) -> NDArray[Any]:
    if external_data_helper.uses_external_data(tensor):
        location = external_data_helper.ExternalDataInfo(tensor).location
        place = (folder / location).resolve()
        if not place.is_relative_to(folder.resolve()):
            raise NetError(
                f"its weights are in {location}, outside its own folder; "
                "put them, and not a link to them, into it"
            )
        if not place.is_file():
            raise NetError(
                f"its weights are in {location}, which is missing; put it beside the model"
            )
    return numpy_helper.to_array(tensor, str(folder))
