"""What the operating system tells of cores and memory. Only Linux tells all of it."""

import os
import re
import time
from pathlib import Path

from pycl_net.team import usable_cores

CORES = len(usable_cores())


def peak_bytes() -> int | None:
    """This process's largest resident size. Not getrusage's, which starts from the parent's."""
    status = Path("/proc/self/status")
    found = re.search(r"VmHWM:\s*(\d+) kB", status.read_text()) if status.exists() else None
    return int(found[1]) * 1024 if found else None


def busy_cores(seconds: float = 0.2) -> float:
    """How many cores are at work while this process sleeps."""
    counters = Path("/proc/stat")
    if not counters.exists():
        return 0

    def busy_seconds() -> float:
        user, nice, system = map(int, counters.read_text().split()[1:4])
        return (user + nice + system) / os.sysconf("SC_CLK_TCK")

    before = busy_seconds()
    time.sleep(seconds)
    return (busy_seconds() - before) / seconds
