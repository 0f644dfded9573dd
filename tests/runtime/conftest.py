import os
import subprocess
import sys
import textwrap

import pytest

PRELUDE = """
import os, sys
import numpy as np
from pycl_net.errors import DeviceError
from pycl_net.runtime import Device, list_devices

def count_to_four(device):
    buffer, result = device.allocate(16), np.empty(4, np.int32)
    program = device.build("kernel void count(global int *x) {"
                           "x[get_global_id(0)] = get_global_id(0) + 1; }")
    program.launch("count", [buffer], 4)()
    device.read(buffer, result)
    assert result.tolist() == [1, 2, 3, 4]
"""


@pytest.fixture
def run_python(tmp_path):
    """Run code in a new process, whose cache is this test's own. It must end cleanly."""

    def run(code, **variables):
        environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
        for set_by_this_process in ("POCL_CACHE_DIR", "OCL_ICD_FILENAMES"):
            environment.pop(set_by_this_process, None)
        result = subprocess.run(
            [sys.executable, "-W", "error", "-c", PRELUDE + textwrap.dedent(code)],
            env=environment | variables,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        assert result.returncode == 0, result.stderr
        assert "Traceback" not in result.stderr
        return result

    return run
