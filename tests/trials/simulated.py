"""Runs the self-test's cases inside Oclgrind: SCHEDULE, then optionally CASE OLD NEW to run one
case with a piece of its kernels' source replaced."""

import sys

import numpy as np

from pycl_net.compiler import Target, assembly, memory
from pycl_net.runtime import Device
from pycl_net.trials.cases import CASES
from pycl_net.trials.selftest import run_case


class Simulator(Device):
    """After a copy to part of a buffer, Oclgrind takes all the rest for uninitialised."""

    change = "", ""

    def allocate(self, size_in_bytes):
        buffer = super().allocate(size_in_bytes)
        super().write(buffer, np.zeros(buffer.size, np.uint8))
        return buffer

    def write(self, buffer, array, offset=0, *, wait=True):
        whole = np.empty(buffer.size, np.uint8)
        self.read(buffer, whole)
        whole[offset : offset + array.nbytes] = array.ravel().view(np.uint8)
        return super().write(buffer, whole)

    def build(self, source):
        assert self.change[0] in source
        return super().build(source.replace(*self.change, 1))


def place_apart(device, lanes, uses):
    """In one arena, running off the end of a tensor would go unseen, as would reading it early."""
    for tensor in (tensor for tensors in uses for tensor in tensors if tensor.buffer is None):
        buffer = memory.place_together(device, lanes, [tensor])
        device.write(buffer, np.full(buffer.size // 4, np.nan, np.float32))
    return 0


def main(schedule, name=None, *change):
    device, assembly.place_by_lifetime = Simulator(proven=False), place_apart
    device.change = change or device.change
    target = getattr(Target, f"for_{schedule}")(device.limits)
    if target.gpu:
        memory.SLACK = 0
    for case in CASES:
        if name in (None, case.name):
            print(f"{case.name}: {run_case(device, target, case).problem or 'passed'}")


if __name__ == "__main__":
    main(*sys.argv[1:])
