"""A graph compiled for one device and batch size: a list of launches with everything bound."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pycl_net.compiler.fusion import fuse, in_memory
from pycl_net.compiler.kernel import EXAMPLES, Kernel
from pycl_net.compiler.layout import Floats, from_lanes, to_lanes
from pycl_net.compiler.lowering import Lowering, bytes_setting
from pycl_net.compiler.memory import Tensor, place_by_lifetime, place_together, vector_count
from pycl_net.compiler.target import Target
from pycl_net.compiler.templates import render
from pycl_net.graph import Node, ancestry
from pycl_net.runtime import Argument, Device, Launch, Pending

_TYPES: dict[str, type[np.int32 | np.float32]] = {"int": np.int32, "float": np.float32}


class Results:
    """The outputs of one run, which may still be on their way from the device."""

    def __init__(self, plan: "Plan", examples: int, stored: Floats, copies: list[Pending]) -> None:
        self._outputs, self._lanes = plan.outputs, plan.target.lanes
        self._examples, self._stored, self._copies = examples, stored, copies

    def _wait(self) -> None:
        # The queue is in order, so the download ends last.
        if self._copies:
            self._copies[-1].wait()
            self._copies = []

    def numbers(self) -> list[float]:
        """The outputs, if each is a single value."""
        self._wait()
        return list(self._stored[:: self._lanes].tolist())

    def __getitem__(self, number: int) -> Floats:
        self._wait()
        shape, offset = self._outputs[number]
        if shape.batched:
            shape = shape._replace(entries=self._examples)
        return from_lanes(self._stored[offset * self._lanes :], shape, self._lanes)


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
        self.device, self.target, self.batch_size = device, target, batch_size
        updates = updates or {}
        nodes = ancestry([*outputs, *updates.values()])
        tensors = self._place_sources(nodes)
        self._feeds = {
            node.detail: (tensors[node], False) for node in tensors if node.operation == "feed"
        }

        places = [Tensor(vector_count(node.shape, target.lanes, batch_size)) for node in outputs]
        self._results = place_together(device, target.lanes, places)
        self._result_size = sum(place.vectors for place in places) * target.lanes
        self.outputs = [
            (node.shape, place.offset) for node, place in zip(outputs, places, strict=True)
        ]

        results, assigned = [], set()
        wanted = [(node, place, False) for node, place in zip(outputs, places, strict=True)]
        wanted += [(value, old.detail, old in tensors) for old, value in updates.items()]
        for value, place, overwrites in wanted:
            copies = overwrites or value in tensors
            result = Node("copy", (value,), value.shape) if copies else value
            tensors[result] = place
            results.append(result)
            if overwrites:
                assigned.add(result)

        lowering = Lowering(target, batch_size, tensors)
        groups = fuse(results, assigned, enabled=target.fuse)
        kernels = [kernel for group in groups for kernel in lowering.kernels(group)]
        _check_order(kernels, {tensors[node] for node in assigned})
        for feed, upload in lowering.uploads.items():
            place_together(device, target.lanes, [upload])
            self._feeds[feed.detail] = upload, True

        kept = _kept(kernels, {tensors[node] for node in nodes if _is_fixed(node)}) if keep else []
        for kernel in kept:
            place_together(device, target.lanes, [x for x in kernel.written if x.buffer is None])
        kernels = [kernel for kernel in kernels if kernel not in kept]
        self.temporary_bytes = place_by_lifetime(
            device, target.lanes, [k.pointers for k in kernels]
        )

        self._settings: dict[str, float] = {}
        self._bindings: dict[str, list[tuple[Launch, int, type[np.int32 | np.float32]]]] = {}
        launches = self._bind(kept + kernels)
        self._kept, self._launches = launches[: len(kept)], launches[len(kept) :]
        self.labels = [kernel.label for kernel in kernels]
        variables = [node for node in nodes if node.operation == "variable"] if kept else []
        self._watched = {variable.detail.version for variable in variables}
        self._changed = {variable.detail.version for variable in updates}
        self._seen: list[int] | None = None

    def __call__(self, batch: Mapping[str, Any], examples: int, *, wait: bool) -> Results:
        """Upload, run and download."""
        copies = self.upload(batch, wait=wait)
        self.run(examples)
        return self.download(copies)

    def upload(self, batch: Mapping[str, Any], *, wait: bool) -> list[Pending]:
        """Fill each feed from its array. Without `wait`, leave the arrays alone for a while."""
        copies = []
        for name, (tensor, packed) in self._feeds.items():
            is_bytes = packed and batch[name].dtype == np.uint8
            self._set(bytes_setting(name), is_bytes)
            assert tensor.buffer is not None
            array = np.ascontiguousarray(batch[name], np.uint8 if is_bytes else np.float32)
            copies.append(self.device.write(tensor.buffer, array, wait=wait))
        return copies

    def run(self, examples: int = 0, scalars: Mapping[str, float] | None = None) -> None:
        """Queue the launches, without waiting for them."""
        self._set(EXAMPLES, examples)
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

    def download(self, uploads: Sequence[Pending] = ()) -> Results:
        """The last run's outputs. They hold its uploads, since dropping one waits for it."""
        stored = np.empty(self._result_size, np.float32)
        copies = [*uploads, self.device.read(self._results, stored, wait=False)]
        return Results(self, int(self._settings[EXAMPLES]), stored, copies)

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

    def _place_sources(self, nodes: Sequence[Node]) -> dict[Node, Tensor]:
        lanes, tensors = self.target.lanes, {}
        for node in filter(in_memory, nodes):
            if node.operation == "variable":
                tensors[node] = node.detail
                continue
            tensors[node] = Tensor(vector_count(node.shape, lanes, self.batch_size))
            buffer = place_together(self.device, lanes, [tensors[node]])
            if node.operation == "array":
                self.device.write(buffer, to_lanes(node.detail, lanes))
        return tensors

    def _bind(self, kernels: Sequence[Kernel]) -> list[Launch]:
        """Build one program, in which layers of the same shape share a kernel."""
        sources = dict.fromkeys(kernel.source for kernel in kernels)
        names = {source: f"kernel{number}" for number, source in enumerate(sources)}
        self.source = render("program", target=self.target, names=names)
        program = self.device.build(self.source)
        launches = []
        for kernel in kernels:
            arguments: list[Argument] = [_TYPES[kind](0) for kind, _ in kernel.settings.values()]
            for tensor in kernel.pointers:
                assert tensor.buffer is not None
                arguments += [tensor.buffer, np.int32(tensor.offset)]
            launch = program.launch(names[kernel.source], arguments, kernel.workers)
            for position, (name, (kind, _)) in enumerate(kernel.settings.items()):
                self._bindings.setdefault(name, []).append((launch, position, _TYPES[kind]))
            launches.append(launch)
        return launches


def _is_fixed(node: Node) -> bool:
    return node.operation in ("variable", "array")


def _kept(kernels: Sequence[Kernel], fixed: set[Tensor]) -> list[Kernel]:
    """The kernels whose results depend on `fixed` tensors alone."""
    kept = []
    for kernel in kernels:
        if not kernel.settings and kernel.pointers.keys() - kernel.written <= fixed:
            kept.append(kernel)
            fixed |= kernel.written
    return kept


def _check_order(kernels: Sequence[Kernel], variables: set[Tensor]) -> None:
    overwritten: set[Tensor] = set()
    for kernel in kernels:
        if not overwritten.isdisjoint(kernel.pointers):
            raise ValueError("an update reads a variable of another shape that is updated too")
        overwritten |= kernel.written & variables
