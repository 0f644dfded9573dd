"""The memory that a plan would take, found without taking it."""

from collections.abc import Mapping, Sequence
from typing import Any

from pycl_net.compiler.assembly import Assembly
from pycl_net.compiler.target import Target
from pycl_net.graph import Node
from pycl_net.runtime import Device


class _Ledger(Device):
    def __init__(self, device: Device) -> None:
        self.limits = device.limits
        self.sizes: list[int] = []

    def require(self, size_in_bytes: int) -> None:
        pass

    def allocate(self, size_in_bytes: int) -> Any:
        self.sizes.append(size_in_bytes)
        return object()

    def write(self, *arguments: Any, **keywords: Any) -> Any:
        pass


def buffer_sizes(
    device: Device,
    target: Target,
    batch_size: int,
    outputs: Sequence[Node],
    updates: Mapping[Node, Node],
) -> list[int]:
    """In bytes, for all but the variables."""
    ledger = _Ledger(device)
    Assembly(ledger, target, batch_size, outputs, updates)
    return ledger.sizes
