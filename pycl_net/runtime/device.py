"""The device that a caller holds."""

import functools
import gc
import threading
from dataclasses import dataclass
from typing import Any

import pyopencl as cl
from numpy.typing import NDArray

from pycl_net.errors import DeviceError, TooLargeError
from pycl_net.runtime import fork
from pycl_net.runtime.build import build
from pycl_net.runtime.connection import Connection, failure
from pycl_net.runtime.memory import Buffer, Pending
from pycl_net.runtime.program import Program
from pycl_net.runtime.records import DeviceRecord
from pycl_net.runtime.scan import fingerprint, scan
from pycl_net.runtime.selection import select
from pycl_net.runtime.survey import diagnose

PROGRAMS_KEPT = 32
_WORTH_CHECKING, _WORTH_COLLECTING = 1 << 20, 1 << 28

# Without it, two threads could each open a context of their own on one device.
_opening = threading.Lock()


@dataclass(frozen=True)
class Limits:
    """What kernels are planned around. Sizes are in bytes, and the vector width in floats."""

    is_cpu: bool
    vendor: str
    vector_width: int
    compute_units: int
    group_size: int
    local_memory: int
    largest_buffer: int
    memory: int


class Device:
    """An OpenCL device: by default the first GPU that works, else the CPU.

    `selector` is "cpu", "gpu", a number from `pycl-net devices`, or part of the name of a device
    or its platform. `gpu_index` counts GPUs only. Devices for the same hardware share one
    in-order queue, and can use each other's buffers and programs. Only the self-test has a
    reason to open one that is not `proven` to work.
    """

    def __init__(
        self,
        selector: str | int | None = None,
        *,
        gpu_index: int | None = None,
        proven: bool = True,
    ) -> None:
        fork.guard()
        with _opening:
            trial = diagnose if proven else lambda _: None
            self.record = select(list(scan()), selector, gpu_index, trial)
            self._connection = _connect(self.record)
        device = self._connection.device
        self.fingerprint = fingerprint(device)
        self.limits = Limits(
            is_cpu=self._connection.is_cpu,
            vendor=device.vendor,
            vector_width=device.native_vector_width_float,
            compute_units=device.max_compute_units,
            group_size=min(device.max_work_group_size, device.max_work_item_sizes[0]),
            local_memory=device.local_mem_size,
            largest_buffer=device.max_mem_alloc_size,
            memory=self.record.memory,
        )

    def __str__(self) -> str:
        return str(self.record)

    def __repr__(self) -> str:
        return f"<Device {self.record.number}: {self}>"

    @property
    def free_memory(self) -> int:
        """The bytes that this process has not taken. OpenCL does not tell what others have."""
        return self.limits.memory - sum(buffer.size for buffer in list(self._connection.buffers))

    def require(self, size_in_bytes: int) -> None:
        """Refuse what cannot fit. A CPU's system would grant it, and then end the process."""
        if size_in_bytes <= _WORTH_CHECKING:
            return
        connection = self._connection
        # Mako's cycles keep a dropped net's buffers, and Python does not know how large they are.
        connection.uncollected += size_in_bytes
        if connection.uncollected > _WORTH_COLLECTING or size_in_bytes > self.free_memory:
            gc.collect()
            connection.uncollected = 0
        if size_in_bytes > self.free_memory:
            raise TooLargeError(
                f"{size_in_bytes:,} more bytes are needed, and {self.record.name} has "
                f"{self.free_memory:,} left of {self.limits.memory:,}."
            )

    def allocate(self, size_in_bytes: int) -> Buffer:
        if size_in_bytes <= self.limits.largest_buffer:
            self.require(size_in_bytes)
        return Buffer(self._connection, size_in_bytes)

    def write(
        self, buffer: Buffer, array: NDArray[Any], offset: int = 0, *, wait: bool = True
    ) -> Pending:
        """Copy `array` to `buffer`, `offset` bytes in, after all the work queued so far."""
        buffer.check_copy(array, offset)
        return self._copy(buffer.handle, array, dst_offset=offset, is_blocking=wait)

    def read(
        self, buffer: Buffer, array: NDArray[Any], offset: int = 0, *, wait: bool = True
    ) -> Pending:
        """Fill `array` from `buffer`, `offset` bytes in, after all the work queued so far."""
        buffer.check_copy(array, offset)
        return self._copy(array, buffer.handle, src_offset=offset, is_blocking=wait)

    def write_aside(self, buffer: Buffer, array: NDArray[Any]) -> None:
        """Copy `array` to a buffer that no queued work uses, while that work goes on."""
        buffer.check_copy(array, 0)
        self._copy(buffer.handle, array, aside=True).wait()

    def mark(self) -> Pending:
        """The end of the work queued so far."""
        return Pending(cl.enqueue_marker(self._connection.queue))

    def finish(self) -> None:
        self.mark().wait()

    def build(self, source: str) -> Program:
        """Compile OpenCL C 1.2, or raise `UnfitError` with the compiler's log."""
        return _program(self._connection, source)

    def _copy(self, target: Any, source: Any, *, aside: bool = False, **options: Any) -> Pending:
        queue = self._connection.side_queue if aside else self._connection.queue
        if not (target.size and source.size):  # drivers refuse an empty copy
            return self.mark()
        try:
            event = cl.enqueue_copy(queue, target, source, **options)
            queue.flush()
        except cl.Error as error:
            raise failure(error) from error
        return Pending(event)


@functools.cache
def _connect(record: DeviceRecord) -> Connection:
    try:
        return Connection(scan()[record])
    except cl.Error as error:
        raise DeviceError(f"{record} cannot be opened, and may be in use: {error}") from error


@functools.lru_cache(maxsize=PROGRAMS_KEPT)
def _program(connection: Connection, source: str) -> Program:
    return Program(connection, build(connection, source))
