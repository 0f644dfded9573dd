"""Layers, losses and the netdef language. They add operations to a graph, and know no device."""

from pycl_net.layers.activations import ACTIVATIONS, Activation, Clip, LeakyReLU, Softmax
from pycl_net.layers.base import KEYS, Context, Layer, Parameter, Peers, Randomness
from pycl_net.layers.branches import Add, Branches, Concatenate, Multiply, Residual
from pycl_net.layers.detection import Detection
from pycl_net.layers.initializers import INITIALIZERS, USUAL_INITIALIZER, initial_weights
from pycl_net.layers.inputs import Input, Normalization
from pycl_net.layers.language import netdef, register_activation
from pycl_net.layers.losses import (
    SCORE_FIELDS,
    TARGETS,
    BinaryCrossEntropy,
    CrossEntropy,
    Huber,
    Loss,
    Score,
    SquaredError,
)
from pycl_net.layers.shaping import Pad, Reshape
from pycl_net.layers.spatial import AveragePool, GlobalAveragePool, MaxPool, Upsample
from pycl_net.layers.stack import Row, Stack
from pycl_net.layers.stochastic import Dropout, RandomPatch, RandomTranslation
from pycl_net.layers.weighted import BatchNorm, Convolution, Dense, DepthwiseConvolution

__all__ = [
    "ACTIVATIONS",
    "INITIALIZERS",
    "KEYS",
    "SCORE_FIELDS",
    "TARGETS",
    "USUAL_INITIALIZER",
    "Activation",
    "Add",
    "AveragePool",
    "BatchNorm",
    "BinaryCrossEntropy",
    "Branches",
    "Clip",
    "Concatenate",
    "Context",
    "Convolution",
    "CrossEntropy",
    "Dense",
    "DepthwiseConvolution",
    "Detection",
    "Dropout",
    "GlobalAveragePool",
    "Huber",
    "Input",
    "Layer",
    "LeakyReLU",
    "Loss",
    "MaxPool",
    "Multiply",
    "Normalization",
    "Pad",
    "Parameter",
    "Peers",
    "RandomPatch",
    "RandomTranslation",
    "Randomness",
    "Reshape",
    "Residual",
    "Row",
    "Score",
    "Softmax",
    "SquaredError",
    "Stack",
    "Upsample",
    "initial_weights",
    "netdef",
    "register_activation",
]
