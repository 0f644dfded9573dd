"""OpenCL devices, buffers, programs and launches. Knows nothing of neural nets."""

from pycl_net.runtime.connection import UnfitError
from pycl_net.runtime.device import Device, Limits
from pycl_net.runtime.memory import Buffer, Pending
from pycl_net.runtime.program import Argument, Launch, Program
from pycl_net.runtime.records import DeviceRecord, DeviceStatus
from pycl_net.runtime.survey import list_devices

__all__ = [
    "Argument",
    "Buffer",
    "Device",
    "DeviceRecord",
    "DeviceStatus",
    "Launch",
    "Limits",
    "Pending",
    "Program",
    "UnfitError",
    "list_devices",
]
