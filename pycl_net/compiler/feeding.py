"""Bring an array's examples to a device, a batch at a time, without making it wait."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from pycl_net.compiler.target import Target
from pycl_net.errors import DeviceError
from pycl_net.runtime import Buffer, Device, Pending

Rows = slice | NDArray[np.integer[Any]]
Read = Callable[[Iterable[Rows]], Iterator[NDArray[Any]]]

_BYTES_AT_ONCE = 1 << 24
_BUFFERS = 3
"""One batch is computed, one is queued, and one is on its way."""


class Source(Protocol):
    """An array, or something that reads the rows that it is asked for."""

    @property
    def dtype(self) -> np.dtype[Any]: ...

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __len__(self) -> int: ...

    def __getitem__(self, rows: Rows, /) -> NDArray[Any]: ...


class Uploaded(NamedTuple):
    """A batch that is on the device already: these `rows` of a buffer, or else its first."""

    buffer: Buffer
    is_bytes: bool
    rows: NDArray[np.int32] | None = None


def as_upload(array: NDArray[Any]) -> NDArray[Any]:
    """Bytes stay bytes until they are on the device."""
    return np.ascontiguousarray(array, np.uint8 if array.dtype == np.uint8 else np.float32)


class Feeder:
    """`read` gives the arrays for some batches, in order.

    With `stay`, the whole array is kept on a GPU if that takes a quarter of what is free.
    """

    def __init__(
        self, device: Device, target: Target, x: Source, read: Read, *, stay: bool
    ) -> None:
        self._device, self.x, self._read = device, x, read
        # A CPU shares the host's memory, and one number per example is not packed.
        self._ahead = target.gpu and max(x.shape[1:]) > 1
        self._whole: Buffer | None = None
        if self._ahead and stay:
            with contextlib.suppress(DeviceError):  # other programs may be using the memory
                self._whole = self._upload_whole()

    def _upload_whole(self) -> Buffer | None:
        device, each = self._device, as_upload(self.x[:1]).nbytes
        if each * len(self.x) > min(device.limits.largest_buffer, device.free_memory // 4):
            return None
        buffer, count = device.allocate(each * len(self.x)), max(1, _BYTES_AT_ONCE // each)
        starts = range(0, len(self.x), count)
        for first, array in zip(
            starts, self._read(slice(x, x + count) for x in starts), strict=True
        ):
            device.write(buffer, as_upload(array), first * each)
        return buffer

    def batches(self, batches: Iterable[Rows]) -> Iterator[Uploaded | NDArray[Any]]:
        """Batches for `Plan.upload`. Queue the work on each before asking for the next."""
        if not self._ahead:
            return self._read(batches)
        if self._whole is None:
            return self._streamed(batches)
        numbers, is_bytes = np.arange(len(self.x), dtype=np.int32), self.x.dtype == np.uint8
        return (Uploaded(self._whole, is_bytes, numbers[rows]) for rows in batches)

    def _streamed(self, batches: Iterable[Rows]) -> Iterator[Uploaded]:
        buffers: dict[int, Buffer] = {}
        in_use: dict[int, Pending] = {}
        for turn, array in zip(
            itertools.cycle(range(_BUFFERS)), map(as_upload, self._read(batches))
        ):
            if turn in in_use:
                in_use[turn].wait()
            if turn not in buffers or buffers[turn].size < array.nbytes:
                buffers[turn] = self._device.allocate(array.nbytes)
            self._device.write_aside(buffers[turn], array)
            yield Uploaded(buffers[turn], array.dtype == np.uint8)
            in_use[turn] = self._device.mark()
