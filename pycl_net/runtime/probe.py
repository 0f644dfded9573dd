"""A program that builds and runs one kernel on the device whose fingerprint it is given."""

import sys

import numpy as np
import pyopencl as cl

from pycl_net.errors import DeviceError
from pycl_net.runtime.build import build
from pycl_net.runtime.connection import Connection
from pycl_net.runtime.memory import Buffer
from pycl_net.runtime.program import Program
from pycl_net.runtime.scan import fingerprint, scan

# The built-in on the widest vector is what crashes an old PoCL's compiler on AVX-512.
SOURCE = """
kernel void probe(global float16 *values, float least) {
    int row = get_global_id(0);
    values[row] = fmax(values[row] + (float)row, (float16)least);
}
"""


def prove(identity: str) -> None:
    device = next((device for device in scan().values() if fingerprint(device) == identity), None)
    if device is None:
        raise DeviceError("A new process does not see this device.")
    connection = Connection(device)
    values = np.empty((4, 16), np.float32)
    buffer = Buffer(connection, values.nbytes)
    program = Program(connection, build(connection, SOURCE))
    program.launch("probe", [buffer, np.float32(1.5)], len(values))()
    cl.enqueue_copy(connection.queue, values, buffer.handle)
    if not (values.T == [1.5, 1.5, 2, 3]).all():
        raise DeviceError("The device gave wrong results.")


if __name__ == "__main__":
    try:
        prove(sys.argv[1])
    except (DeviceError, RuntimeError, cl.Error) as error:
        sys.exit(str(error))
