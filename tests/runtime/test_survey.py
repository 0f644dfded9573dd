"""Proving devices in a subprocess."""

import sys

import pytest

from pycl_net.errors import DeviceError
from pycl_net.runtime import Device, cache, list_devices, survey

ABORT = "import os; print('no linker', flush=True); os.abort()"
NO_CORE_FILE = "import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); "


@pytest.fixture
def use_probe(each_device, monkeypatch, tmp_path):
    """Start from an empty cache. Each call stands for a new process with another probe."""
    monkeypatch.setattr(cache, "folder", lambda: tmp_path)
    real_probe = survey.PROBE_COMMAND

    def use(code=None):
        command = (sys.executable, "-c", code) if code else real_probe
        monkeypatch.setattr(survey, "PROBE_COMMAND", command)
        survey.diagnose.cache_clear()

    yield use
    survey.diagnose.cache_clear()


@pytest.fixture
def abort():
    return ABORT if sys.platform == "win32" else NO_CORE_FILE + ABORT


def test_a_failure_is_explained_and_forgotten_but_a_proof_is_kept(each_device, use_probe, abort):
    number = each_device.record.number
    use_probe(abort)
    with pytest.raises(DeviceError, match=r"(?s)crashed.*no linker"):
        Device(number)
    assert not any(record.working for record in list_devices())

    use_probe()
    assert Device(number).record == each_device.record

    use_probe(abort)
    assert [record.number for record in list_devices() if record.working] == [number]


def test_a_driver_that_hangs_is_given_up_on(each_device, use_probe, monkeypatch):
    use_probe("import time; time.sleep(60)")
    monkeypatch.setattr(survey, "PROBE_SECONDS", 0.2)
    with pytest.raises(DeviceError, match="did not finish"):
        Device(each_device.record.number)


def test_a_real_compiler_failure_is_diagnosed(each_device, use_probe, monkeypatch, tmp_path):
    use_probe()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PYOPENCL_BUILD_OPTIONS", "-Dblock=42")
    with pytest.raises(DeviceError, match=r"(?s)failed.*expected identifier"):
        Device(each_device.record.number)


def test_a_driver_that_miscomputes_is_refused(each_device, use_probe):
    use_probe(
        "import runpy; from pycl_net.compiler.formulas import ELEMENTWISE;"
        "ELEMENTWISE['tanh'] = '1.001f * tanh({0})';"
        "runpy.run_module('pycl_net.trials', run_name='__main__')"
    )
    with pytest.raises(DeviceError, match="results are wrong"):
        Device(each_device.record.number)
    assert Device(each_device.record.number, proven=False).record == each_device.record
