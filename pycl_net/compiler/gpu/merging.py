"""Put small kernels off until something needs them, and then run them in one launch."""

from collections.abc import Iterable, Iterator, Sequence

from pycl_net.compiler.gpu.kernel import GpuEntry
from pycl_net.compiler.templates import render

_MOST_POINTERS = 40
"""OpenCL promises 1,024 bytes of arguments."""
_TINY = 4
"""One work-group does the work of so many in less time than a launch takes."""

Strand = list[GpuEntry]
"""Kernels that depend on each other. If there are several, one work-group runs them in turn."""


def merge(kernels: Iterable[GpuEntry]) -> Iterator[GpuEntry]:
    waiting: list[Strand] = []
    for kernel in kernels:
        needed = [strand for strand in waiting if any(_ordered(each, kernel) for each in strand)]
        chain = [*(each for strand in needed for each in strand), kernel]
        pointers = {tensor for strand in [*waiting, chain] for x in strand for tensor in x.pointers}
        joins = not needed or (kernel.light and all(each.workers <= _TINY for each in chain))
        if not joins or (kernel.light and len(pointers) > _MOST_POINTERS):
            yield from _launch(waiting)
            waiting, needed, chain = [], [], [kernel]
        if kernel.light:
            waiting = [*(strand for strand in waiting if strand not in needed), chain]
        else:
            yield kernel
    yield from _launch(waiting)


def _ordered(first: GpuEntry, second: GpuEntry) -> bool:
    return bool(first.written & second.pointers.keys() or second.written & first.pointers.keys())


def _launch(strands: Sequence[Strand]) -> list[GpuEntry]:
    kernels = [kernel for strand in strands for kernel in strand]
    if len(kernels) < 2:
        return kernels
    merged = GpuEntry()
    widths = [strand[0].workers if len(strand) == 1 else 1 for strand in strands]
    merged.workers, merged.group_size = sum(widths), kernels[0].group_size
    merged.staged = max(kernel.staged for kernel in kernels)
    merged.shares_writes = len(kernels) > len(strands)
    merged.label = "; ".join(kernel.label for kernel in kernels)
    merged.body = render("gpu/merged", merged=merged, strands=strands, widths=widths)
    merged.frame()
    return [merged]
