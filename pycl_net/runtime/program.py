"""Built programs, and launches of their kernels with the arguments already bound."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pyopencl as cl

from pycl_net.runtime import fork
from pycl_net.runtime.connection import Connection
from pycl_net.runtime.memory import Buffer


@dataclass(frozen=True)
class LocalMemory:
    """A `__local` argument: scratch of this many bytes for each work-group."""

    size_in_bytes: int


Argument: TypeAlias = Buffer | LocalMemory | np.generic


class Launch:
    """Calling it queues one kernel, with each work-item in a group of its own."""

    def __init__(
        self,
        connection: Connection,
        kernel: cl.Kernel,
        arguments: Sequence[Argument],
        work_items: int,
    ) -> None:
        if len(arguments) != kernel.num_args:
            raise ValueError(
                f"{kernel.function_name} takes {kernel.num_args} arguments, not {len(arguments)}."
            )
        self._connection = connection
        self._kernel = kernel
        self._range = (work_items,)
        # A kernel does not keep its buffers alive.
        self._arguments = tuple(arguments)
        for position, argument in enumerate(arguments):
            if isinstance(argument, Buffer):
                kernel.set_arg(position, argument.handle)
            elif isinstance(argument, LocalMemory):
                scratch = cl.LocalMemory(argument.size_in_bytes)
                kernel.set_arg(position, scratch)  # type: ignore[arg-type]  # not in the stubs
            else:
                self.set(position, argument)

    def set(self, position: int, value: np.generic) -> None:
        """Rebind a scalar. Calls that are already queued keep the old value."""
        self._kernel.set_arg(position, value)

    def __call__(self) -> None:
        cl.enqueue_nd_range_kernel(self._connection.queue, self._kernel, self._range, (1,))


class Program:
    def __init__(self, connection: Connection, built: cl.Program) -> None:
        self._connection = connection
        self._built = built

    def launch(self, kernel_name: str, arguments: Sequence[Argument], work_items: int) -> Launch:
        fork.guard()
        return Launch(self._connection, cl.Kernel(self._built, kernel_name), arguments, work_items)
