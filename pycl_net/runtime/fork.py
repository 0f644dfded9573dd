"""Refuse to use OpenCL in a forked child, where the driver's threads are gone and calls hang."""

import os
from collections.abc import Callable

from pycl_net.errors import DeviceError

_opencl_started = False
_inherited = False


def is_inherited() -> bool:
    """Whether this process was forked from one that had started OpenCL."""
    return _inherited


def guard() -> None:
    """Call before using OpenCL."""
    global _opencl_started
    if _inherited:
        raise DeviceError(
            "OpenCL cannot be used in a process that was forked after OpenCL started. "
            'Use threads, or multiprocessing.get_context("spawn").'
        )
    _opencl_started = True


def call_before(action: Callable[[], None]) -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=action)


def _note_fork() -> None:
    global _inherited
    _inherited = _opencl_started


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)
