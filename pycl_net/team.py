"""The processes that train one net together. A team of one needs no MPI."""

import logging
import os
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from numpy.typing import NDArray

from pycl_net.errors import Error, SettingError

logger = logging.getLogger("pycl_net")

Item = TypeVar("Item")

_FAILED_TAG = 7717
_SECONDS_FOR_OTHERS_TO_FAIL = 2.0


class Team:
    """Every member makes the same calls in the same order. `communicator` is mpi4py's."""

    def __init__(self, communicator: Any = None) -> None:
        if communicator is not None and not hasattr(communicator, "Allreduce"):
            raise SettingError(
                f"the communicator is {communicator!r}; give one such as mpi4py.MPI.COMM_WORLD"
            )
        self.communicator = communicator
        self.rank: int = 0 if communicator is None else communicator.Get_rank()
        self.size: int = 1 if communicator is None else communicator.Get_size()
        self._common: BaseException | None = None

    @classmethod
    def of(cls, communicator: Any) -> "Team":
        return communicator if isinstance(communicator, Team) else cls(communicator)

    @property
    def leads(self) -> bool:
        """Whether this is the one that prints and saves."""
        return self.rank == 0

    def share(self, count: int) -> slice:
        """This member's part of so many things. The first members get any that are left over."""
        each, more = divmod(count, self.size)
        start = self.rank * each + min(self.rank, more)
        return slice(start, start + each + (self.rank < more))

    def gather(self, item: Item) -> list[Item]:
        """Every member's, in order."""
        return [item] if self.size == 1 else list(self.communicator.allgather(item))

    def leaders(self, item: Item) -> Item:
        """The first member's."""
        return item if self.size == 1 else self.communicator.bcast(item)

    def add_up(self, array: NDArray[Any]) -> None:
        """Replace an array by the sum of every member's."""
        if self.size > 1:
            from mpi4py import MPI

            self.communicator.Allreduce(MPI.IN_PLACE, array)

    def neighbours(self, item: Item) -> tuple[int, list[Item]]:
        """This member's place among those on its machine, and each of those members' item."""
        if self.size == 1:
            return 0, [item]
        from mpi4py import MPI

        local = self.communicator.Split_type(MPI.COMM_TYPE_SHARED)
        found = local.Get_rank(), local.allgather(item)
        local.Free()
        return found

    @contextmanager
    def failing_together(self) -> Iterator[None]:
        """An error that every member meets is raised in all. Any other ends the whole job, since
        the rest would wait for ever."""
        try:
            yield
        except BaseException as error:
            if self.size > 1 and error is not self._common:
                self._fail(error)
                self._common = error
            raise

    def _fail(self, error: BaseException) -> None:
        others = set(range(self.size)) - {self.rank}
        notices = [self.communicator.isend(None, other, _FAILED_TAG) for other in others]
        failed, end = set[int](), time.monotonic() + _SECONDS_FOR_OTHERS_TO_FAIL
        while failed != others and time.monotonic() < end:
            for other in others - failed:
                if self.communicator.iprobe(other, _FAILED_TAG):
                    self.communicator.recv(source=other, tag=_FAILED_TAG)
                    failed.add(other)
            time.sleep(0.002)
        if failed == others:
            for notice in notices:
                notice.wait()
            return
        # Of several that failed, the first speaks.
        if failed and min(failed) < self.rank:
            time.sleep(2 * _SECONDS_FOR_OTHERS_TO_FAIL)
        known = isinstance(error, Error)
        text = str(error) if known else "".join(traceback.format_exception(error)).rstrip()
        logger.error("Error on rank %d: %s", self.rank, text)
        time.sleep(0.1)  # for the launcher to pass the message on
        self.communicator.Abort(getattr(error, "exit_status", 1))


def usable_cores() -> list[int]:
    """The cores that this process may run on."""
    binds = hasattr(os, "sched_getaffinity")
    return sorted(os.sched_getaffinity(0) if binds else range(os.cpu_count() or 1))
