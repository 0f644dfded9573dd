"""What every command does with messages, errors and signals."""

import io
import logging
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import NoReturn

from pycl_net.errors import Error
from pycl_net.team import Team
from pycl_net.text import plain
from pycl_net.training.interrupts import ECHO_SECONDS


def say(*lines: str) -> None:
    """Results."""
    print(*map(plain, lines), sep="\n", flush=True)


def tell(message: str) -> None:
    print(*map(plain, message.split("\n")), sep="\n", file=sys.stderr, flush=True)


class _Messages(logging.Handler):
    """Looks up standard error each time, since a progress bar replaces it to stay below."""

    _last = ""

    def emit(self, record: logging.LogRecord) -> None:
        # A run builds several programs, and need say so only once.
        if record.getMessage() != self._last:
            self._last = record.getMessage()
            tell(self._last)


class _Terminated(BaseException):
    exit_status = 143


def _terminate(*_: object) -> NoReturn:
    raise _Terminated


def _end(status: int, message: str) -> NoReturn:
    tell(message)
    sys.exit(status)


@contextmanager
def _ending_at_a_second_interrupt() -> Iterator[None]:
    """Python's handlers wait until the device's call has returned, but a thread does not."""
    listener, alarm = socket.socketpair()
    alarm.setblocking(False)

    def listen() -> None:
        times = []
        with listener:
            while number := listener.recv(1):
                times += [time.monotonic()] * (number[0] == signal.SIGINT)
                if times and times[-1] - times[0] > ECHO_SECONDS:
                    os._exit(130)

    threading.Thread(target=listen, daemon=True).start()
    previous = signal.set_wakeup_fd(alarm.fileno())
    try:
        yield
    finally:
        signal.set_wakeup_fd(previous)
        alarm.close()


@contextmanager
def reporting(heading: str = "Error") -> Iterator[None]:
    logger, handler = logging.getLogger("pycl_net"), _Messages()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    previous = signal.signal(signal.SIGTERM, _terminate)
    try:
        with _ending_at_a_second_interrupt():
            yield
        sys.stdout.flush()
    except BrokenPipeError:
        raise  # click ends quietly
    except (Error, OSError) as error:
        _end(getattr(error, "exit_status", 1), f"{heading}: {error}")
    except MemoryError:
        _end(1, f"{heading}: there is not enough memory; use a smaller net, batch or data set")
    except KeyboardInterrupt:
        _end(130, "Interrupted.")
    except _Terminated:
        _end(_Terminated.exit_status, "Terminated.")
    finally:
        signal.signal(signal.SIGTERM, previous)
        logger.removeHandler(handler)


@contextmanager
def led_by_one(team: Team) -> Iterator[None]:
    """The other members print nothing, unless they fail alone."""
    if team.leads:
        with team.failing_together():
            yield
        return
    logging.getLogger("pycl_net").setLevel(logging.ERROR)
    try:
        with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere), team.failing_together():  # noqa: PTH123
            yield
    except (Error, _Terminated, KeyboardInterrupt) as error:
        sys.exit(getattr(error, "exit_status", 130))
