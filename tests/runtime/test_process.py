"""Importing, forking, exiting and running short, each in a process of its own."""

import os
import subprocess
import sys

import pytest

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="relies on how Linux works")

BUSY = """
device = Device({number})
buffer, result = device.allocate(64 * 2**20), np.empty(4, np.float32)
device.build('''kernel void dawdle(global volatile float *x) {{
    for (int i = 0; i < 500000000; i++) x[i % 1024] += 1.0f;
}}''').launch("dawdle", [buffer], 1)()
pending = device.read(buffer, result, wait=False)
assert not pending.done
"""

FORK = """
import warnings
warnings.simplefilter("ignore", DeprecationWarning)  # Python warns of forking with threads
if os.fork() == 0:
    import signal
    signal.alarm(10)
    for use in (Device, list_devices, device.finish, pending.wait, lambda: count_to_four(device)):
        try:
            use()
        except DeviceError as error:
            print(error)
    sys.exit()
assert os.wait()[1] == 0
count_to_four(device)
"""


def test_importing_makes_no_opencl_call():
    code = "import pyopencl; del pyopencl.get_platforms; import pycl_net, pycl_net.runtime"
    subprocess.run([sys.executable, "-c", code], check=True)


@needs_linux
def test_with_no_driver_the_error_says_what_to_install(run_python, tmp_path):
    code = """
        from pycl_net.runtime import environment
        environment._intel_library = lambda: None
        assert list_devices() == []
        try:
            Device()
        except DeviceError as error:
            print(error)
    """
    output = run_python(code, OCL_ICD_VENDORS=str(tmp_path)).stdout
    assert "No OpenCL device was found" in output
    assert "install PoCL" in output


def test_exit_with_work_pending(each_device, run_python):
    assert run_python(BUSY.format(number=each_device.record.number)).stderr == ""


@needs_fork
def test_a_forked_child_is_refused_and_can_exit(each_device, run_python):
    output = run_python(BUSY.format(number=each_device.record.number) + FORK).stdout
    assert output.count("forked after OpenCL started") == 5


@needs_fork
def test_a_child_forked_before_opencl_starts_can_use_it(run_python):
    run_python("""
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        if os.fork() == 0:
            count_to_four(Device())
        else:
            assert os.wait()[1] == 0
    """)


@needs_linux
def test_running_out_of_memory_is_an_error_not_a_crash(each_device, run_python):
    code = f"""
        import resource
        device = Device({each_device.record.number})
        with open("/proc/self/statm") as status:
            in_use = int(status.read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**27, resource.RLIM_INFINITY))
        try:
            device.allocate(2**28)
        except DeviceError as error:
            print(error)
    """
    assert "out of memory: 268,435,456 more bytes" in run_python(code).stdout
