"""Layers, devices and epochs as lines of text."""

from collections.abc import Iterator, Sequence

from pycl_net.layers import Row
from pycl_net.report.text import aligned
from pycl_net.runtime import DeviceStatus
from pycl_net.training import Epoch


def layer_table(rows: Sequence[Row]) -> Iterator[str]:
    table = [["Name", "Layer", "Output", "Parameters", "Operations"]]
    table += (
        [row.name, repr(row.layer), str(row.shape), *_counts(row.parameters, row.operations)]
        for row in rows
    )
    totals = sum(row.parameters for row in rows), sum(row.operations for row in rows)
    return aligned([*table, ["Total", "", "", *_counts(*totals)]], right=(2, 3, 4))


def _counts(*counts: int) -> list[str]:
    return [f"{count:,}" if count else "" for count in counts]


def device_table(devices: Sequence[DeviceStatus]) -> Iterator[str]:
    table = [["Number", "GPU index", "Name", "Kind", "Platform", "Driver", "Memory", "Works"]]
    table += (
        [
            str(device.number),
            "-" if device.gpu_index is None else str(device.gpu_index),
            device.name,
            device.kind,
            device.platform,
            device.driver,
            f"{device.memory / 2**30:.1f} GiB",
            "yes" if device.working else "no",
        ]
        for device in devices
    )
    return aligned(table, right=(0, 1, 6))


def epoch_line(record: Epoch, epochs: int) -> str:
    parts = [
        f"Epoch {record['epoch']:>{len(str(epochs))}}/{epochs}",
        _measured("train", record["train_loss"], record["train_accuracy"]),
    ]
    if record["validation_loss"] is not None:
        parts.append(
            _measured("validation", record["validation_loss"], record["validation_accuracy"])
        )
    return "   ".join([*parts, f"{record['seconds']:.2f} s"])


def _measured(name: str, loss: float, accuracy: float | None) -> str:
    return f"{name} loss {loss:.4f}" + ("" if accuracy is None else f", accuracy {accuracy:.2%}")
