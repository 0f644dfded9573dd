"""What the compiler needs to know of a device."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from pycl_net.runtime import Limits


@dataclass(frozen=True, kw_only=True)
class Target:
    """Any target computes the same numbers on any device, so tests can force each choice."""

    gpu: bool
    """Which of the two schedules supplies the loops."""
    lanes: int
    """Floats in a vector: 8 or 16 for a CPU, and 4 for a GPU."""
    cores: int
    local_memory: int
    """The bytes of it that a work-group may use."""
    fuse: bool = True
    winograd: bool | None = None
    """True uses it wherever it applies, False nowhere, None where it is expected to be faster."""
    keeps: bool = False
    """Whether what depends on the weights alone is kept from run to run. A plan sets this."""
    tuned: Mapping[str, str] = field(default_factory=dict, compare=False)
    """For some passes, the name of the choice that was measured to be fastest."""

    # For a CPU:
    registers: int = 0
    """How many vectors the processor can hold."""
    cache: int = 0
    """Bytes of one core's own cache, which scratch should fit."""
    memory_hints: bool = False
    """Whether kernels may prefetch, and store past the cache."""
    bands: bool | None = None
    """Like `winograd`, for filling dead lanes with bands of the image."""

    # For a GPU:
    group_size: int = 1
    """The most work-items in a work-group."""
    workspace: int = 0
    """The most bytes that one of Winograd's transformed tensors may take."""
    work_per_launch: float = 0
    """The most multiplications in a launch."""

    @classmethod
    def of(cls, limits: Limits) -> Self:
        return cls.for_cpu(limits) if limits.is_cpu else cls.for_gpu(limits)

    @classmethod
    def for_cpu(cls, limits: Limits) -> Self:
        # OpenCL tells neither registers nor the second-level cache, but the vector width implies
        # them: AVX-512 has 32 registers and a megabyte or more. NEON's 32 pair up like AVX2's 16.
        wide = limits.vector_width >= 16
        return cls(
            gpu=False,
            lanes=16 if wide else 8,
            cores=limits.compute_units,
            local_memory=limits.local_memory,
            registers=32 if wide else 16,
            cache=(1024 if wide else 512) * 1024,
            memory_hints=limits.is_cpu,
        )

    @classmethod
    def for_gpu(cls, limits: Limits) -> Self:
        # Intel counts execution units, 16 of which are about one core of another maker's.
        counts_finely = "Intel" in limits.vendor and not limits.is_cpu
        return cls(
            gpu=True,
            lanes=4,
            cores=max(1, limits.compute_units // (16 if counts_finely else 1)),
            local_memory=min(limits.local_memory, 32 * 1024),
            group_size=min(256, 1 << limits.group_size.bit_length() - 1),
            workspace=min(limits.largest_buffer // 2, limits.memory // 16),
            # A quarter of a second for a unit that does a tenth of the 8 billion a second that the
            # weakest can. A display's watchdog allows two seconds.
            work_per_launch=2e8 * limits.compute_units,
        )

    @property
    def cache_vectors(self) -> int:
        return self.cache // (4 * self.lanes)
