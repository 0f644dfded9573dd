"""Buffers on a device, and copies to and from them."""

import weakref
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from pycl_net.errors import TooLargeError
from pycl_net.runtime import fork
from pycl_net.runtime.connection import Connection, failure

_PAGE_SIZE = 4096
# Drivers refuse an empty buffer.
_SMALLEST_SIZE = 4


class Buffer:
    """Zero-filled memory on a device, freed when dropped. `size` is in bytes."""

    def __init__(self, connection: Connection, size: int) -> None:
        device = connection.device
        self.size = max(int(size), _SMALLEST_SIZE)
        if self.size > device.max_mem_alloc_size:
            raise TooLargeError(
                f"A buffer of {self.size:,} bytes is needed, but the largest that {device.name} "
                f"allows is {device.max_mem_alloc_size:,} bytes."
            )
        try:
            if connection.is_cpu:
                self.handle = self._in_host_memory(connection)
            else:
                self.handle = self._in_device_memory(connection)
        except (MemoryError, cl.MemoryError, cl.RuntimeError) as error:
            raise TooLargeError(
                f"{device.name} is out of memory: {self.size:,} more bytes are needed, "
                f"and it has {device.global_mem_size:,} bytes in all."
            ) from error
        connection.buffers.add(self)

    def _in_host_memory(self, connection: Connection) -> cl.Buffer:
        # NumPy asks for huge pages for large arrays, and the runtimes do not.
        block = np.empty(self.size + _PAGE_SIZE, np.uint8)
        start = -block.ctypes.data % _PAGE_SIZE
        memory = block[start : start + self.size]
        memory.fill(0)
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
        handle = cl.Buffer(connection.context, flags, hostbuf=memory)
        # The driver keeps its handle for as long as queued work needs it, but not our memory.
        weakref.finalize(self, _free_when_idle, connection, memory)
        return handle

    def _in_device_memory(self, connection: Connection) -> cl.Buffer:
        handle = cl.Buffer(connection.context, cl.mem_flags.READ_WRITE, self.size)
        # Drivers allocate on first use, so waiting brings a lack of memory to light here.
        cl.enqueue_fill_buffer(connection.queue, handle, np.zeros(1, np.uint8), 0, self.size).wait()
        return handle

    def check_copy(self, array: NDArray[Any], offset: int) -> None:
        if not array.flags.c_contiguous:
            raise ValueError("Only C-contiguous arrays can be copied to or from a device.")
        if not 0 <= offset <= self.size - array.nbytes:
            raise ValueError(
                f"{array.nbytes} bytes at offset {offset} are outside a buffer of {self.size}."
            )


def _free_when_idle(connection: Connection, _memory: NDArray[np.uint8]) -> None:
    connection.drain()


class Pending:
    """A copy that may be under way. Leave its array alone until it is done.

    Dropping an unfinished one waits for it.
    """

    def __init__(self, event: cl.Event) -> None:
        self._event = event

    @property
    def done(self) -> bool:
        fork.guard()
        # A failed command has a status below COMPLETE, and `wait` reports the failure.
        return self._event.command_execution_status <= cl.command_execution_status.COMPLETE

    def wait(self) -> None:
        fork.guard()
        try:
            self._event.wait()
        except cl.Error as error:
            raise failure(error) from error
