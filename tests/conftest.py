"""Fixtures and settings for all tests."""

import dataclasses
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from pycl_net.compiler import Target
from pycl_net.runtime import Device, list_devices
from pycl_net.runtime.scan import scan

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


def pytest_addoption(parser):
    parser.addoption(
        "--gpu-schedule",
        type=int,
        metavar="GROUP_SIZE",
        help="Give every net the GPU's schedule, with at most so many work-items in a group.",
    )


def pytest_configure(config):
    if size := config.getoption("--gpu-schedule"):
        Target.of = lambda limits: dataclasses.replace(Target.for_gpu(limits), group_size=size)


@pytest.fixture(scope="session")
def device():
    return Device()


def pytest_generate_tests(metafunc):
    if "each_device" in metafunc.fixturenames:
        gpus = ["gpu"] * any(record.is_gpu for record in scan())
        metafunc.parametrize("each_device", [*CPU_PLATFORMS, *gpus], indirect=True, scope="session")


@pytest.fixture(scope="session")
def each_device(request):
    """Each CPU runtime in turn, then a GPU. One that is installed but broken fails the test."""
    if request.param == "gpu":
        return Device(gpu_index=0)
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
