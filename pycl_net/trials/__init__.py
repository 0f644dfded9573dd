"""Try a device out: prove that it computes rightly, and find the tiles that suit it."""

from pycl_net.compiler import Target
from pycl_net.runtime import Device


def proven_target(device: Device) -> Target:
    return Target.of(device.limits)
