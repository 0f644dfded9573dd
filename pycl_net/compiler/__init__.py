"""From a graph to a plan: fuse, choose kernels, place buffers. Knows nothing of layers."""

from pycl_net.compiler.feeding import Feeder
from pycl_net.compiler.footprint import buffer_sizes
from pycl_net.compiler.layout import Floats
from pycl_net.compiler.lowering import Pass
from pycl_net.compiler.plan import Plan, Results
from pycl_net.compiler.store import Store
from pycl_net.compiler.target import Target

__all__ = ["Feeder", "Floats", "Pass", "Plan", "Results", "Store", "Target", "buffer_sizes"]
