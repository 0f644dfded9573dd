"""Built programs, and launches of their kernels with the arguments already bound."""

import itertools
import linecache
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pyopencl as cl

from pycl_net.runtime import fork
from pycl_net.runtime.connection import Connection, UnfitError, failure
from pycl_net.runtime.memory import Buffer

Argument: TypeAlias = Buffer | np.generic


class Launch:
    """Calling it queues one kernel, as `slices` commands that each take some of its work-groups."""

    def __init__(
        self,
        connection: Connection,
        kernel: cl.Kernel,
        arguments: Sequence[Argument],
        groups: int,
        group_size: int,
        slices: int,
    ) -> None:
        if len(arguments) != kernel.num_args:
            raise ValueError(
                f"{kernel.function_name} takes {kernel.num_args} arguments, not {len(arguments)}."
            )
        self._connection, self._kernel = connection, kernel
        self._group, self._items = (group_size,), groups * group_size
        starts = (groups * number // slices * group_size for number in range(slices + 1))
        self._ranges = [((end - start,), (start,)) for start, end in itertools.pairwise(starts)]
        # A kernel does not keep its buffers alive.
        self._buffers: dict[int, Buffer] = {}
        for position, argument in enumerate(arguments):
            self.set(position, argument)

    def set(self, position: int, value: Argument) -> None:
        """Rebind an argument. Calls that are already queued keep the old value."""
        if isinstance(value, Buffer):
            self._buffers[position] = value
            self._kernel.set_arg(position, value.handle)
        else:
            self._kernel.set_arg(position, value)

    def __call__(self) -> None:
        queue = self._connection.queue
        try:
            for size, start in self._ranges:
                if start[0]:
                    # Otherwise the driver may submit them as one, which the watchdog would time.
                    queue.flush()
                cl.enqueue_nd_range_kernel(queue, self._kernel, size, self._group, start)
        except cl.Error as error:
            raise failure(error) from error

    def check(self) -> None:
        """Raise `UnfitError` unless the device can run the kernel.

        A GPU is given one work-group beyond the last, in which the kernel must do nothing.
        """
        device, about = self._connection.device, cl.kernel_work_group_info
        items = self._kernel.get_work_group_info(about.WORK_GROUP_SIZE, device)
        local = self._kernel.get_work_group_info(about.LOCAL_MEM_SIZE, device)
        if items < self._group[0] or local > device.local_mem_size:
            raise UnfitError(
                f"a kernel with {local} bytes of local memory allows {items} work-items"
            )
        if not self._connection.is_cpu and self._group[0] > 1:
            self._try_out()

    def _try_out(self) -> None:
        queue, group = self._connection.queue, self._group
        try:
            cl.enqueue_nd_range_kernel(queue, self._kernel, group, group, (self._items,)).wait()
        except cl.Error as error:
            raise UnfitError(f"a kernel could not be launched: {error}") from error


class Program:
    def __init__(self, connection: Connection, built: cl.Program) -> None:
        self._connection = connection
        self._built = built

    def launch(
        self,
        kernel_name: str,
        arguments: Sequence[Argument],
        groups: int,
        group_size: int = 1,
        slices: int = 1,
    ) -> Launch:
        fork.guard()
        try:
            kernel = cl.Kernel(self._built, kernel_name)
        except cl.Error as error:  # Apple's driver refuses a kernel only here
            raise UnfitError(f"a kernel could not be made: {error}") from error
        # pyopencl writes Python for each kernel, and would leave its text here for good.
        for name in [name for name in list(linecache.cache) if "pyopencl invoker" in name]:
            linecache.cache.pop(name, None)
        return Launch(self._connection, kernel, arguments, groups, group_size, slices)
