"""Join the other ranks that MPI's launcher has started, or start them."""

import os
import shutil
import sys
import sysconfig
import time
from typing import NoReturn

from pycl_net.errors import SettingError
from pycl_net.recipes import Settings
from pycl_net.team import Team

_SIZES = "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"
_RANKS = "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "MV2_COMM_WORLD_RANK", "SLURM_PROCID"
_ON_THIS_MACHINE = {
    # Open MPI would keep each rank to one core, and to as many ranks as Slurm gave tasks.
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    # MPICH would ask Slurm for a new step, which waits for the one that we are in.
    "HYDRA_LAUNCHER": "fork",
    "HYDRA_RMK": "user",
}
_INSTALL = "install pycl-net with its `mpi` extra, and an MPI library, as with `pip install mpich`"


def _first(variables: tuple[str, ...]) -> int | None:
    return next((int(os.environ[x]) for x in variables if os.environ.get(x, "").isdecimal()), None)


def is_launched() -> bool:
    """Whether this is one of several processes. PMIx does not say how many there are."""
    # The shell of `srun --pty` keeps its step's variables, though the other tasks run nothing.
    if "SLURM_PTY_PORT" in os.environ and os.isatty(0) and _first(_SIZES[:-1]) is None:
        return False
    size = _first(_SIZES)
    return "PMIX_RANK" in os.environ if size is None else size > 1


def refuse(message: str) -> NoReturn:
    """For a fault that keeps the ranks from talking. The first one speaks for them all."""
    if _first(_RANKS):
        time.sleep(2)  # since a launcher ends the others as soon as one has failed
        sys.exit(SettingError.exit_status)
    raise SettingError(message)


def join() -> Team:
    if not is_launched():
        return Team()
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        reason = str(error).partition("\n")[0]
        refuse(f"this was started as several processes, which need mpi4py ({reason}); {_INSTALL}")
    if (size := _first(_SIZES)) not in (None, MPI.COMM_WORLD.Get_size()):
        refuse(
            f"the launcher started {size} processes, but mpi4py sees {MPI.COMM_WORLD.Get_size()}; "
            "use the mpiexec of the MPI library that mpi4py loads, or srun with --mpi=pmix or pmi2"
        )
    return Team(MPI.COMM_WORLD)


def start_ranks(settings: Settings, count: int) -> NoReturn:
    """Become a launcher of this same command."""
    places = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    if (launcher := shutil.which("mpiexec", path=places)) is None:
        raise SettingError(f"--gpu-index {settings.gpu_index} needs mpiexec; {_INSTALL}")
    command = [sys.executable, "-P", "-m", "pycl_net.cli.train", *settings.arguments()]
    environment = _ON_THIS_MACHINE | dict(os.environ)
    os.execve(launcher, [launcher, "-n", str(count), *command], environment)
