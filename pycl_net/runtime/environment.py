"""The settings that pyopencl, the ICD loader and the drivers need before OpenCL starts."""

import importlib.metadata
import os
import sys
from pathlib import Path

import pyopencl as cl

from pycl_net.runtime import pocl_cache

_INTEL_LIBRARY = "intelocl64.dll" if sys.platform == "win32" else "libintelocl.so"


def prepare() -> None:
    # pyopencl's caches raise when they are damaged or read-only. PYOPENCL_NO_CACHE would come
    # too late, since it is read on import.
    cl._PYOPENCL_NO_CACHE = True
    # Kernels use local memory as cache-sized scratch, and Intel's default is 256 KB.
    os.environ.setdefault("CL_CONFIG_CPU_FORCE_LOCAL_MEM_SIZE", "1MB")
    # The kernels are vectorised already, and the only miscompilations seen on Intel's runtime
    # (2026.2) needed its vectoriser to be on.
    os.environ["CL_CONFIG_USE_VECTORIZER"] = "False"
    pocl_cache.prepare()
    # Intel's wheel has an ICD file, but outside the loader's search and with a wrong path in it.
    if library := _intel_library():
        _append_path("OCL_ICD_FILENAMES", library)
        if sys.platform == "win32":
            _append_path("PATH", library.parent)  # for the libraries that it loads in turn


def _intel_library() -> Path | None:
    for distribution in importlib.metadata.distributions(name="intel-opencl-rt"):
        for file in distribution.files or ():
            if file.name == _INTEL_LIBRARY:
                return Path(file.locate()).resolve()
    return None


def _append_path(variable: str, path: Path) -> None:
    entries = [entry for entry in os.environ.get(variable, "").split(os.pathsep) if entry]
    if str(path) not in entries:
        os.environ[variable] = os.pathsep.join([*entries, str(path)])
