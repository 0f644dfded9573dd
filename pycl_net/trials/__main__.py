"""The self-test's short form, on the device with the given number.

The runtime starts this as a process of its own, before it trusts a device or driver that is new.
"""

import sys

from pycl_net.compiler import Target
from pycl_net.runtime import Device
from pycl_net.trials.cases import SHORT
from pycl_net.trials.selftest import run_case

if __name__ == "__main__":
    device = Device(int(sys.argv[1]), proven=False)
    outcome = run_case(device, Target.of(device.limits), SHORT)
    sys.exit(None if outcome.passed else outcome.problem)
