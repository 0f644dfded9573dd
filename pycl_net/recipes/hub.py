"""Find a pretrained net: a model file, a folder of timm's, or a name on the Hugging Face Hub."""

import logging
import re
from dataclasses import replace
from pathlib import Path

from pycl_net.atomic import as_path
from pycl_net.data.request import AnyPath
from pycl_net.errors import NetError
from pycl_net.formats import models, timm
from pycl_net.formats.model import Model

logger = logging.getLogger("pycl_net")

_EXAMPLE = "timm/resnet18.a1_in1k"


def find_model(name: AnyPath, input_shape: tuple[int, ...] | None = None) -> Model:
    path = as_path(name)
    if path.is_file():
        return replace(models.read(path, input_shape), position=None, progress=None)
    folder = path if path.is_dir() else None
    is_name = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", str(name)) and path.suffix not in models.SUFFIXES
    if folder is None and not is_name:
        raise NetError(
            f"{name} does not exist; give a model file, a folder, or a name such as {_EXAMPLE}"
        )

    def file(called: str) -> Path:
        return _fetch(str(name), called) if folder is None else folder / called

    model = timm.read_configuration(file(timm.CONFIGURATION))
    return replace(model, weights=timm.read_weights(file(timm.WEIGHTS), model))


def _fetch(name: str, file: str) -> Path:
    try:
        import huggingface_hub as hub
    except ImportError:
        raise NetError(
            f"fetching {name} needs huggingface_hub; run `pip install huggingface_hub`, or install "
            "pycl-net with its `pretrained` extra"
        ) from None
    try:
        # What was fetched before is used as it is, so that a run can be repeated, and offline too.
        if isinstance(cached := hub.try_to_load_from_cache(name, file), str):
            return Path(cached)
        logger.info("Fetching %s of %s from the Hugging Face Hub", file, name)
        return Path(hub.hf_hub_download(name, file))
    except Exception as error:  # its HTTP library's errors pass through it
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0]
        raise NetError(
            f"{name} is no file here, and its {file} could not be fetched from Hugging Face. "
            f"Check the name, which is like {_EXAMPLE}, and the connection; or copy its "
            f"{timm.CONFIGURATION} and {timm.WEIGHTS} to a folder, and give that ({reason})"
        ) from error
