"""Examples and their labels, from arrays, files and named data sets. Knows nothing of OpenCL."""

from pycl_net.data.arrays import as_examples, as_targets
from pycl_net.data.conforming import conform
from pycl_net.data.dataset import Dataset
from pycl_net.data.on_demand import Examples
from pycl_net.data.preparation import ImagePreparation, Preparation, TablePreparation
from pycl_net.data.presets import PRESETS, load_preset
from pycl_net.data.readers import Splits, load_dataset, load_splits
from pycl_net.data.splits import folds, split

__all__ = [
    "PRESETS",
    "Dataset",
    "Examples",
    "ImagePreparation",
    "Preparation",
    "Splits",
    "TablePreparation",
    "as_examples",
    "as_targets",
    "conform",
    "folds",
    "load_dataset",
    "load_preset",
    "load_splits",
    "split",
]
