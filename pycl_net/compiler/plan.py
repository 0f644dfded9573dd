"""A graph compiled for one device and batch size: a list of launches with everything bound."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pycl_net.compiler.assembly import Assembly
from pycl_net.compiler.cpu import channel_lanes
from pycl_net.compiler.feeding import Uploaded, as_upload
from pycl_net.compiler.kernel import EXAMPLES, Entry, OnHost
from pycl_net.compiler.layout import Floats, from_channel_lanes, from_lanes
from pycl_net.compiler.lowering import bytes_setting, picks_setting
from pycl_net.compiler.memory import Tensor
from pycl_net.compiler.target import Target
from pycl_net.compiler.templates import render
from pycl_net.graph import Node
from pycl_net.runtime import Argument, Buffer, Device, Launch, Pending, UnfitError

_Number = type[np.int32 | np.float32]
_TYPES: dict[str, _Number] = {"int": np.int32, "float": np.float32}


class Results:
    """The outputs of one run, which may still be on their way from the device."""

    def __init__(self, plan: "Plan", examples: int, stored: Floats, copies: list[Pending]) -> None:
        self._outputs, self._lanes, self._unpack = plan.outputs, plan.target.lanes, plan.unpack
        self._examples, self._stored, self._copies = examples, stored, copies

    def _wait(self) -> None:
        # The queue is in order, so the download ends last.
        if self._copies:
            self._copies[-1].wait()
            self._copies = []

    def numbers(self, count: int) -> list[float]:
        """So many of the first outputs, each of which is a single value."""
        self._wait()
        return list(self._stored[: count * self._lanes : self._lanes].tolist())

    def __getitem__(self, number: int) -> Floats:
        self._wait()
        shape, offset = self._outputs[number]
        if shape.batched:
            shape = shape._replace(entries=self._examples)
        return self._unpack(self._stored[offset * self._lanes :], shape, self._lanes)


class Plan:
    """Computes `outputs` for up to `batch_size` examples, and gives variables their `updates`.

    Every node sees the variables as they were before the run. With `keep`, what depends on
    variables alone is kept between runs until one of them changes, which suits prediction.
    """

    def __init__(
        self,
        device: Device,
        target: Target,
        batch_size: int,
        outputs: Sequence[Node] = (),
        updates: Mapping[Node, Node] | None = None,
        *,
        keep: bool = False,
    ) -> None:
        self.device, self.target, self.batch_size = device, replace(target, keeps=keep), batch_size
        updates = updates or {}
        few = batch_size <= target.lanes // 2 and not updates and not target.gpu
        rewritten = channel_lanes.rewrite(outputs, target.lanes, batch_size) if few else None
        self.unpack = from_channel_lanes if rewritten else from_lanes
        # With channels in the lanes, each example takes a whole block.
        self._lanes_each = target.lanes if rewritten else 1
        size = batch_size * self._lanes_each
        while True:
            assembly = Assembly(device, self.target, size, rewritten or outputs, updates)
            try:
                launches = self._bind(assembly.kept + assembly.kernels, assembly.prelude)
                break
            except UnfitError:
                if self.target.group_size == 1:
                    raise
            # Only the driver knows how many registers a kernel takes, and only once it is built.
            self.target = replace(self.target, group_size=self.target.group_size // 2)
            del assembly

        self.outputs = [
            (node.shape, place.offset)
            for node, place in zip(outputs, assembly.outputs, strict=True)
        ]
        self.labels = [kernel.label for kernel in assembly.kernels]
        self.temporary_bytes, self.offers = assembly.temporary_bytes, assembly.offers
        self._feeds, self._results = assembly.feeds, assembly.results
        self._result_size = sum(place.vectors for place in assembly.outputs) * target.lanes
        self._watched = {node.detail.version for node in assembly.variables if assembly.kept}
        self._changed = {node.detail.version for node in updates}
        self._seen: list[int] | None = None
        self._examples = 0
        self._settings: dict[str, float] = {}
        self._sources = {name: feed.buffer for name, feed in self._feeds.items()}
        self._kept, self._launches = launches[: len(assembly.kept)], launches[len(assembly.kept) :]

    def __call__(self, batch: Mapping[str, Any], examples: int, *, wait: bool = True) -> Results:
        """Upload, run, and download the outputs."""
        copies = self.upload(batch, borrow=True)
        self.run(examples)
        return self.download(copies, wait=wait)

    def upload(self, batch: Mapping[str, Any], *, borrow: bool) -> list[Pending]:
        """Fill each feed from an array or a `Feeder`'s batch. If it may `borrow` the arrays,
        leave them alone until the copies are done."""
        copies = []
        for name, feed in self._feeds.items():
            given = batch[name]
            if not isinstance(given, Uploaded):
                array = as_upload(given) if feed.upload else np.ascontiguousarray(given, np.float32)
                copies.append(self._write(feed.buffer, array, borrow))
                given = Uploaded(feed.buffer, array.dtype == np.uint8)
            if feed.rows and given.rows is not None:
                copies.append(self._write(feed.rows, given.rows, borrow))
            if feed.upload:
                self._read_from(name, feed.upload, given)
        return copies

    def forget_uploads(self) -> None:
        """Let go of any data set that a `Feeder` had put on the device."""
        for name, feed in self._feeds.items():
            if feed.upload and self._sources[name] is not feed.buffer:
                self._read_from(name, feed.upload, Uploaded(feed.buffer, False))

    def _write(self, buffer: Buffer, array: NDArray[Any], borrow: bool) -> Pending:
        if self.target.gpu and not borrow:
            # Waiting for the copy would mean waiting for all the work that is queued before it.
            array, borrow = array.copy(), True
        return self.device.write(buffer, array, wait=not borrow)

    def _read_from(self, name: str, upload: Tensor, given: Uploaded) -> None:
        self._set(bytes_setting(name), given.is_bytes)
        self._set(picks_setting(name), given.rows is not None)
        if given.buffer is not self._sources[name]:
            self._sources[name] = given.buffer
            for launch, position in self._pointers[upload]:
                launch.set(position, given.buffer)

    def run(self, examples: int = 0, scalars: Mapping[str, float] | None = None) -> None:
        """Queue the launches, without waiting for them."""
        self._examples = examples
        self._set(EXAMPLES, examples * self._lanes_each)
        for name, value in (scalars or {}).items():
            self._set(name, value)
        versions = [version.number for version in self._watched]
        if versions != self._seen:
            for launch in self._kept:
                launch()
            self._seen = versions
        for version in self._changed:
            version.number += 1
        for launch in self._launches:
            launch()

    def download(self, uploads: Sequence[Pending] = (), *, wait: bool = False) -> Results:
        """The last run's outputs. They hold its uploads, since dropping one waits for it."""
        stored = np.empty(self._result_size, np.float32)
        pending = self.device.read(self._results, stored, wait=wait)
        return Results(self, self._examples, stored, [] if wait else [*uploads, pending])

    def profile(self) -> list[float]:
        """Repeat the last run one launch at a time, and return the seconds that each took."""
        self.device.finish()
        times = [time.perf_counter()]
        for launch in self._launches:
            launch()
            self.device.finish()
            times.append(time.perf_counter())
        return list(np.diff(times))

    def _set(self, name: str, value: float) -> None:
        if self._settings.get(name) != value:
            for launch, position, kind in self._bindings.get(name, ()):
                launch.set(position, kind(value))
            self._settings[name] = value

    def _bind(self, kernels: Sequence[Entry], prelude: str) -> list[Callable[[], None]]:
        """Build one program, in which layers of the same shape share a kernel."""
        compiled = [kernel for kernel in kernels if not isinstance(kernel, OnHost)]
        sources = dict.fromkeys(kernel.source for kernel in compiled)
        names = {source: f"kernel{number}" for number, source in enumerate(sources)}
        self.kernel_labels = {names[kernel.source]: kernel.label for kernel in compiled}
        self.source = render("program", target=self.target, prelude=prelude, names=names)
        program = self.device.build(self.source)
        self._bindings: dict[str, list[tuple[Launch, int, _Number]]] = defaultdict(list)
        self._pointers: dict[Tensor, list[tuple[Launch, int]]] = defaultdict(list)
        launches: list[Callable[[], None]] = []
        for kernel in kernels:
            if isinstance(kernel, OnHost):
                launches.append(partial(_visit_host, self.device, self.target.lanes, kernel))
                continue
            arguments: list[Argument] = [_TYPES[kind](0) for kind, _ in kernel.settings.values()]
            for tensor in kernel.pointers:
                assert tensor.buffer is not None
                arguments += [tensor.buffer, np.int32(tensor.offset)]
            launch = program.launch(
                names[kernel.source], arguments, kernel.workers, kernel.group_size, kernel.slices
            )
            launch.check()
            for position, (name, (kind, _)) in enumerate(kernel.settings.items()):
                self._bindings[name].append((launch, position, _TYPES[kind]))
            for number, tensor in enumerate(kernel.pointers):
                self._pointers[tensor].append((launch, len(kernel.settings) + 2 * number))
            launches.append(launch)
        return launches


def _visit_host(device: Device, lanes: int, step: OnHost) -> None:
    values = np.empty(step.fetched.vectors * lanes, np.float32)
    assert step.fetched.buffer is not None
    assert step.sent.buffer is not None
    device.read(step.fetched.buffer, values, step.fetched.offset * lanes * 4)
    step.change(values)
    device.write(step.sent.buffer, values, step.sent.offset * lanes * 4)
