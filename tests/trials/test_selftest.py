from pathlib import Path

import pytest
from click.testing import CliRunner

import cl_kernels
from pycl_net import graph
from pycl_net.cli.net import main
from pycl_net.compiler import Target, formulas, templates
from pycl_net.compiler.cpu import channel_lanes
from pycl_net.trials.cases import CASES
from pycl_net.trials.selftest import selftest


def test_the_report(device):
    result = CliRunner().invoke(main, ["selftest", "--quick"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert device.record.driver in result.stdout
    assert result.stdout.count("\nok ") == len(CASES)


def test_a_wrong_result_fails_and_names_its_kernels(monkeypatch):
    monkeypatch.setitem(formulas.ELEMENTWISE, "erf", "1.001f * erf({0})")
    result = CliRunner().invoke(main, ["selftest", "--quick"], catch_exceptions=False)
    assert result.exit_code == 1
    assert "FAILED  elementwise functions" in result.stdout
    assert "kernel: pack 3x2x3" in result.stdout
    assert result.stdout.endswith("1 failed.\n")


def test_the_cases_use_every_operation():
    graphs = [case.outputs() for case in CASES]
    graphs.append(channel_lanes.rewrite(graphs[-1], 8, 1))
    used = {node.operation for outputs in graphs for node in graph.ancestry(outputs)}
    assert formulas.ELEMENTWISE.keys() | formulas._FORMULAS.keys() <= used


@pytest.mark.parametrize("schedule", ["cpu", "gpu"])
def test_the_cases_use_every_template(device, schedule, monkeypatch):
    used, find = set(), templates._Lookup.get_template
    monkeypatch.setattr(templates._Lookup, "get_template", lambda x: used.add(x) or find(x))
    target = getattr(Target, f"for_{schedule}")(device.limits)
    assert all(outcome.passed for outcome in selftest(device, target, large=False))
    folder = Path(cl_kernels.__file__).with_name(schedule)
    assert {f"{schedule}/{path.name}" for path in folder.glob("*.mako")} <= used
