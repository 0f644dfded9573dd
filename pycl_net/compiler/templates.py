"""Render the Mako templates of `cl_kernels`."""

import functools
import marshal
import math
import sys
from importlib import resources
from types import ModuleType
from typing import Any

import mako
from mako.template import ModuleTemplate, Template

from pycl_net.compiler.layout import Point, joined, pieces, round_up
from pycl_net.compiler.transforms import product
from pycl_net.runtime import cache

_HELPERS = {each.__name__: each for each in (Point, joined, pieces, round_up, product, math.prod)}


class _Lookup:
    """How one template finds another. Compiling them takes a sixth of a short run, so the
    results are kept in the kernel cache, which unlike Mako's own survives damage."""

    @staticmethod
    def adjust_uri(name: str, relative_to: str) -> str:  # noqa: ARG004
        return name

    @staticmethod
    @functools.cache
    def get_template(name: str) -> Any:
        text = resources.files("cl_kernels").joinpath(name).read_text("utf-8")
        key = f"template\n{mako.__version__}\n{sys.version}\n{text}"
        if (code := cache.load(key)) is None:
            python = Template(text, uri=name, strict_undefined=True).code
            cache.store(key, code := marshal.dumps(compile(python, name, "exec")))
        module = ModuleType(name)
        exec(marshal.loads(code), vars(module))
        return ModuleTemplate(module, lookup=_Lookup)


def render(name: str, /, **values: Any) -> str:
    return str(_Lookup.get_template(f"{name}.mako").render(**_HELPERS, **values))
