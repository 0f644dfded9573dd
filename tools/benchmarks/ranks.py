"""Steps on ranks of one core each. Run as a module, this is one rank."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import pycl_net as pn
from benchmarks.runner import MOMENTUM, torch_module
from benchmarks.workloads import Job
from pycl_net.recipes.workloads import WORKLOADS

ROUNDS, SECONDS = 3, 1.5
SIDES = ("ours", 1), ("ours", 2), ("pytorch", 2)


def compare(names: Iterable[str]) -> None:
    launcher = shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or "mpiexec"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    for name in names:
        times = dict.fromkeys(SIDES, float("inf"))
        for library, count in SIDES * ROUNDS:
            with tempfile.TemporaryDirectory() as place:
                command = [
                    launcher,
                    "-n",
                    str(count),
                    sys.executable,
                    "-m",
                    __name__,
                    library,
                    name,
                    place,
                ]
                seconds = float(subprocess.check_output(command, env=environment).split()[-1])
            times[library, count] = min(times[library, count], seconds)
        one, two, theirs = (1e3 * each for each in times.values())
        gradient = sum(each.nbytes for each in WORKLOADS[name].weights().values()) / 1e6
        print(
            f"{name}: one rank {one:.1f} ms; two {two:.1f} ms ({one / two:.2f}x); PyTorch on two "
            f"{theirs:.1f} ms ({theirs / two:.2f}x); gradient {gradient:.2f} MB",
            flush=True,
        )


def _our_step(job: Job, world) -> Callable[[], float]:
    workload = job.workload
    net, batch = pn.Net(workload.layers, weights=workload.weights()), workload.batch()
    trainer = pn.Trainer(net, pn.SGD(0, MOMENTUM), workload.batch_size, communicator=world)
    return lambda: float(trainer.step(*batch))


def _their_step(job: Job, world, place: str) -> Callable[[], float]:
    import torch

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    meeting = Path(place, "meeting").as_uri()
    torch.distributed.init_process_group("gloo", meeting, world_size=world.size, rank=world.rank)
    module = torch.nn.parallel.DistributedDataParallel(
        torch_module(job).to(memory_format=torch.channels_last)
    )
    optimizer = torch.optim.SGD(module.parameters(), 0, MOMENTUM, fused=True)
    x, y = (torch.from_numpy(each).chunk(world.size)[world.rank] for each in job.workload.batch())

    def step() -> float:
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(
            module(x.to(memory_format=torch.channels_last)).flatten(1), y
        )
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def _be_a_rank(library: str, name: str, place: str) -> None:
    from mpi4py import MPI

    world, job = MPI.COMM_WORLD, Job(WORKLOADS[name], True, Path())
    os.sched_setaffinity(0, [sorted(os.sched_getaffinity(0))[world.rank]])
    os.environ |= {"DPCPP_CPU_NUM_CUS": "1", "POCL_MAX_PTHREAD_COUNT": "1"}
    step = _our_step(job, world) if library == "ours" else _their_step(job, world, place)
    step()
    times: list[float] = []
    while len(times) < 3 or sum(times) < SECONDS:
        start = time.perf_counter()
        step()
        times.append(max(world.allgather(time.perf_counter() - start)))
    if world.rank == 0:
        print(min(times))


if __name__ == "__main__":
    _be_a_rank(*sys.argv[1:])
