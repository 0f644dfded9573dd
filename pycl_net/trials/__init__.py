"""Try a device out: prove that it computes rightly, and find the kernels that suit it."""

from pycl_net.trials.winners import tuned_target

__all__ = ["tuned_target"]
