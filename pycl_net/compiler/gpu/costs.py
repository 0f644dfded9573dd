"""A plain model of a GPU, in clock cycles, by which kernels are chosen."""

from pycl_net.compiler.target import Target

WARP = 64
"""Work-items that run in step: AMD's number, which is a multiple of the others'."""
WARPS_AT_ONCE = 2
"""How many of those a core gives an instruction in each cycle."""
BUSY = 1024
"""Work-items that keep a core's memory traffic flowing."""
LATENCY = 500
"""From asking for a vector to having it."""
LAUNCH = 6000

PRODUCTS_PER_VECTOR = 100
"""The multiplications that take as long as moving one vector to or from memory."""


def from_cache(vectors: float, target: Target) -> float:
    return vectors * 0.5 / target.cores


def from_memory(vectors: float, target: Target) -> float:
    return vectors * 1.3 / target.cores
