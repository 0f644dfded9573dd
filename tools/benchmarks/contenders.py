"""The same work on each side. Each library is imported only in the process that uses it."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import pycl_net as pn
from benchmarks.machine import CORES
from benchmarks.opencl_peers import Netcl, Tinygrad
from benchmarks.runner import MOMENTUM, Profile, Runner, torch_module
from benchmarks.workloads import Job
from pycl_net.recipes.workloads import Weights

OURS, PYTORCH, ONNX_RUNTIME = "pycl_net", "PyTorch", "ONNX Runtime"
CUDA, TINYGRAD, NETCL = "PyTorch CUDA", "tinygrad", "netcl"
GPU_PEERS = CUDA, TINYGRAD, NETCL
"""These are left out, with a message, where they do not run or get wrong numbers."""


class _Ours(Runner):
    def __init__(self, job: Job, device: str | None) -> None:
        workload = job.workload
        self._x, self._y = workload.batch()
        self._net = pn.Net(workload.layers, device=pn.Device(device), weights=workload.weights())
        self._training, self.description = job.training, str(self._net.device)
        if job.training:
            self._trainer = pn.Trainer(self._net, pn.SGD(0, MOMENTUM), workload.batch_size)

    def run(self) -> Any:
        if self._training:
            return float(self._trainer.step(self._x, self._y))
        return self._net.predict(self._x)

    def set_rate(self, rate: float) -> None:
        self._trainer.learning_rate = rate

    def weights(self) -> Weights:
        return self._net.weights()

    def profile(self) -> Profile:
        plans = self._trainer.plans(self._y) if self._training else self._net.plans()
        return [
            (label, float(seconds))
            for plan in plans
            for label, seconds in zip(
                plan.labels, np.min([plan.profile() for _ in range(5)], 0), strict=True
            )
        ]


class _PyTorch(Runner):
    def __init__(self, job: Job, channels_last: bool, compiled: bool, device: str = "cpu") -> None:
        import torch
        from reference import optimizer_of

        # Hundreds of steps on one batch leave denormal velocities, which real training would not.
        torch.set_flush_denormal(True)
        torch.set_num_threads(CORES)
        # Plain float32, as on our side.
        torch.backends.cudnn.allow_tf32, torch.backends.cudnn.benchmark = False, True
        self._torch, self._training, self._device = torch, job.training, device
        self._format = torch.channels_last if channels_last else torch.contiguous_format
        self._x, self._y = job.workload.batch()
        self._module = torch_module(job).to(device, memory_format=self._format)
        self._forward = torch.compile(self._module) if compiled else self._module
        if job.training:
            self._optimizer = optimizer_of(pn.SGD(0, MOMENTUM), self._module, fused=True)
        hardware = torch.cuda.get_device_name() if device == "cuda" else f"{CORES} threads"
        self.description = f"{torch.__version__}, {hardware}"

    def run(self) -> Any:
        torch = self._torch
        x = torch.from_numpy(self._x).to(self._device, memory_format=self._format)
        if not self._training:
            with torch.inference_mode():
                return self._forward(x).flatten(1).softmax(1).cpu().numpy()
        self._optimizer.zero_grad()
        outputs = self._forward(x).flatten(1)
        labels = torch.from_numpy(self._y).to(self._device)
        loss = torch.nn.functional.cross_entropy(outputs, labels)
        loss.backward()
        self._optimizer.step()
        return loss.item()

    def set_rate(self, rate: float) -> None:
        self._optimizer.param_groups[0]["lr"] = rate

    def weights(self) -> Weights:
        return dict(self._module.weights())


def export(job: Job) -> None:
    """Write the file that ONNX Runtime reads, with every size fixed."""
    import torch

    module = torch.nn.Sequential(torch_module(job), torch.nn.Flatten(), torch.nn.Softmax(1)).eval()
    x = torch.from_numpy(job.workload.batch()[0])
    # The newer exporter needs further packages and many seconds, for the same operators.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(module, (x,), job.onnx_file, input_names=["x"], dynamo=False)


class _OnnxRuntime(Runner):
    def __init__(self, job: Job, threads: int) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = threads
        self._session = onnxruntime.InferenceSession(
            job.onnx_file, options, ["CPUExecutionProvider"]
        )
        self._feeds = {"x": job.workload.batch()[0]}
        self.description = onnxruntime.__version__

    def run(self) -> Any:
        return self._session.run(None, self._feeds)[0]


@dataclass(frozen=True)
class Contender:
    """A library at one of its settings."""

    library: str
    setting: str
    runner: Callable[..., Runner]
    arguments: tuple[Any, ...]


def line_up(job: Job, devices: tuple[str, ...], compiled: bool, peers: bool) -> list[Contender]:
    """Plain PyTorch comes first, since the others' numbers are checked against the first's."""
    layouts = ("contiguous", False), ("channels-last", True)
    contenders = [
        Contender(PYTORCH, layout + ", compiled" * compiles, _PyTorch, (channels_last, compiles))
        for compiles in sorted({False, compiled})
        for layout, channels_last in layouts
    ]
    if not job.training:
        # For very little work, waking a second thread costs more than it saves.
        contenders += [
            Contender(ONNX_RUNTIME, f"threads={threads}", _OnnxRuntime, (threads,))
            for threads in sorted({1, CORES})
        ]
    if peers:
        contenders += [
            Contender(CUDA, layout, _PyTorch, (channels_last, False, "cuda"))
            for layout, channels_last in layouts
        ]
    if peers and job.training:
        contenders += [
            Contender(library, device or "default", runner, (device,))
            for library, runner in ((TINYGRAD, Tinygrad), (NETCL, Netcl))
            for device in devices or (None,)
        ]
    return contenders + [
        Contender(OURS, device or "default", _Ours, (device,)) for device in devices or (None,)
    ]
