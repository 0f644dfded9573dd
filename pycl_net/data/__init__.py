"""Examples and their labels, from arrays, files and named data sets. Knows nothing of OpenCL."""

from pycl_net.data.arrays import as_examples, as_targets
from pycl_net.data.dataset import Dataset
from pycl_net.data.on_demand import Examples
from pycl_net.data.presets import PRESETS, load_preset
from pycl_net.data.readers import load_dataset

__all__ = [
    "PRESETS",
    "Dataset",
    "Examples",
    "as_examples",
    "as_targets",
    "load_dataset",
    "load_preset",
]
