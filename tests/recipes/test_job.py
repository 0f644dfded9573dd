import shutil

import numpy as np
import pytest

import pycl_net as pn
from pycl_net.recipes import Job, SaveError, Settings

X = np.random.default_rng(0).normal(size=(128, 4))


@pytest.fixture
def job(tmp_path):
    def make(y, validate=None, **settings):
        settings = Settings(output=tmp_path / "model", seed=0, **settings)
        return Job(settings, (pn.Dataset(X, y), validate))

    return make


def test_balanced_weights_make_the_classes_count_alike(job):
    loss = job([0] * 96 + [2] * 32, netdef="4n", class_weights="balanced").net.loss
    assert loss.class_weights == pytest.approx((64 / 96, 1, 2, 1))


def test_a_training_set_may_be_given_alone_but_not_as_a_path(tmp_path):
    data = pn.Dataset(X, X.argmax(1))
    assert len(Job(Settings(output=tmp_path / "model"), data).train) == len(X)
    with pytest.raises(pn.SettingError, match="a path is needed"):
        Job(Settings(output=tmp_path / "model", train=data))


def test_whole_numbers_can_be_regressed(job):
    loss = job([10, 30] * 64, task="regress", loss="huber", huber_delta=2).net.loss
    assert loss == pn.Huber(2, centre=(20,), spread=(10,))


@pytest.mark.parametrize("y", [X > 0, X.argmax(1)], ids=["several", "class numbers"])
def test_multilabel_learns(job, y):
    assert job(y, task="multilabel").run()[-1]["train_accuracy"] > 0.95


def test_an_interrupted_run_leaves_its_best_epoch(job, tmp_path):
    losses = []

    class Interrupt(pn.Callback):
        def on_epoch(self, record):
            losses.append(record["validation_loss"])
            if len(losses) == 6:
                raise KeyboardInterrupt

    contrary = pn.Dataset(X, X.argmin(1))
    with pytest.raises(KeyboardInterrupt):
        job(X.argmax(1), contrary, patience=9).run([Interrupt()])
    assert pn.load(tmp_path / "model").evaluate(contrary).loss == min(losses) < losses[-1]


def test_a_folder_that_vanishes_fails_the_run(job, tmp_path):
    class Remove(pn.Callback):
        def on_start(self, history):
            shutil.rmtree(tmp_path)

    with pytest.raises(SaveError, match="epoch 1"):
        job(X.argmax(1)).run([Remove()])


@pytest.mark.parametrize(("rate", "warns"), [(0.05, False), (1e5, True)])
def test_a_loss_that_blows_up_but_stays_finite_is_pointed_out(job, caplog, rate, warns):
    job(np.arange(128) % 4, netdef="4n", learning_rate=rate, epochs=3).run()
    assert ("the net is not learning" in caplog.text) == warns
