"""Find the devices of every OpenCL platform."""

import functools
import logging

import pyopencl as cl

from pycl_net.runtime import environment, fork
from pycl_net.runtime.connection import is_cpu
from pycl_net.runtime.records import DeviceRecord, Kind, rank

logger = logging.getLogger("pycl_net")


@functools.cache
def scan() -> dict[DeviceRecord, cl.Device]:
    """Every device, best first."""
    fork.guard()
    environment.prepare()
    try:
        platforms = cl.get_platforms()
    except cl.Error:  # how the loader says that there is none
        return {}
    found: list[tuple[DeviceRecord, cl.Device]] = []
    for platform in platforms:
        try:
            found += [(_describe(device), device) for device in platform.get_devices()]
        except cl.Error as error:
            logger.warning("Skipping the OpenCL platform %s: %s", platform.name, error)
    return rank(found)


def fingerprint(device: cl.Device) -> str:
    """Names the hardware and driver alike in every process, for keys of the disk cache."""
    return (
        f"{device.name} | {device.version} | {device.native_vector_width_float} | "
        f"{device.driver_version} | {device.platform.name} | {device.platform.version}"
    )


def _describe(device: cl.Device) -> DeviceRecord:
    return DeviceRecord(
        name=device.name.strip(),
        platform=device.platform.name.strip(),
        kind=_kind(device),
        driver=device.driver_version.strip(),
        memory=device.global_mem_size,
    )


def _kind(device: cl.Device) -> Kind:
    if is_cpu(device):
        return Kind.CPU
    if device.type & cl.device_type.GPU:
        return Kind.INTEGRATED_GPU if device.host_unified_memory else Kind.DISCRETE_GPU
    return Kind.OTHER
