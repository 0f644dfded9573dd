"""All that decides a run's result, as text, so that two runs can be compared."""

import itertools
import os
import re
import zlib
from collections.abc import Mapping

import numpy as np

from pycl_net.data import Dataset, boxes
from pycl_net.data.loader import in_chunks
from pycl_net.errors import SettingError
from pycl_net.formats.description import describe_part
from pycl_net.net import Net
from pycl_net.team import Team

_BYTES_COMPARED = 1 << 26
_DIFFERENCES_SHOWN = 12
_LONGEST_SHOWN = 120


def of_net(net: Net) -> dict[str, str]:
    parts = {f"layer {number}": layer for number, layer in enumerate(net.layers)}
    recipe = {"classes": str(net.classes), "ensemble": str(len(net.members))}
    for name, part in {**parts, "loss": net.loss, "preparation": net.preparation}.items():
        settings = describe_part(part) if part else {}
        shown = [
            f"{x}={value}" for x, value in settings.items() if value and x not in ("kind", "name")
        ]
        # What was measured on the data may differ in its last digits from one machine to another.
        text = re.sub(r"\d+\.\d{8,}", lambda found: f"{float(found[0]):.6g}", ", ".join(shown))
        recipe[name] = f"{settings.get('kind')}({text})"
    return recipe


def of_data(data: Dataset) -> str:
    """Covers all the targets, and the files' names and sizes or else up to 64 MB of examples."""
    y = data.targets()
    checksum = zlib.crc32(
        np.ascontiguousarray(boxes.flatten(y)[1] if boxes.are_boxes(y) else y).data
    )
    if data.has_files:
        files = [(os.path.basename(file), os.path.getsize(file)) for file in data.inputs()]  # noqa: PTH119, PTH202
        checksum = zlib.crc32(ascii(files).encode(), checksum)
    elif getattr(data.x, "steady", True):
        rows = np.arange(0, len(data), 1 + data.x.nbytes // _BYTES_COMPARED)
        for chunk in in_chunks(data.x, rows):
            checksum = zlib.crc32(np.ascontiguousarray(chunk).data, checksum)
    return f"{len(data):,} examples with checksum {checksum:08x}"


def agree(team: Team, own: Mapping[str, str]) -> None:
    first, *others = team.gather(own)
    for rank, other in enumerate(others, 1):
        if listed := differences(first, other, ("on rank 0", f"on rank {rank}")):
            raise SettingError(f"the ranks disagree; give each the same data and options{listed}")


def differences(first: Mapping[str, str], second: Mapping[str, str], sides: tuple[str, str]) -> str:
    """A line for each, which says where each value is found."""
    lines = [
        f"\n  {name}: {_short(first.get(name))} {sides[0]}, {_short(second.get(name))} {sides[1]}"
        for name in dict.fromkeys(itertools.chain(second, first))
        if first.get(name) != second.get(name)
    ]
    more = len(lines) - _DIFFERENCES_SHOWN
    return "".join(lines[:_DIFFERENCES_SHOWN]) + (f"\n  and {more} more" if more > 0 else "")


def _short(text: str | None) -> str:
    text = text or "nothing"
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}..."
