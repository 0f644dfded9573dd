"""Where tensors live: end to end in a buffer, or in an arena that they share by lifetime."""

import bisect
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pycl_net.compiler.layout import pieces
from pycl_net.errors import TooLargeError
from pycl_net.graph import Shape
from pycl_net.runtime import Buffer, Device

SLACK = 17
"""Spare vectors after a tensor. A register tile may read that far past the end, for results that
are then dropped; being odd, it also keeps tensors from competing for the same cache sets."""

MAX_FLOATS = 2**31 - 2**16
"""Kernels index with 32 bits."""


@dataclass(eq=False)
class Version:
    """Counts the changes to a store, so that what was derived from it can be kept until then."""

    number: int = 0


@dataclass(eq=False)
class Tensor:
    """A run of vectors in a buffer. A temporary has no buffer until it has been placed."""

    vectors: int
    buffer: Buffer | None = None
    offset: int = 0
    version: Version | None = None


class Partials(NamedTuple):
    """Results that are still to be added up, stored as [part][field][the result's own order]."""

    tensor: Tensor
    parts: int
    fields: int = 1


def vector_count(shape: Shape, lanes: int, batch_size: int = 0) -> int:
    entries = batch_size if shape.batched else shape.entries
    count = pieces(entries, lanes) * shape.entry_size
    if count * lanes > MAX_FLOATS:
        raise TooLargeError(
            f"a tensor of {shape._replace(entries=entries)} has more than {MAX_FLOATS:,} values; "
            "use a smaller batch, image or layer"
        )
    return count


def place_together(device: Device, lanes: int, tensors: Collection[Tensor]) -> Buffer:
    """Lay the tensors end to end in a new buffer of zeros."""
    buffer = device.allocate((sum(tensor.vectors for tensor in tensors) + SLACK) * lanes * 4)
    offset = 0
    for tensor in tensors:
        tensor.buffer, tensor.offset = buffer, offset
        offset += tensor.vectors
    return buffer


def place_by_lifetime(device: Device, lanes: int, uses: Sequence[Collection[Tensor]]) -> int:
    """Place the temporaries that a list of kernels use, and return the bytes that took.

    Each takes the lowest gap that is free from its first use to its last.
    """
    last_use = {tensor: step for step, tensors in enumerate(uses) for tensor in tensors}
    # Addresses run on from one buffer into the next, but no tensor straddles two.
    span = min(device.limits.largest_buffer // (4 * lanes), 2**31 - 1)
    addresses: dict[Tensor, int] = {}
    taken: list[tuple[int, int, int]] = []
    for step, tensors in enumerate(uses):
        taken = [entry for entry in taken if entry[2] >= step]
        for tensor in tensors:
            if tensor.buffer is None and tensor not in addresses:
                size = tensor.vectors + SLACK
                start = addresses[tensor] = _first_gap(taken, size, span)
                bisect.insort(taken, (start, start + size, last_use[tensor]))

    sizes: dict[int, int] = {}
    for tensor, address in addresses.items():
        number, tensor.offset = divmod(address, span)
        sizes[number] = max(sizes.get(number, 0), tensor.offset + tensor.vectors + SLACK)
    device.require(sum(sizes.values()) * lanes * 4)
    buffers = {number: device.allocate(size * lanes * 4) for number, size in sizes.items()}
    for tensor, address in addresses.items():
        tensor.buffer = buffers[address // span]
    return sum(sizes.values()) * lanes * 4


def _first_gap(taken: Sequence[tuple[int, int, int]], size: int, span: int) -> int:
    start = 0
    for begin, end, _ in taken:
        if start + size <= begin:
            break
        start = max(start, end)
        if start % span + size > span:
            start = pieces(start, span) * span
    return start
