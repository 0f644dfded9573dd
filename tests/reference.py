"""PyTorch's version of a list of layers, a loss or an optimizer, from their settings alone.

The tests and the benchmark share it. It never sees a graph, nor how blocks are spelled out.
"""

import dataclasses
import math

import numpy as np
import torch
from torch import nn
from torch.nn import functional

import pycl_net as pn


class Formula(nn.Module):
    def __init__(self, formula):
        super().__init__()
        self.formula = formula

    def forward(self, x):
        return self.formula(x)


class Sum(nn.ModuleList):
    def forward(self, x):
        return self[0](x) + self[1](x)


class Joined(nn.ModuleList):
    def forward(self, x):
        return torch.cat([branch(x) for branch in self], 1)


ACTIVATIONS = {
    "linear": nn.Identity,
    "relu": nn.ReLU,
    "tanh": nn.Tanh,
    "sigmoid": nn.Sigmoid,
    "scaledtanh": lambda: Formula(lambda x: 1.7159 * torch.tanh(0.66667 * x)),
    "elu": nn.ELU,
    "leakyrelu": nn.LeakyReLU,
    "relu6": nn.ReLU6,
    "gelu": nn.GELU,
    "silu": nn.SiLU,
    "hardswish": nn.Hardswish,
    "erf": lambda: Formula(torch.erf),
}


class Reference(nn.Sequential):
    """The net that `layers` describe, holding `weights` as `Net.weights` gives them."""

    def __init__(self, layers, weights, dtype=torch.float64):
        first, *rest = layers
        super().__init__(*_chain(rest, torch.zeros(1, first.channels, first.height, first.width)))
        self.names = list(weights)
        self.to(dtype).set_weights(weights)

    def tensors(self):
        """PyTorch orders its tensors as pycl_net promises to, so they pair up by position."""
        own = [item for item in self.state_dict().items() if "num_batches" not in item[0]]
        assert [name.split(".")[-1] for name, _ in own] == [n.split(".")[-1] for n in self.names]
        return {name: tensor for name, (_, tensor) in zip(self.names, own, strict=True)}

    def weights(self):
        return {name: tensor.cpu().numpy().copy() for name, tensor in self.tensors().items()}

    def set_weights(self, weights):
        for name, tensor in self.tensors().items():
            assert tensor.shape == weights[name].shape, name
            tensor.copy_(torch.from_numpy(weights[name]))


def _chain(layers, probe):
    """`probe` is one example of the input, from which each layer learns its shape."""
    chain = nn.Sequential()
    for layer in layers:
        assert not layer.inputs, "write branches as Residual or Branches"
        module = _module(layer, probe).eval()
        if layer.frozen:
            module.requires_grad_(False)
            module.train = lambda mode=True: None
        chain.append(module)
        with torch.no_grad():
            probe = module(probe)
    return chain


def _module(layer, probe):
    match layer:
        case pn.Residual():
            return _residual(layer, probe)
        case pn.Branches():
            return Joined(_chain(branch, probe) for branch in layer.branches)
        case pn.Convolution() | pn.DepthwiseConvolution():
            channels = probe.shape[1]
            filters, groups = (getattr(layer, name, channels) for name in ("filters", "groups"))
            geometry = layer.size, layer.stride, layer.padding, layer.dilation
            return nn.Conv2d(channels, filters, *geometry, groups, layer.bias)
        case pn.Dense():
            return nn.Sequential(nn.Flatten(), nn.Linear(probe.numel(), layer.outputs, layer.bias))
        case pn.BatchNorm():
            kind = nn.BatchNorm2d if probe.ndim == 4 else nn.BatchNorm1d
            return kind(probe.shape[1], layer.eps, layer.momentum)
    return _without_weights(layer)


def _without_weights(layer):
    match layer:
        case pn.Activation():
            return ACTIVATIONS[layer.function]()
        case pn.MaxPool() | pn.AveragePool():
            kind = nn.MaxPool2d if isinstance(layer, pn.MaxPool) else nn.AvgPool2d
            return kind(layer.size, layer.stride, layer.padding)
        case pn.GlobalAveragePool():
            return nn.AdaptiveAvgPool2d(1)
        case pn.Upsample():
            return nn.Upsample(scale_factor=tuple(map(float, layer.factor)))
        case pn.Dropout(rescale=True):
            return nn.Dropout(layer.rate)
        case pn.Normalization():
            centre, scale = (np.reshape(part, (-1, 1, 1)) for part in (layer.centre, layer.scale))
            return Formula(lambda x: (x - x.new_tensor(centre)) * x.new_tensor(scale))
    raise ValueError(f"PyTorch has no counterpart of {layer!r}")


def _residual(layer, probe):
    body = _chain(layer.body, probe)
    shape = body(probe).shape
    if shape == probe.shape:
        return Sum([body, nn.Identity()])
    stride = [math.prod(axis) for axis in zip((1, 1), *_strides(body), strict=True)]
    projection = nn.Conv2d(probe.shape[1], shape[1], 1, stride, bias=False)
    return Sum([body, nn.Sequential(projection, nn.BatchNorm2d(shape[1]))])


def _strides(module):
    """Those along one path through the module."""
    if isinstance(module, nn.Sequential):
        return [stride for child in module for stride in _strides(child)]
    if isinstance(module, nn.ModuleList):
        return _strides(module[0])
    return [module.stride] if hasattr(module, "stride") else []


def loss_of(loss, outputs, y):
    outputs, y = outputs.flatten(1), torch.as_tensor(y)
    if isinstance(loss, pn.CrossEntropy):
        weight = loss.class_weights and outputs.new_tensor(loss.class_weights)
        y = y if y.ndim == 1 else y.to(outputs.dtype)
        return functional.cross_entropy(outputs, y, weight, label_smoothing=loss.label_smoothing)
    y = y.to(outputs.dtype).reshape(outputs.shape)
    if isinstance(loss, pn.BinaryCrossEntropy):
        return functional.binary_cross_entropy_with_logits(outputs, y)
    y = (y - y.new_tensor(loss.centre)) / y.new_tensor(loss.spread)
    if isinstance(loss, pn.Huber):
        return functional.huber_loss(outputs, y, delta=loss.delta)
    return functional.mse_loss(outputs, y)


def predictions_of(loss, outputs):
    outputs = outputs.flatten(1)
    if isinstance(loss, pn.CrossEntropy):
        return outputs.softmax(1)
    if isinstance(loss, pn.BinaryCrossEntropy):
        return outputs.sigmoid()
    return outputs * outputs.new_tensor(loss.spread) + outputs.new_tensor(loss.centre)


def optimizer_of(optimizer, module, **options):
    settings = dataclasses.asdict(optimizer)
    rate = settings.pop("learning_rate")
    kind = getattr(torch.optim, type(optimizer).__name__)
    return kind(module.parameters(), rate, **settings, **options)


def relative_error(ours, theirs):
    """By norm. It is NaN, which fails every comparison, if either side holds one."""
    ours, theirs = np.asarray(ours, np.float64), np.asarray(theirs, np.float64)
    difference = np.linalg.norm(ours.reshape(theirs.shape) - theirs)
    return difference / (np.linalg.norm(theirs) + 1e-30)
