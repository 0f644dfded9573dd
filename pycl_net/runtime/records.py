"""Plain descriptions of devices, and the order in which they are preferred."""

import enum
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TypeVar

Handle = TypeVar("Handle")

POCL_PLATFORM = "Portable Computing Language"


class Kind(enum.StrEnum):
    """What a device is, from the most preferred to the least."""

    DISCRETE_GPU = "discrete GPU"
    INTEGRATED_GPU = "integrated GPU"
    CPU = "CPU"
    OTHER = "other"


@dataclass(frozen=True, kw_only=True)
class DeviceRecord:
    """A row of `pycl-net devices`. Both numberings start at 0; memory is in bytes."""

    name: str
    platform: str
    kind: Kind
    driver: str
    memory: int
    number: int = 0
    gpu_index: int | None = None

    def __str__(self) -> str:
        return f"{self.name} ({self.kind}, {self.platform}, driver {self.driver})"

    @property
    def is_gpu(self) -> bool:
        return self.kind in (Kind.DISCRETE_GPU, Kind.INTEGRATED_GPU)

    @property
    def is_old_pocl(self) -> bool:
        """Whether this is the PoCL wheel, which stopped at 3.0, or something as old."""
        return self.platform == POCL_PLATFORM and self.driver.startswith(("0.", "1.", "2.", "3.0"))


@dataclass(frozen=True, kw_only=True)
class DeviceStatus(DeviceRecord):
    """A device that has been tried. The diagnosis says why it does not work."""

    diagnosis: str | None

    @property
    def working(self) -> bool:
        return self.diagnosis is None


def rank(found: Iterable[tuple[DeviceRecord, Handle]]) -> dict[DeviceRecord, Handle]:
    """Order and number the records, best first, each still with its handle."""
    ordered = sorted(found, key=lambda pair: _preference(pair[0]))
    # GPUs come first, so a GPU's index among GPUs is its row.
    return {
        replace(record, number=number, gpu_index=number if record.is_gpu else None): handle
        for number, (record, handle) in enumerate(ordered)
    }


def _preference(record: DeviceRecord) -> tuple[int, bool, bool, str]:
    is_intel_cpu_runtime = record.kind is Kind.CPU and "Intel" in record.platform
    # The platform's name breaks ties because loaders list platforms in no fixed order.
    return (
        list(Kind).index(record.kind),
        record.is_old_pocl,
        not is_intel_cpu_runtime,
        record.platform,
    )
