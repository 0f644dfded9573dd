"""deepcl_predict."""

import math
import struct
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from pycl_net.atomic import as_path
from pycl_net.data import Dataset, load_dataset
from pycl_net.errors import DataError, SettingError
from pycl_net.formats import models
from pycl_net.net import Net, load
from pycl_net.recipes.deepcl.options import PredictOptions, data_file
from pycl_net.recipes.outputs import checked_output

_HEADER = struct.Struct("<3i")
_LARGEST_IMAGE = 1 << 28
_VALUES_AT_ONCE = 1 << 22

Batches = Iterator[NDArray[Any]]


def predict(options: PredictOptions, stdin: BinaryIO, stdout: BinaryIO) -> None:
    shape, batches = _from_file(options) if options.inputfile else _from_stream(stdin, options)
    weights = as_path(options.weightsfile)
    net = load(weights, device=options.device(), input_shape=shape)
    net.predict(np.empty((0, *shape)))
    layer = _layer(net, options)
    path = as_path(options.outputfile)
    if options.outputfile and (path.is_file() or not path.exists()):
        checked_output("outputfile", path)
        if path.exists() and (path.samefile(weights) or models.needs_input_shape(path)):
            raise SettingError(f"outputfile {path} holds weights; name another file")

    with path.open("wb") if options.outputfile else nullcontext(stdout) as output:
        for x in batches:
            values = net.predict(x) if layer is None else net.features(x, layer)
            values = values.argmax(1).astype("<i4") if options.writelabels else values.astype("<f4")
            if options.outputformat == "binary":
                output.write(values.tobytes())
            else:
                np.savetxt(
                    output, values.reshape(len(x), -1), "%d" if options.writelabels else "%g"
                )
            output.flush()


def _layer(net: Net, options: PredictOptions) -> int | None:
    """None stands for the softmax, which DeepCL counts as a layer."""
    softmax, layer = len(net.stack.rows), options.outputlayer
    if layer > softmax:
        raise SettingError(f"outputlayer={layer}, but the net's layers are 0 to {softmax}")
    if layer in (-1, softmax):
        return None
    if options.writelabels:
        raise SettingError(
            f"writelabels=1 needs the softmax, layer {softmax}; leave out outputlayer"
        )
    return layer


def _from_file(options: PredictOptions) -> tuple[tuple[int, ...], Batches]:
    data = load_dataset(data_file(options.inputfile), labels=False, on_demand=True)
    data.check_finite()
    # Nobody waits for a single answer here, so the batches need not be small.
    size = 128 * min(8, max(1, _VALUES_AT_ONCE // 128 // math.prod(data.shape)))
    return data.shape, (data.x[first : first + size] for first in range(0, len(data), size))


def _from_stream(stream: BinaryIO, options: PredictOptions) -> tuple[tuple[int, ...], Batches]:
    header = b"" if stream.isatty() else stream.read(_HEADER.size)
    shape = _HEADER.unpack(header) if len(header) == _HEADER.size else (0,)
    if min(shape) < 1 or math.prod(shape) > _LARGEST_IMAGE:
        raise DataError(
            "standard input must start with the planes, height and width as three int32s, for an "
            f"image of at most {_LARGEST_IMAGE:,} values; to read a data file, give inputfile="
        )

    def batches() -> Batches:
        each, first = 4 * math.prod(shape), 0
        size = min(options.batchsize, max(1, 4 * _VALUES_AT_ONCE // each))
        while content := stream.read(size * each):
            count, extra = divmod(len(content), each)
            if count:
                x = np.frombuffer(content, "<f4", count * each // 4).reshape(count, *shape)
                Dataset(x, name=f"standard input, counting from image {first}").check_finite()
                yield x
            first += count
            if extra:
                raise DataError(
                    f"standard input ends {extra} bytes into image {first}, which needs {each}"
                )

    return shape, batches()
