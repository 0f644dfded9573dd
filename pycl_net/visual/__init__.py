"""Pictures and pages of what a net sees and does."""

from pycl_net.visual.report import Report
from pycl_net.visual.tensorboard import TensorBoard

__all__ = ["Report", "TensorBoard"]
