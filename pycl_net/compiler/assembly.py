"""Take a graph through the compiler's stages, to kernels whose every tensor has its place."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pycl_net.compiler.cpu.lowering import CpuLowering
from pycl_net.compiler.fusion import fuse, in_memory
from pycl_net.compiler.gpu.lowering import GpuLowering
from pycl_net.compiler.kernel import Entry
from pycl_net.compiler.layout import to_lanes
from pycl_net.compiler.memory import Tensor, place_by_lifetime, place_together, vector_count
from pycl_net.compiler.target import Target
from pycl_net.graph import Node, ancestry
from pycl_net.runtime import Buffer, Device


class Feed(NamedTuple):
    buffer: Buffer
    upload: Tensor | None = None
    """Set if a kernel packs the feed, which may then be bytes, or lie in another buffer."""
    rows: Buffer | None = None
    """Where that kernel can be told which examples to take."""


class Assembly:
    def __init__(
        self,
        device: Device,
        target: Target,
        batch_size: int,
        outputs: Sequence[Node],
        updates: Mapping[Node, Node],
    ) -> None:
        self._device, self._lanes, self._batch_size = device, target.lanes, batch_size
        self._tensors: dict[Node, Tensor] = {}
        self.feeds: dict[str, Feed] = {}
        sources = list(filter(in_memory, ancestry([*outputs, *updates.values()])))
        for node in sources:
            self._place_source(node)
        self.variables = [node for node in sources if node.operation == "variable"]
        self.outputs = [self._new_tensor(node) for node in outputs]
        self.results = place_together(device, target.lanes, self.outputs)

        assigned = [
            self._send(new, old.detail, copy=True) for old, new in updates.items() if old in sources
        ]
        others = [(new, old.detail) for old, new in updates.items() if old not in sources]
        others += zip(outputs, self.outputs, strict=True)
        results = [self._send(value, place, copy=value in self._tensors) for value, place in others]

        lowering = (GpuLowering if target.gpu else CpuLowering)(target, batch_size, self._tensors)
        self.prelude = lowering.prelude()
        groups = fuse(results + assigned, set(assigned), enabled=target.fuse)
        kernels = [kernel for group in groups for kernel in lowering.kernels(group)]
        _check_order(kernels, {self._tensors[node] for node in assigned})
        for feed, upload in lowering.uploads.items():
            rows = lowering.row_numbers.get(feed)
            self.feeds[feed.detail] = Feed(
                place_together(device, target.lanes, [upload]),
                upload,
                place_together(device, target.lanes, [rows]) if rows else None,
            )
        self.offers = lowering.offers

        fixed = {self._tensors[node] for node in sources if node.operation != "feed"}
        kept = _depending_only_on(fixed, kernels) if target.keeps else []
        self.kept = lowering.merge(kept)
        """The kernels that need to run only after a variable has changed."""
        derived = [x for kernel in self.kept for x in kernel.pointers if x.buffer is None]
        for tensor in dict.fromkeys(derived):
            place_together(device, target.lanes, [tensor])
        self.kernels = lowering.merge([kernel for kernel in kernels if kernel not in kept])
        uses = [kernel.pointers for kernel in self.kernels]
        self.temporary_bytes = place_by_lifetime(device, target.lanes, uses)

    def _new_tensor(self, node: Node) -> Tensor:
        return Tensor(vector_count(node.shape, self._lanes, self._batch_size))

    def _place_source(self, node: Node) -> None:
        if node.operation == "variable":
            self._tensors[node] = node.detail
            return
        self._tensors[node] = self._new_tensor(node)
        buffer = place_together(self._device, self._lanes, [self._tensors[node]])
        if node.operation == "array":
            self._device.write(buffer, to_lanes(node.detail, self._lanes))
        else:
            self.feeds[node.detail] = Feed(buffer)

    def _send(self, value: Node, place: Tensor, *, copy: bool) -> Node:
        """Have a value computed straight into its place, or else copied there."""
        result = Node("copy", (value,), value.shape) if copy else value
        self._tensors[result] = place
        return result


def _depending_only_on(fixed: set[Tensor], kernels: Sequence[Entry]) -> list[Entry]:
    found = []
    for kernel in kernels:
        if not kernel.settings and kernel.pointers.keys() - kernel.written <= fixed:
            found.append(kernel)
            fixed |= kernel.written
    return found


def _check_order(kernels: Sequence[Entry], variables: set[Tensor]) -> None:
    overwritten: set[Tensor] = set()
    for kernel in kernels:
        if not overwritten.isdisjoint(kernel.pointers):
            raise ValueError("an update reads a variable of another shape that is updated too")
        overwritten |= kernel.written & variables
