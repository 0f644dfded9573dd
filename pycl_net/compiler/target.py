"""What the compiler needs to know of a device."""

from dataclasses import dataclass
from typing import Self

from pycl_net.runtime import Limits


@dataclass(frozen=True)
class Target:
    """Any target computes the same numbers on any device, so tests can force each choice."""

    lanes: int
    """Floats in a vector: 8 or 16."""
    registers: int
    """How many such vectors the processor can hold."""
    cores: int
    local_memory: int
    """Bytes of scratch that a kernel may keep in local memory. More goes to global memory."""
    cache: int
    """Bytes of one core's own cache, which scratch should fit."""
    memory_hints: bool = True
    """Whether kernels may prefetch, and store past the cache."""
    fuse: bool = True
    winograd: bool | None = None
    """True uses it wherever it applies, False nowhere, None where it is expected to be faster."""
    bands: bool | None = None
    """Likewise for filling a CPU's dead lanes with bands of the image."""

    @classmethod
    def of(cls, limits: Limits) -> Self:
        # OpenCL tells neither registers nor the second-level cache, but the vector width implies
        # them: AVX-512 has 32 registers and a megabyte or more. NEON's 32 pair up like AVX2's 16.
        wide = limits.vector_width >= 16
        return cls(
            lanes=16 if wide else 8,
            registers=32 if wide else 16,
            cores=limits.compute_units,
            local_memory=limits.local_memory,
            cache=(1024 if wide else 512) * 1024,
            memory_hints=limits.is_cpu,
        )

    @property
    def cache_vectors(self) -> int:
        return self.cache // (4 * self.lanes)
