"""Training with other OpenCL libraries, on the same device. Their nets are translated from
PyTorch's, layer by layer."""

import ctypes
import os
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import numpy as np
import pyopencl as cl

import pycl_net as pn
from benchmarks.runner import MOMENTUM, Runner, torch_module
from benchmarks.workloads import Job
from pycl_net.recipes.workloads import Weights
from pycl_net.runtime.scan import scan


class _Peer(Runner):
    def __init__(self, job: Job, device: str | None) -> None:
        record = pn.Device(device).record
        self.description = f"{version(type(self).__name__.lower())} on {record}"
        self._x, self._y = job.workload.batch()
        self._source, self._device = torch_module(job), scan()[record]
        self._names = [name for name in self._source.names if ".running_" not in name]
        self._shapes = [tuple(tensor.shape) for tensor in self._source.parameters()]
        self._trained: list[Any] = []

    def weights(self) -> Weights:
        arrays = map(self._read, self._trained, self._shapes)
        return dict(zip(self._names, arrays, strict=True))

    def _read(self, tensor: Any, shape: tuple[int, ...]) -> Any:
        raise NotImplementedError


def _arrays(module: Any) -> list[Any]:
    return [tensor.detach().numpy() for tensor in module.parameters()]


class Tinygrad(_Peer):
    """With its JIT. Set BEAM=2 in the environment to let it search for kernels too."""

    def __init__(self, job: Job, device: str | None) -> None:
        super().__init__(job, device)
        os.environ["DEV"] = "CL"
        import tinygrad
        from tinygrad.runtime import ops_cl

        # By itself it looks only at the first platform.
        ops_cl.CLDevice.device_ids = [ctypes.cast(self._device.int_ptr, ops_cl.cl.cl_device_id)]
        self._tinygrad, self._statistics = tinygrad, []
        forward = self._translate(self._source)
        self._optimizer = tinygrad.nn.optim.SGD(self._trained + self._statistics, 0.0, MOMENTUM)

        def step(x: Any, y: Any) -> Any:
            with tinygrad.Context(TRAINING=1):
                self._optimizer.zero_grad()
                loss = forward(x).flatten(1).sparse_categorical_crossentropy(y).backward()
                return loss.realize(*self._optimizer.schedule_step())

        self._step = tinygrad.TinyJit(step)

    def run(self) -> Any:
        tensor = self._tinygrad.Tensor
        return self._step(tensor(self._x), tensor(self._y.astype(np.int32))).item()

    def set_rate(self, rate: float) -> None:
        self._optimizer.lr.assign(self._tinygrad.Tensor([rate])).realize()

    def _read(self, tensor: Any, shape: tuple[int, ...]) -> Any:
        return tensor.numpy()

    def _translate(self, module: Any) -> Callable[[Any], Any]:
        kind, children = type(module).__name__, [self._translate(x) for x in module.children()]
        own = [] if children else [self._tinygrad.Tensor(x).realize() for x in _arrays(module)]
        self._trained += own
        if kind.startswith("BatchNorm"):
            norm = self._tinygrad.nn.BatchNorm(module.num_features)
            norm.weight, norm.bias = own
            self._statistics += norm.running_mean, norm.running_var
            return norm
        if kind in ("ReLU", "Tanh", "Sigmoid"):
            return lambda x: getattr(x, kind.lower())()
        window = {name: getattr(module, name, None) for name in ("stride", "padding")}
        return {
            "Reference": lambda x: x.sequential(children),
            "Sequential": lambda x: x.sequential(children),
            "Sum": lambda x: children[0](x) + children[1](x),
            "Identity": lambda x: x,
            "Flatten": lambda x: x.flatten(1),
            "Linear": lambda x: x.linear(own[0].T, *own[1:]),
            "Conv2d": lambda x: x.conv2d(*own, groups=module.groups, **window),
            "MaxPool2d": lambda x: x.max_pool2d(module.kernel_size, **window),
            "AvgPool2d": lambda x: x.avg_pool2d(module.kernel_size, **window),
            "AdaptiveAvgPool2d": lambda x: x.mean((2, 3), keepdim=True),
        }[kind]


class Netcl(_Peer):
    def __init__(self, job: Job, device: str | None) -> None:
        super().__init__(job, device)
        from netcl import autograd, nn, optim
        from netcl.core.tensor import Tensor

        self._autograd, self._nn, self._upload = autograd, nn, Tensor.from_host
        self._queue = cl.CommandQueue(cl.Context([self._device]))
        self._net = nn.Sequential(*self._translate(self._source), nn.Flatten())
        self._optimizer = optim.SGD(self._trained, 1, MOMENTUM)
        self.set_rate(0)
        self._targets = np.eye(self._shapes[-1][0], dtype=np.float32)[self._y]

    def run(self) -> Any:
        autograd, tape = self._autograd, self._autograd.Tape(retain_grads=False)
        x, y = (autograd.tensor(self._upload(self._queue, z)) for z in (self._x, self._targets))
        autograd.set_current_tape(tape)
        loss = autograd.cross_entropy(self._net(x), y)
        autograd.set_current_tape(None)
        tape.backward(loss)
        self._optimizer.step()
        self._optimizer.zero_grad()
        return float(loss.value.to_host()[0])

    def set_rate(self, rate: float) -> None:
        self._optimizer.lr = rate

    def _read(self, tensor: Any, shape: tuple[int, ...]) -> Any:
        return tensor.to_host().T if len(shape) == 2 else tensor.to_host()

    def _translate(self, module: Any) -> list[Any]:
        """One flat list where it can be, in which netcl fuses neighbours."""
        nn, kind = self._nn, type(module).__name__
        children = [self._translate(child) for child in module.children()]
        if kind in ("Reference", "Sequential"):
            return [layer for child in children for layer in child]
        if kind == "Sum":
            body, shortcut = (nn.Sequential(*child) for child in children)
            return [lambda x: self._autograd.add(body(x), shortcut(x))]
        if kind == "MaxPool2d":
            # It has no padded pool. After a ReLU, zeros do as well.
            margin, pool = module.padding[0], nn.MaxPool2d(module.kernel_size[0], module.stride[0])
            return [lambda x: self._autograd.pad2d(x, margin), pool] if margin else [pool]
        if not (arrays := _arrays(module)):
            return [getattr(nn, kind.replace("AdaptiveAvg", "GlobalAvg"))()]
        layer, names = self._weighted(module, kind)
        for name, array in zip(names, arrays, strict=False):
            self._trained.append(getattr(layer, name))
            self._trained[-1].write(np.ascontiguousarray(array.T if array.ndim == 2 else array))
        return [layer]

    def _weighted(self, module: Any, kind: str) -> tuple[Any, tuple[str, str]]:
        nn, queue, bias = self._nn, self._queue, module.bias is not None
        if kind.startswith("BatchNorm"):
            return nn.BatchNorm2d(queue, module.num_features), ("gamma", "beta")
        if kind == "Linear":
            layer = nn.Linear(queue, module.in_features, module.out_features, bias)
        else:
            window = module.kernel_size[0], module.stride[0], module.padding[0], bias
            channels = module.in_channels, module.out_channels
            if 1 < module.groups == channels[0] == channels[1]:
                layer = nn.DepthwiseConv2d(module.groups, *window, queue=queue)
            else:
                layer = nn.Conv2d(queue, *channels, *window, groups=module.groups)
        return layer, ("weight", "bias")
