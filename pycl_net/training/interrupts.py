"""Put Ctrl-C and SIGTERM off until the run has been saved."""

import signal
import threading
import time
from typing import Any, Self

ECHO_SECONDS = 0.2
"""A launcher may pass on a signal that the process has already had. That is no second one."""


class Interrupts:
    """While entered, a first signal only sets `pending`. `deliver` or a second one lets it act."""

    def __init__(self) -> None:
        self.pending = 0
        self._since = 0.0
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in signal.SIGINT, signal.SIGTERM:
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    self._handlers[number] = signal.signal(number, self._note)
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self._restore()
        if self.pending and kind is None:
            self.deliver(self.pending)

    def deliver(self, number: int) -> None:
        self._restore()
        self.pending = 0
        signal.raise_signal(number)
        # The process's own handler has returned, but the run is still to end.
        raise KeyboardInterrupt

    def _note(self, number: int, _: object) -> None:
        if not self.pending:
            self.pending, self._since = number, time.monotonic()
        elif time.monotonic() - self._since > ECHO_SECONDS:
            self.deliver(number)

    def _restore(self) -> None:
        while self._handlers:
            signal.signal(*self._handlers.popitem())
