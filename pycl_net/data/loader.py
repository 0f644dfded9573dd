"""Threads that prepare batches ahead of their use, and hand them over in order."""

import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from pycl_net.data.on_demand import Examples, OnDemand

Item = TypeVar("Item")
Result = TypeVar("Result")
Batch = slice | NDArray[np.integer[Any]]

_BATCHES_AHEAD = 3
_BYTES_AT_ONCE = 1 << 20


def ahead(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int = 1
) -> Generator[Result, None, None]:
    """`map`, by threads that keep a little ahead. An error comes out in its item's place."""
    if not workers:
        yield from map(function, items)
        return
    waiting: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(workers, "pycl-net-loader")
    try:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > _BATCHES_AHEAD * workers:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def read_ahead(x: Examples, batches: Iterable[Batch]) -> Generator[NDArray[Any], None, None]:
    """`x[batch]` for each batch. Threads share each one, so more of them take no more memory."""
    if not isinstance(x, OnDemand) or x.workers < 2:
        return ahead(x.__getitem__, batches, x.workers if isinstance(x, OnDemand) else 0)
    count = x.workers
    pieces = (piece for batch in batches for piece in np.array_split(x.rows(batch), count))
    read = ahead(x.__getitem__, pieces, count)
    return (np.concatenate([first, *itertools.islice(read, count - 1)]) for first in read)


def in_chunks(x: Examples, rows: NDArray[np.intp]) -> Generator[NDArray[Any], None, None]:
    """These rows, in order, about a megabyte at a time for each thread."""
    workers = max(1, x.workers) if isinstance(x, OnDemand) else 1
    count = workers * max(1, _BYTES_AT_ONCE * len(x) // max(1, x.nbytes))
    return read_ahead(x, (rows[first : first + count] for first in range(0, len(rows), count)))


def in_memory(x: OnDemand) -> NDArray[Any]:
    """`x[:]`, with little more memory than the result takes."""
    if x.frugal:
        return x[:]
    result, first = np.empty(x.shape, x.dtype), 0
    for chunk in in_chunks(x if x.workers > 1 else replace(x, workers=0), np.arange(len(x))):
        result[first : first + len(chunk)] = chunk
        first += len(chunk)
    return result
