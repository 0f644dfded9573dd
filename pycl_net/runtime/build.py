"""Compile OpenCL C, or fetch what an earlier process compiled."""

import contextlib
import logging
import threading
import warnings

import pyopencl as cl
from pyopencl.characterize import has_src_build_cache

from pycl_net.runtime import cache, pocl_cache
from pycl_net.runtime.connection import Connection, UnfitError
from pycl_net.runtime.records import POCL_PLATFORM
from pycl_net.runtime.scan import fingerprint

logger = logging.getLogger("pycl_net")

OPTIONS = ("-cl-std=CL1.2", "-cl-denorms-are-zero", "-w")
# Short, because PoCL does two thirds of its compiling later, at the first launches.
NOTICE_AFTER_SECONDS = 0.3

# The warning filters are global, so builds take turns.
_lock = threading.Lock()


def build(connection: Connection, source: str) -> cl.Program:
    context, device = connection.context, connection.device
    with _lock, warnings.catch_warnings():
        # Intel's runtime writes to the log on every successful build.
        warnings.simplefilter("ignore", cl.CompilerWarning)
        key = f"program\n{fingerprint(device)}\n{OPTIONS}\n{source}"
        # Asking PoCL for a binary takes seconds.
        if device.platform.name.strip() == POCL_PLATFORM:
            with pocl_cache.holding(key):
                return _compile(context, source)
        # NVIDIA's driver caches builds itself.
        if has_src_build_cache(device):
            return _compile(context, source)
        if binary := cache.load(key):
            with contextlib.suppress(cl.Error):  # a driver may refuse its own old binary
                program = cl.Program(context, [device], [binary])
                program.build(OPTIONS)
                return program
        program = _compile(context, source)
        cache.store(key, program.binaries[0])
        return program


def _compile(context: cl.Context, source: str) -> cl.Program:
    notice = threading.Timer(NOTICE_AFTER_SECONDS, logger.info, ["Compiling kernels..."])
    notice.start()
    try:
        program = cl.Program(context, source)
        program.build(OPTIONS)
    except cl.Error as error:
        raise UnfitError(f"the kernels did not compile: {error}") from None
    finally:
        notice.cancel()
    return program
