"""Fixtures and settings for all tests."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from pycl_net.runtime import Device, list_devices

CHECKOUT = Path(__file__).resolve().parent.parent
CPU_PLATFORMS = {"intel": "Intel(R) OpenCL", "pocl": "Portable Computing Language"}

# Out of the user's home, but kept between runs, since compiling is most of a cold run.
for variable in ("XDG_CACHE_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
    os.environ[variable] = str(CHECKOUT / ".pytest_cache" / "home")

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def device():
    return Device()


@pytest.fixture(scope="session", params=CPU_PLATFORMS)
def each_device(request):
    """Each CPU runtime in turn. One that is installed but broken fails the test."""
    platform = CPU_PLATFORMS[request.param]
    for record in list_devices():
        if record.platform == platform and not record.is_gpu and not record.is_old_pocl:
            return Device(record.number)
    pytest.skip(f"the {platform} runtime is not installed")


@pytest.fixture(scope="session")
def shared():
    """Data sets too large for the repository."""
    folder = CHECKOUT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("there is no folder of large data sets at ../shared")
    return folder
