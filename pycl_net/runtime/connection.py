"""The context and in-order queue that everything on one device shares."""

import atexit

import pyopencl as cl

from pycl_net.runtime import fork


class Connection:
    def __init__(self, device: cl.Device) -> None:
        self.device = device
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

    def drain(self) -> None:
        """Wait for queued work while cleaning up. A forked child has none of its own."""
        if not fork.is_inherited():
            self._queue.finish()
