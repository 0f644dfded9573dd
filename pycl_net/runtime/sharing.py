"""Divide a machine's GPUs, or its cores, among the members of a team that run on it."""

import os
from collections.abc import Sequence
from typing import Any

from pycl_net.errors import DeviceError
from pycl_net.runtime.device import Device
from pycl_net.runtime.scan import scan
from pycl_net.runtime.selection import select
from pycl_net.runtime.survey import diagnose
from pycl_net.team import Team, usable_cores

_THREAD_LIMITS = "DPCPP_CPU_NUM_CUS", "POCL_MAX_PTHREAD_COUNT", "POCL_CPU_MAX_CU_COUNT"


def device_for(
    communicator: Any, selector: str | int | None = None, gpu_indices: Sequence[int] | None = None
) -> Device:
    """This rank's device. Call it on every rank before any other use of OpenCL."""
    team = Team.of(communicator)
    place, count = take_cores(team)
    if gpu_indices is not None:
        if len(gpu_indices) not in (1, count):
            raise DeviceError(
                f"--gpu-index names {len(gpu_indices)} GPUs, but this machine has {count} ranks; "
                "name one for each"
            )
        return Device(selector, gpu_index=gpu_indices[place % len(gpu_indices)])
    # No other rank's GPU is opened or tested, since it may allow only one process.
    return Device(select(list(scan()), selector, None, diagnose, place).number)


def take_cores(team: Team) -> tuple[int, int]:
    """Keep to this member's cores. Returns its place on its machine, and the count there."""
    cores = usable_cores()
    place, everyones = team.neighbours(cores)
    if team.size > 1:
        # A launcher may have divided the cores already, wholly or by socket.
        rivals, before = everyones.count(cores), everyones[:place].count(cores)
        first = len(cores) * before // rivals
        own = cores[first : max(first + 1, len(cores) * (before + 1) // rivals)]
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, own)
        for variable in _THREAD_LIMITS:
            os.environ.setdefault(variable, str(len(own)))
    return place, len(everyones)
