import itertools
import logging
from dataclasses import replace

import pytest
from click.testing import CliRunner
from comparison import assert_close, draw_batch, make_net, make_target, stack

import pycl_net as pn
from pycl_net.cli.net import main
from pycl_net.recipes import benchmark
from pycl_net.trials import tuning, winners

LAYERS = stack((3, 6, 6), "4c3z")
BENCH = ["bench", "--netdef", "3n", "--input", "5", "--batch-size", "20"]


@pytest.fixture(autouse=True)
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(winners, "path_for", lambda _: tmp_path / "tuning" / "device.json")
    monkeypatch.setattr(benchmark, "_SECONDS", 0)
    return tmp_path / "tuning" / "device.json"


def predicting(device, **forced):
    net = make_net(device, LAYERS, forced, loss=pn.SquaredError())
    values = net.predict(draw_batch(net, 16)[0])
    (plan,) = net.plans()
    ((wanted, names),) = plan.offers.items()
    return plan, wanted, names, values


@pytest.mark.parametrize("gpu", [False, True])
def test_a_winner_changes_the_kernel_and_a_stale_one_is_ignored(device, gpu):
    plan, wanted, names, values = predicting(device, gpu=gpu)
    tuned, *_, tuned_values = predicting(device, gpu=gpu, tuned={str(wanted): names[-1]})
    assert tuned.source != plan.source
    assert_close(tuned_values, values)
    assert predicting(device, gpu=gpu, tuned={str(wanted): "gone"})[0].source == plan.source


def test_the_fastest_right_choice_wins(device, monkeypatch, caplog):
    _, wanted, names, _ = predicting(device, winograd=False)
    times, errors = dict(zip(names[1:], (0.99, 0.1, 0.5), strict=False)), itertools.count()
    measure = tuning.largest_error
    monkeypatch.setattr(tuning, "_seconds", lambda x: times.get(x.target.tuned[str(wanted)], 1))
    monkeypatch.setattr(tuning, "largest_error", lambda *x: measure(*x) + (next(errors) == 2))
    with caplog.at_level(logging.WARNING, "pycl_net"):
        assert tuning.fastest(device, make_target(device, {"winograd": False}), wanted) == names[3]
    assert "wrong results" in caplog.text


def run(*arguments, status=0):
    result = CliRunner().invoke(main, [*BENCH, *arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_bench_times_a_net_and_stores_nothing(path):
    name, batch, step, rate, *_ = run().stdout.splitlines()[-1].split()
    assert (name, batch) == ("custom", "20")
    assert float(rate.replace(",", "")) == pytest.approx(20e3 / float(step), rel=0.05)
    assert not path.exists()
    assert "as in 3x32x32" in run("--input", "3by3", status=2).stderr


@pytest.mark.parametrize(("tuned_seconds", "kept"), [(0.5, True), (2, False)])
def test_tuning_is_kept_only_if_the_net_gains(device, monkeypatch, path, tuned_seconds, kept):
    measure = benchmark.measure

    def timed(device, workload, target):
        seconds = tuned_seconds if target.tuned else 1
        return replace(measure(device, workload, target), step=seconds, prediction=seconds)

    monkeypatch.setattr(benchmark, "measure", timed)
    assert "tuned" in run("--tune").stdout
    assert bool(pn.Net(LAYERS, device=device).target.tuned) == kept
    run("--forget")
    assert not path.exists()


@pytest.mark.parametrize("content", [b"{", b"[1]", b"\xff", b"3"])
def test_a_damaged_file_is_ignored(device, path, caplog, content):
    path.parent.mkdir()
    path.write_bytes(content)
    assert winners.load(device) == {}
    assert str(path) in caplog.text
