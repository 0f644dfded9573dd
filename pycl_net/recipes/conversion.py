"""Write a model file again in another format. No device is needed."""

import logging
from dataclasses import replace
from pathlib import Path

from pycl_net.atomic import as_path, set_aside, write_atomically
from pycl_net.data.request import AnyPath
from pycl_net.errors import NetError, SettingError
from pycl_net.formats import deepcl_weights, models
from pycl_net.recipes.outputs import checked_output

logger = logging.getLogger("pycl_net")


def convert(
    source: AnyPath,
    target: AnyPath,
    *,
    input_shape: tuple[int, ...] | None = None,
    dat_version: int | None = None,
) -> None:
    """The target's suffix says which format. A file that is there already is moved aside."""
    suffix = Path(target).suffix.lower()
    if suffix not in models.SUFFIXES:
        raise SettingError(
            f"{target} does not say which format; end it in .safetensors, .onnx or .dat"
        )
    if dat_version is not None and suffix != ".dat":
        raise SettingError(f"--dat-version cannot be used with {target}; leave it out")
    model, path = models.read(as_path(source), input_shape), checked_output("the target", target)
    if suffix == ".dat":
        try:
            content = deepcl_weights.encode(model, version=dat_version or 3)
        except NetError as error:
            raise NetError(f"{source}: {error}") from None
        if any(name != str(number) for number, name in enumerate(model.classes or ())):
            logger.warning("DeepCL's format has no class names; they become numbers, from 0")
    else:
        content = models.encode(Path(target), replace(model, progress=None))
    set_aside([path])
    write_atomically(path, *content)
