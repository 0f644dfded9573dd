"""Choose a device from what the user asked for."""

import itertools
import logging
from collections.abc import Callable, Iterator, Sequence

from pycl_net.errors import DeviceError
from pycl_net.runtime.advice import installation_advice
from pycl_net.runtime.records import POCL_PLATFORM, DeviceRecord, Kind

logger = logging.getLogger("pycl_net")


def select(
    records: Sequence[DeviceRecord],
    selector: str | int | None,
    gpu_index: int | None,
    diagnose: Callable[[DeviceRecord], str | None],
    turn: int = 0,
) -> DeviceRecord:
    """Return the first of the ranked records that fits the request and works.

    Among devices that are alike, each `turn` starts one further on.
    """
    if selector is not None and gpu_index is not None:
        raise DeviceError("Give either a device or a GPU index, not both.")
    if not records:
        raise DeviceError(f"No OpenCL device was found. {installation_advice()}")

    failures: list[str] = []
    for record in _in_turn(_candidates(records, selector, gpu_index), turn):
        diagnosis = diagnose(record)
        if diagnosis is None:
            for failure in failures:
                logger.warning("%s", failure)
            return record
        failures.append(f"Device {record.number}, {record}, does not work: {diagnosis}")
    if len(failures) == len(records):
        failures.append(installation_advice())
    raise DeviceError("\n".join(failures))


def _in_turn(records: list[DeviceRecord], turn: int) -> Iterator[DeviceRecord]:
    # One GPU may be listed by two drivers, and an integrated one would hold the others back.
    for _, group in itertools.groupby(records, lambda record: (record.kind, record.platform)):
        alike = list(group)
        first = turn % len(alike) if alike[0].is_gpu else 0
        yield from alike[first:] + alike[:first]


def _candidates(
    records: Sequence[DeviceRecord], selector: str | int | None, gpu_index: int | None
) -> list[DeviceRecord]:
    if gpu_index is not None:
        candidates = [record for record in records if record.gpu_index == gpu_index]
        problem = f"There is no GPU with index {gpu_index}."
    else:
        wanted = "" if selector is None else str(selector).strip().lower()
        candidates = [record for record in records if _matches(record, wanted)]
        problem = f"No device matches {selector!r}."
    if not candidates:
        rows = "".join(f"\n  {record.number}: {record}" for record in records)
        raise DeviceError(f"{problem} The devices are:{rows}")
    return candidates


def _matches(record: DeviceRecord, wanted: str) -> bool:
    if wanted == "cpu":
        return record.kind is Kind.CPU
    if wanted == "gpu":
        return record.is_gpu
    if wanted.removeprefix("-").isdecimal():
        return record.number == int(wanted)
    nickname = "PoCL" if record.platform == POCL_PLATFORM else ""
    return any(wanted in name.lower() for name in (record.name, record.platform, nickname))
