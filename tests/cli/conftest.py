"""Small IDX files, and the commands in this process or in their own."""

import struct
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from pycl_net.cli import net, predict, train

COMMANDS = {"pycl-train": train.main, "pycl-predict": predict.main, "pycl-net": net.main}


def _write_idx(path, array):
    code = {"uint8": 0x08, "float32": 0x0D}[array.dtype.name]
    header = struct.pack(f">2xBB{array.ndim}I", code, array.ndim, *array.shape)
    Path(path).write_bytes(header + array.astype(array.dtype.newbyteorder(">")).tobytes())


@pytest.fixture
def write_set():
    def write(name, x, y=None):
        _write_idx(f"{name}-images-idx3-ubyte", x)
        if y is not None:
            _write_idx(f"{name}-labels-idx1-ubyte", y)
        return f"{name}-images-idx3-ubyte"

    return write


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, write_set):
    """The working folder, with sets `a` and `b` of noisy images whose bright row is their class."""
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    for name, count in ("a", 96), ("b", 30):
        y = np.arange(count, dtype=np.uint8) % 3
        x = random.integers(0, 100, (count, 6, 6), np.uint8)
        x[np.arange(count), 2 * y] += 150
        write_set(name, x, y)
    return tmp_path


@pytest.fixture
def run():
    def invoke(command, *arguments, status=0, stdin=None):
        result = CliRunner().invoke(COMMANDS[command], arguments, stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


@pytest.fixture
def start():
    """Starts an installed command, and ends it with the test."""
    processes = []

    def launch(command, *arguments, **streams):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        path = Path(sysconfig.get_path("scripts"), command)
        processes.append(subprocess.Popen([path, *arguments], text=True, **streams))
        return processes[-1]

    yield launch
    for process in processes:
        with process:
            process.kill()
