"""An ONNX file around a graph: its metadata, and weights that lie beside it."""

import json
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError, EncodeError
from numpy.typing import NDArray
from onnx import external_data_helper, helper, numpy_helper

from pycl_net.errors import Error, NetError
from pycl_net.formats import description
from pycl_net.formats.model import Model, member_prefixes
from pycl_net.formats.onnx.exporting import export_graph
from pycl_net.formats.onnx.importing import import_graph
from pycl_net.layers import Stack

OPSET = 17
_IR_VERSION = 8
_MODEL, _CHECKSUM = "pycl_net.model", "pycl_net.checksum"


def encode(model: Model) -> bytes:
    graph, text = (
        export_graph(model),
        description.describe(replace(model, position=None, progress=None)),
    )
    proto = helper.make_model(
        graph,
        producer_name="pycl_net",
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET)],
    )
    preparation = model.preparation and description.describe_part(model.preparation)
    try:
        metadata = {
            "task": model.loss.task,
            "classes": json.dumps(model.classes, ensure_ascii=False)
            .encode(errors="replace")
            .decode(),
            "preparation": json.dumps(preparation),
            _MODEL: text,
            _CHECKSUM: _checksum(graph, text),
        }
        helper.set_model_props(proto, metadata)
        return bytes(proto.SerializeToString())
    except (EncodeError, ValueError) as error:
        raise NetError(f"ONNX holds at most 2 GB in one file ({error})") from None


def read(path: Path, input_shape: tuple[int, ...] | None) -> Model:
    try:
        proto = onnx.load_model_from_string(path.read_bytes())
        metadata = {entry.key: entry.value for entry in proto.metadata_props}
        # One that we wrote comes back with its own layers, unless its graph has been changed since.
        if metadata.get(_CHECKSUM) == _checksum(proto.graph, metadata.get(_MODEL, "")):
            return _our_own(proto.graph, metadata[_MODEL], path.parent)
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
    prefixes = member_prefixes(model.ensemble)
    names = [prefix + name for prefix in prefixes for name in Stack(model.layers).parameters]
    return replace(model, weights={name: model.weights[name] for name in names})


def _with_metadata(model: Model, metadata: dict[str, str]) -> Model:
    if _MODEL not in metadata:
        return model
    before = description.rebuild(metadata[_MODEL], {})
    same_input = Stack(before.layers).input_shape == Stack(model.layers).input_shape
    return replace(
        model, classes=before.classes, preparation=before.preparation if same_input else None
    )


def _checksum(graph: onnx.GraphProto, text: str) -> str:
    return f"crc32:{zlib.crc32(graph.SerializeToString(), zlib.crc32(text.encode())):08x}"


def _array(tensor: onnx.TensorProto, folder: Path) -> NDArray[Any]:
    if external_data_helper.uses_external_data(tensor):
        location = external_data_helper.ExternalDataInfo(tensor).location
        place = (folder / location).resolve()
        if not place.is_relative_to(folder.resolve()):
            raise NetError(
                f"its weights are in {location}, outside its own folder; move them into it"
            )
        if not place.is_file():
            raise NetError(
                f"its weights are in {location}, which is missing; put it beside the model"
            )
    return numpy_helper.to_array(tensor, str(folder))
