"""Find out which devices work, in subprocesses, because a bad driver aborts its process."""

import functools
import logging
import os
import shutil
import subprocess
import sys
from dataclasses import asdict

from pycl_net.runtime import cache, fork
from pycl_net.runtime.records import POCL_PLATFORM, DeviceRecord, DeviceStatus
from pycl_net.runtime.scan import fingerprint, scan

logger = logging.getLogger("pycl_net")

# -P keeps the user's working folder from shadowing our imports.
PROBE_COMMAND = (sys.executable, "-P", "-m", "pycl_net.trials")
PROBE_SECONDS = 120
_LINES_QUOTED = 15


def list_devices() -> list[DeviceStatus]:
    """Every device of every platform, best first, with whether it works."""
    fork.guard()
    return [DeviceStatus(**asdict(record), diagnosis=diagnose(record)) for record in scan()]


@functools.cache
def diagnose(record: DeviceRecord) -> str | None:
    """Why the device does not work, or None if it does.

    Only success is kept on disk, so a mended driver is used at once.
    """
    key = f"proved\n{fingerprint(scan()[record])}"
    if cache.load(key) is not None:
        return None
    logger.info("Testing %s, which is new...", record)
    failure = _run_probe(record.number)
    if failure is None:
        cache.store(key, b"")
        return None
    return failure + _hint(record)


def _run_probe(number: int) -> str | None:
    try:
        result = subprocess.run(
            [*PROBE_COMMAND, str(number)],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            timeout=PROBE_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return f"the self-test did not finish in {PROBE_SECONDS} seconds."
    if result.returncode == 0:
        return None
    outcome = "failed" if result.returncode == 1 else f"crashed (status {result.returncode})"
    lines = [line for line in result.stdout.splitlines() if line.strip()]
    return f"the self-test {outcome}." + "".join(f"\n    {line}" for line in lines[-_LINES_QUOTED:])


def _hint(record: DeviceRecord) -> str:
    if record.is_old_pocl:
        return (
            "\nThis old PoCL needs a system linker and does not know recent CPUs. "
            "Remove it (pip uninstall pocl-binary-distribution) and use a newer runtime."
        )
    if record.platform == POCL_PLATFORM and not shutil.which("ld"):
        return "\nPoCL needs a system linker. Install gcc and binutils."
    if "NVIDIA" in record.platform:
        return "\nIn a container, check that libnvidia-nvvm.so.4 is present."
    return ""
