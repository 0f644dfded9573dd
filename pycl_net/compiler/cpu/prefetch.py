"""Spread a job's reading from main memory evenly over its arithmetic, so that both go on at once.

Asking for many lines in a burst stalls the core almost as long as loading them does. So a job
first lists the addresses that will be wanted soon, and its inner loops ask for them at a pace
that ends the list with the job.
"""

from pycl_net.compiler.code import Code
from pycl_net.compiler.layout import Point, pieces
from pycl_net.graph import Node

RUN = 4
"""Consecutive vectors to each address in the list."""


class Prefetcher:
    """Writes the statements. What they declare is in `frame.mako`, and their macros beside it."""

    def __init__(self) -> None:
        self.enabled = False
        self.capacity = 0
        self.cycles = 0

    def restart(self) -> str:
        return "listed = fetched = 0; credit = 0;" if self.enabled else ""

    def want(self, pixels: int, channels: int, locate: str, listing: str) -> str:
        """`locate` finds where `pixel` lies, and `listing` lists its channel `c`."""
        if not self.enabled:
            return ""
        self.capacity += pixels * pieces(channels, RUN) * listing.count("WANT(")
        return (
            f"for (int pixel = 0; pixel < {pixels}; pixel++) {{\n{locate}\n"
            f"for (int c = 0; c < {channels}; c += {RUN}) {listing}\n}}"
        )

    def step(self, cycles: float, times: int) -> str:
        """For a loop body that takes about so many cycles, and runs so many times in a job."""
        if not self.enabled:
            return ""
        self.cycles += round(cycles) * times
        return f"FETCH_SOME({round(cycles)});"


class Prefetching(Code):
    """Lists for prefetching what the same code would load. The arithmetic is left for dead."""

    def load(self, node: Node, at: Point) -> str:
        if node.shape.batched:
            pointer = self.kernel.pointer(self.kernel.tensors[node])
            self.lines.append(f"WANT({pointer} + {at.index(node.shape)});")
        return self.repeat("0.0f")
