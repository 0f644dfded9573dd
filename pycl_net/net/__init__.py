"""Layers with their weights on a device."""

from pycl_net.net.members import Member
from pycl_net.net.net import Net, load
from pycl_net.net.runner import EXAMPLES, Scored

__all__ = ["EXAMPLES", "Member", "Net", "Scored", "load"]
