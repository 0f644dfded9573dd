"""Turn each fused group into kernels. A schedule says how."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pycl_net.compiler.convolution import Convolution
from pycl_net.compiler.cuts import Candidate, fastest_first
from pycl_net.compiler.fusion import Group
from pycl_net.compiler.kernel import Entry, OnHost
from pycl_net.compiler.layout import pieces
from pycl_net.compiler.memory import SLACK, Partials, Tensor, vector_count
from pycl_net.compiler.target import Target
from pycl_net.graph import Node, Shape, Window


class Pass(NamedTuple):
    """All that the choice of kernels for one pass of a convolution depends on."""

    operation: str
    operands: tuple[Shape, ...]
    shape: Shape
    window: Window
    pool: Window | None
    batch_size: int


class Lowering:
    def __init__(self, target: Target, batch_size: int, tensors: dict[Node, Tensor]) -> None:
        """`tensors` has the nodes whose place is fixed. The others get temporaries."""
        self._target, self._batch_size, self._tensors = target, batch_size, tensors
        self._partials: dict[Node, list[Partials]] = {}
        self.uploads: dict[Node, Tensor] = {}
        """Where each feed that needs packing is uploaded, in the caller's order of axes."""
        self.row_numbers: dict[Node, Tensor] = {}
        """For a feed that can pick its examples from a whole set, where it is told which."""
        self.offers: dict[Pass, list[str]] = {}
        """The names of the choices that each pass had, with the expected best first."""

    def kernels(self, group: Group) -> Iterator[Entry]:
        for node in group.stores:
            self._tensors.setdefault(node, Tensor(self._vectors(node.shape)))
        anchor = group.anchor
        if anchor is None:
            yield self._map(group)
        elif anchor.operation == "feed":
            self.uploads[anchor] = Tensor(self._vectors(anchor.shape) + SLACK)
            yield self._pack(group, anchor)
        elif anchor.operation == "team_sum":
            yield OnHost(self._tensors[anchor.inputs[0]], self._tensors[anchor], anchor.detail)
        else:
            yield from self._convolve(group, anchor)

    def merge(self, kernels: Sequence[Entry]) -> list[Entry]:
        """The same work, perhaps in fewer launches."""
        return list(kernels)

    def prelude(self) -> str:
        """The functions and macros that this schedule's kernels use."""
        raise NotImplementedError

    def _map(self, group: Group) -> Entry:
        raise NotImplementedError

    def _pack(self, group: Group, feed: Node) -> Entry:
        raise NotImplementedError

    def _convolve(self, group: Group, anchor: Node) -> Iterable[Entry]:
        """Any of the three passes."""
        raise NotImplementedError

    def _rank(self, plain: list[Candidate], winograd: list[Candidate]) -> list[Candidate]:
        allowed = {None: plain + winograd, True: winograd or plain, False: plain}
        return fastest_first(allowed[self._target.winograd])

    def _pick(self, group: Group, anchor: Node, choices: Sequence[Candidate]) -> Candidate:
        """The first choice, unless tuning has found another to be faster."""
        operands = tuple(source.shape for source in anchor.inputs)
        key = Pass(
            anchor.operation, operands, anchor.shape, anchor.detail, group.pool, self._batch_size
        )
        named = {str(choice): choice for choice in choices}
        self.offers[key] = list(named)
        return named.get(self._target.tuned.get(str(key), ""), choices[0])

    def _vectors(self, shape: Shape) -> int:
        return vector_count(shape, self._target.lanes, self._batch_size)

    def _touched(self, group: Group) -> int:
        """The vectors of the largest tensor that a group reads or writes."""
        read = (source.shape for node in group.members for source in node.inputs)
        return max(map(self._vectors, [group.shape, *read]))

    def _convolution(self, group: Group, anchor: Node) -> Convolution:
        lanes = self._target.lanes
        return Convolution.of(anchor, group.pool, pieces(self._batch_size, lanes), lanes)

    def _in_parts(self, anchor: Node, parts: int) -> Tensor:
        """A place for partial results, which `_add_parts` will complete."""
        tensor = Tensor(parts * self._vectors(anchor.shape))
        self._partials.setdefault(anchor, []).append(Partials(tensor, parts))
        return tensor

    def _add_parts(self, group: Group) -> Iterator[Entry]:
        if group.anchor in self._partials:
            yield self._map(group)


def map_label(group: Group) -> str:
    names = dict.fromkeys(node.operation for node in group.stores + group.sums)
    return f"map {group.shape} {' '.join(names)}"


def bytes_setting(feed: str) -> str:
    """The setting that says whether a feed was uploaded as bytes or as floats."""
    return f"{feed} is bytes"


def picks_setting(feed: str) -> str:
    """The setting that says whether a feed goes by its row numbers."""
    return f"{feed} is picked"
