"""One kernel under construction: its arguments, and the fused loads and stores.

Templates reach tensors only through `load` and `finish`, so they never know what was fused.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar, NamedTuple

from pycl_net.compiler.code import Code, Result
from pycl_net.compiler.fusion import Group
from pycl_net.compiler.layout import Floats, Point, pieces
from pycl_net.compiler.memory import Partials, Tensor
from pycl_net.compiler.target import Target
from pycl_net.graph import Node, Shape

EXAMPLES = "examples"
"""The setting that says how many of the batch's lanes are alive."""


class Reduction(NamedTuple):
    """The running sums that an epilogue keeps of one node, and where it leaves them."""

    source: Node
    moments: bool
    running: str
    result: str

    @property
    def vectors(self) -> int:
        """For each channel."""
        return 4 if self.moments else 1


class Entry:
    """A kernel as it is launched: its source, its arguments and its range."""

    def __init__(self) -> None:
        self.pointers: dict[Tensor, str] = {}
        self.written: set[Tensor] = set()
        self.settings: dict[str, tuple[str, str]] = {}
        """The C type and name of each number that is given at run time."""
        self.workers = 1
        """How many work-groups there are."""
        self.group_size = 1
        self.slices = 1
        """How many launches the work-groups are spread over."""
        self.shares_writes = False
        """Whether a work-item reads what another one of the same launch has written."""
        self.source = ""
        self.label = ""

    def pointer(self, tensor: Tensor, *, write: bool = False) -> str:
        if write:
            self.written.add(tensor)
        return self.pointers.setdefault(tensor, f"m{len(self.pointers)}")

    def setting(self, name: str, kind: str) -> str:
        return self.settings.setdefault(name, (kind, f"setting{len(self.settings)}"))[1]


class OnHost(Entry):
    """In place of a kernel: the host fetches a tensor, changes it, and sends it to another."""

    light = False

    def __init__(self, source: Tensor, result: Tensor, change: Callable[[Floats], None]) -> None:
        super().__init__()
        self.fetched, self.sent, self.change, self.label = source, result, change, "on the host"
        self.pointer(source)
        self.pointer(result, write=True)


class Kernel(Entry):
    unroll: ClassVar[str] = ""
    """What stands before a short loop over a private array."""

    def __init__(
        self,
        target: Target,
        group: Group,
        tensors: Mapping[Node, Tensor],
        partials: dict[Node, list[Partials]],
    ) -> None:
        super().__init__()
        self.target: Target = target
        self.group, self.tensors, self.partials = group, tensors, partials
        self.reductions: list[Reduction] = []
        self._members = set(group.members)

    @property
    def examples(self) -> str:
        return self.setting(EXAMPLES, "int")

    def blocks(self, shape: Shape) -> str:
        """How many of a tensor's blocks have a live lane. The others are never visited."""
        lanes = self.target.lanes
        if shape.batched:
            return f"(({self.examples} + {lanes - 1}) / {lanes})"
        return str(pieces(shape.entries, lanes))

    def alive(self, shape: Shape, block: str) -> str:
        entries = self.examples if shape.batched else shape.entries
        return f"(LANE < {entries} - ({block}) * {self.target.lanes})"

    def store(self, tensor: Tensor, index: str, value: str) -> str:
        return f"{self.pointer(tensor, write=True)}[{index}] = {value};"

    def apart(self, number: str) -> str:
        """What stands before each of several numbered blocks that should not be interleaved."""
        return ""

    def loads(self, node: Node) -> bool:
        return node in self.tensors and node not in self._members

    def load(self, node: Node, at: Point, into: str, *, masked: bool = False) -> str:
        """Statements that put the node's vector in `into`; if `masked`, with dead lanes zero."""
        code = Code(self)
        value = code.value(node, at)
        if masked:
            value = f"{self.alive(node.shape, at.block)} ? {value} : (floats)(0.0f)"
        code.assign(into, value)
        return str(code)

    def finish(self, at: Point, result: Result | None = None) -> str:
        """The epilogue at one point of the group's shape, given the anchor's result."""
        anchor = self.group.anchor
        code = Code(self, {anchor: result} if anchor and result else None)
        self._epilogue(code, at)
        return str(code)

    def _epilogue(self, code: Code, at: Point) -> None:
        stores, shape = self.group.stores, self.group.shape
        # Everything is read before anything is written, since a variable may be both.
        stored = [code.value(node, at) for node in stores]
        summed = [code.value(reduction.source, at) for reduction in self.reductions]
        # The gaps in a store stay zero, so that it can be treated as one flat vector.
        has_gaps = not shape.batched and shape.entries % self.target.lanes
        for node, value in zip(stores, stored, strict=True):
            kept = (
                f"{self.alive(shape, at.block)} ? {value} : (floats)(0.0f)" if has_gaps else value
            )
            code.lines.append(self.store(self.tensors[node], at.index(shape), kept))
        for reduction, value in zip(self.reductions, summed, strict=True):
            add = "ADD_MOMENTS" if reduction.moments else "ADD_SUM"
            slot, alive = self._slot(at), self.alive(shape, at.block)
            code.lines.append(f"{add}({reduction.running}, {slot}, {value}, {alive});")

    def _slot(self, at: Point) -> str:
        """Which of a work-item's running sums a point adds to."""
        raise NotImplementedError

    def _prepare_sums(self, parts: int) -> Sequence[Reduction]:
        vectors = pieces(self.group.shape.channels, self.target.lanes)
        shared: dict[tuple[Node, bool], Partials] = {}
        for node in self.group.sums:
            source, moments = key = node.inputs[0], node.operation != "channel_sum"
            if key not in shared:
                fields = 3 if moments else 1
                shared[key] = Partials(Tensor(parts * fields * vectors), parts, fields)
                result = self.pointer(shared[key].tensor, write=True)
                self.reductions.append(Reduction(source, moments, f"sums{len(shared)}", result))
            self.partials.setdefault(node, []).append(shared[key])
        return self.reductions
