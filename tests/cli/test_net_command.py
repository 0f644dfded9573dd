from dataclasses import replace
from importlib.metadata import version

import pytest

import pycl_net as pn


@pytest.mark.parametrize("command", ["pycl-train", "pycl-predict", "pycl-net"])
def test_version(run, command):
    assert run(command, "--version").stdout == f"pycl-net {version('pycl-net')}\n"


def test_devices_has_a_row_for_each(run):
    _, *rows = run("pycl-net", "devices").stdout.splitlines()
    for row, device in zip(rows, pn.list_devices(), strict=True):
        assert row.split()[0] == str(device.number)
        assert device.platform in row


def test_with_no_working_device_it_says_why_and_what_to_install(run, monkeypatch):
    broken = replace(pn.list_devices()[0], diagnosis="it aborted")
    monkeypatch.setattr("pycl_net.cli.net.list_devices", lambda: [broken])
    messages = run("pycl-net", "devices", status=2).stderr
    assert "it aborted" in messages
    assert "driver" in messages
