"""The choices that tuning has found to be fastest, kept for each device and driver."""

import hashlib
import json
import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import platformdirs

from pycl_net.atomic import write_atomically
from pycl_net.compiler import Target
from pycl_net.runtime import Device

logger = logging.getLogger("pycl_net")


def path_for(device: Device) -> Path:
    name = hashlib.sha256(f"{device.fingerprint} {device.limits.compute_units}".encode())
    folder = platformdirs.user_cache_path("pycl-net", appauthor=False) / "tuning"
    return folder / f"{name.hexdigest()[:16]}.json"


def load(device: Device) -> dict[str, str]:
    """They are only names. One that the compiler does not offer is ignored."""
    path = path_for(device)
    try:
        return {key: str(name) for key, name in dict(json.loads(path.read_bytes())).items()}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError, TypeError) as error:
        logger.warning("Ignoring the tuning in %s: %s", path, error)
        return {}


def store(device: Device, winners: Mapping[str, str]) -> None:
    path = path_for(device)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, json.dumps(load(device) | dict(winners), indent=1).encode())


def forget(device: Device) -> None:
    path_for(device).unlink(missing_ok=True)


def tuned_target(device: Device) -> Target:
    return replace(Target.of(device.limits), tuned=load(device))
