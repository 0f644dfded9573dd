"""The context and in-order queue that everything on one device shares."""

import atexit
import functools
import weakref
from typing import Any

import pyopencl as cl

from pycl_net.errors import DriverError
from pycl_net.runtime import fork


class UnfitError(DriverError):
    """A kernel cannot be built or launched. One with smaller work-groups might."""


def failure(error: cl.Error) -> DriverError:
    return DriverError(
        f"the device failed ({error}). It may be out of memory, so try a smaller batch; "
        "`pycl-net selftest` checks its driver"
    )


def is_cpu(device: cl.Device) -> bool:
    # A simulator may claim to be every kind of device.
    return bool(device.type & cl.device_type.CPU and not device.type & cl.device_type.GPU)


class Connection:
    def __init__(self, device: cl.Device) -> None:
        self.device, self.is_cpu = device, is_cpu(device)
        self.buffers: weakref.WeakSet[Any] = weakref.WeakSet()
        self.uncollected = 0
        """The bytes that have been asked for since garbage was last collected."""
        self._context = cl.Context([device])
        self._queue = cl.CommandQueue(self._context)
        # Drivers crash if they are unloaded with work in flight.
        atexit.register(self.drain)
        # A child that inherited work in flight would wait for it forever when exiting.
        fork.call_before(self.drain)

    @property
    def context(self) -> cl.Context:
        fork.guard()
        return self._context

    @property
    def queue(self) -> cl.CommandQueue:
        fork.guard()
        return self._queue

    @functools.cached_property
    def side_queue(self) -> cl.CommandQueue:
        """For copies that run beside the kernels. Whoever uses it waits for the copy."""
        return cl.CommandQueue(self.context)

    def drain(self) -> None:
        """Wait for queued work while cleaning up. A forked child has none of its own."""
        if not fork.is_inherited():
            self._queue.finish()
