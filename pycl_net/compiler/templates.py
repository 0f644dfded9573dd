"""Render the Mako templates of `cl_kernels`."""

import functools
import math
from importlib import resources
from typing import Any

from mako.lookup import TemplateLookup

from pycl_net.compiler.layout import Point, pieces, round_up

_HELPERS = {
    "Point": Point,
    "pieces": pieces,
    "round_up": round_up,
    "prod": math.prod,
    "env": __import__("os").environ,
}


@functools.cache
def _lookup() -> TemplateLookup:
    folder = str(resources.files("cl_kernels"))
    return TemplateLookup([folder], strict_undefined=True, filesystem_checks=False)


def render(name: str, /, **values: Any) -> str:
    return str(_lookup().get_template(f"{name}.mako").render(**_HELPERS, **values))
