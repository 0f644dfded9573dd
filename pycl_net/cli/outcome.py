"""What every command does with messages, errors and signals."""

import io
import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from pycl_net.errors import DivergedError, DriverError, Error
from pycl_net.recipes import SaveError
from pycl_net.report.text import plain


def tell(message: str) -> None:
    print(*map(plain, message.split("\n")), sep="\n", file=sys.stderr)


class _Messages(logging.Handler):
    """Looks up standard error each time, since a progress bar replaces it to stay below."""

    _last = ""

    def emit(self, record: logging.LogRecord) -> None:
        # A run builds several programs, and need say so only once.
        if record.getMessage() != self._last:
            self._last = record.getMessage()
            tell(self._last)


class _Terminated(BaseException):
    pass


def _terminate(*_: object) -> NoReturn:
    raise _Terminated


def _end(status: int, message: str) -> NoReturn:
    tell(message)
    sys.exit(status)


@contextmanager
def reporting(heading: str = "Error") -> Iterator[None]:
    logger, handler = logging.getLogger("pycl_net"), _Messages()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    previous = signal.signal(signal.SIGTERM, _terminate)
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        raise  # click ends quietly
    except (DivergedError, DriverError, SaveError, OSError) as error:
        _end(1, f"{heading}: {error}")
    except MemoryError:
        _end(1, f"{heading}: there is not enough memory; use a smaller net, batch or data set")
    except Error as error:
        _end(2, f"{heading}: {error}")
    except KeyboardInterrupt:
        _end(130, "Interrupted.")
    except _Terminated:
        _end(143, "Terminated.")
    finally:
        signal.signal(signal.SIGTERM, previous)
        logger.removeHandler(handler)
