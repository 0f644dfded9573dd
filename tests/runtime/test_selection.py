"""Ranking, selection and advice, on an imagined machine that has every kind of device."""

import platform
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pycl_net.errors import DeviceError
from pycl_net.runtime.advice import installation_advice
from pycl_net.runtime.records import POCL_PLATFORM, DeviceRecord, Kind, rank
from pycl_net.runtime.selection import select

BEST_FIRST = [
    DeviceRecord(name=name, platform=platform_name, kind=kind, driver=driver, memory=2**30)
    for name, platform_name, kind, driver in [
        ("gfx1030", "AMD Accelerated Parallel Processing", Kind.DISCRETE_GPU, "3602.0"),
        ("GeForce RTX 3060", "NVIDIA CUDA", Kind.DISCRETE_GPU, "550.54"),
        ("Iris Xe", "Intel(R) OpenCL Graphics", Kind.INTEGRATED_GPU, "24.09"),
        ("Core i7", "Intel(R) OpenCL", Kind.CPU, "2026.22"),
        ("pthread-Core i7", POCL_PLATFORM, Kind.CPU, "3.1+debian"),
        ("pthread-Core i7", POCL_PLATFORM, Kind.CPU, "3.0-rc2"),
        ("FPGA Emulation Device", "Intel(R) FPGA Emulation", Kind.OTHER, "2026.22"),
    ]
]


def choose(selector=None, gpu_index=None, broken=(), machine=BEST_FIRST):
    records = list(rank((record, None) for record in machine))

    def diagnose(record):
        return "it aborts" if record.number in broken else None

    return select(records, selector, gpu_index, diagnose).number


@given(st.permutations(range(len(BEST_FIRST))))
def test_ranking_does_not_depend_on_the_order_found(order):
    ranked = rank((BEST_FIRST[position], position) for position in order)
    assert list(ranked.values()) == [record.number for record in ranked] == list(range(7))
    assert [record.gpu_index for record in ranked] == [0, 1, 2, None, None, None, None]


@pytest.mark.parametrize(
    ("selector", "number"),
    [
        (None, 0),
        ("cpu", 3),
        ("CPU", 3),
        ("gpu", 0),
        (0, 0),
        (5, 5),
        ("4", 4),
        ("rtx 3060", 1),
        ("nvidia", 1),
        ("intel", 2),
        ("pocl", 4),
        ("Portable", 4),
    ],
)
def test_selector(selector, number):
    assert choose(selector) == number


def test_gpu_index():
    assert choose(gpu_index=2) == 2


def test_broken_devices_are_skipped_with_their_diagnosis(caplog):
    assert choose(broken={0, 1, 2}) == 3
    assert len(caplog.messages) == 3
    assert "GeForce" in caplog.messages[1]
    assert "it aborts" in caplog.messages[1]


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"gpu_index": 3}, "no GPU with index 3"),
        ({"gpu_index": -1}, "no GPU with index -1"),
        ({"gpu_index": 0, "machine": BEST_FIRST[3:]}, "no GPU with index 0"),
        ({"gpu_index": 1, "broken": {1}}, "GeForce.*it aborts"),
        ({"selector": "nvidia", "broken": {1}}, "GeForce.*it aborts"),
        ({"selector": "voodoo"}, "(?s)No device matches 'voodoo'.*1: GeForce"),
        ({"selector": 7}, "No device matches 7"),
        ({"selector": "cpu", "gpu_index": 0}, "not both"),
        ({"machine": []}, "No OpenCL device was found.*To use"),
        ({"broken": range(7)}, "(?s)it aborts.*To use"),
    ],
)
def test_refusal(request_, message):
    with pytest.raises(DeviceError, match=message):
        choose(**request_)


@pytest.mark.parametrize(
    ("system", "machine", "tool", "wanted", "unwanted"),
    [
        ("Linux", "x86_64", "dnf", "[cpu]", "apt-get"),
        ("Linux", "aarch64", "apt-get", "apt-get install pocl-opencl-icd", "[cpu]"),
        ("Linux", "aarch64", None, "conda-forge", "sudo"),
        ("Windows", "AMD64", None, "[cpu]", "PoCL"),
        ("Darwin", "x86_64", None, "conda-forge", "[cpu]"),
    ],
)
def test_advice_suits_the_system(monkeypatch, system, machine, tool, wanted, unwanted):
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(platform, "machine", lambda: machine)
    monkeypatch.setattr(shutil, "which", lambda name: name == tool)
    assert wanted in installation_advice()
    assert unwanted not in installation_advice()


def test_ranks_take_alike_gpus_in_turn_and_try_no_other():
    records = list(rank((record, None) for record in [BEST_FIRST[1]] * 3 + BEST_FIRST[2:]))
    tried = []
    chosen = [select(records, None, None, tried.append, turn) for turn in range(5)]
    assert [record.number for record in chosen] == [0, 1, 2, 0, 1]
    assert tried == chosen
