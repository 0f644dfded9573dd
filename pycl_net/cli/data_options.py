"""The options that say what the data is and how to read it."""

from pycl_net.cli.options import COUNT, option
from pycl_net.data import PRESETS

DATA_OPTIONS = [
    option("--train", str, "PATH", "Training examples. Their labels are found beside them."),
    option("--validate", str, "PATH", "Examples to measure after each epoch."),
    option("--dataset", str, "NAME", f"In place of both: {', '.join(PRESETS)}."),
    option("--data-dir", str, "DIR", "Where that set's files are. Default: download them."),
    option("--num-train", COUNT, "N", "Use the first N training examples."),
    option("--num-validate", COUNT, "N", "Use the first N validation examples."),
]
