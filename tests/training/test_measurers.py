import numpy as np
import pytest
import torch
from comparison import assert_close, draw_batch, make_net, stack
from reference import Reference
from sklearn import metrics

import pycl_net as pn
from pycl_net import measurers
from pycl_net.graph.differentiate import RULES
from pycl_net.runtime import Launch

DENSE = stack((7,), "5n-tanh-6n")
IMAGES = stack((2, 8, 8), "3c3-tanh-mp2-4n")


@pytest.fixture(scope="module")
def net(device):
    return make_net(device, DENSE)


@pytest.fixture(scope="module")
def data(net):
    x, y = draw_batch(net, 300)
    return pn.Dataset(x, y % 5)


def five(data):
    kinds = measurers.Loss, measurers.Accuracy, measurers.Confusion, measurers.SquaredError
    return [*(kind(data) for kind in kinds), measurers.TopK(data, 3)]


def test_the_figures_are_scikit_learns(net, data, tmp_path):
    figures = pn.measure(net, data, [*five(data), measurers.Outputs(data, tmp_path / "o.npy")])
    odds, every = net.predict(data), list(range(6))
    said, confusion = odds.argmax(1), figures["confusion"]
    np.testing.assert_array_equal(np.load(tmp_path / "o.npy"), odds)
    assert figures["loss"] == pytest.approx(metrics.log_loss(data.y, odds, labels=every))
    assert figures["accuracy"] == metrics.accuracy_score(data.y, said)
    assert figures["top3"] == metrics.top_k_accuracy_score(data.y, odds, k=3, labels=every)
    assert confusion["matrix"] == metrics.confusion_matrix(data.y, said, labels=every).tolist()
    scores = {
        "precision": metrics.precision_score,
        "recall": metrics.recall_score,
        "iou": metrics.jaccard_score,
    }
    for name, score in scores.items():
        theirs = score(data.y, said, labels=every, average=None, zero_division=0)
        assert confusion[name] == pytest.approx(theirs)
        assert confusion[f"mean_{name}"] == pytest.approx(theirs[:5].mean())


def test_errors_are_in_the_targets_units(device):
    net = make_net(device, stack((7,), "2n"), loss=pn.SquaredError(centre=(1, 2), spread=(3, 40)))
    data = pn.Dataset(*draw_batch(net, 150))
    figures = pn.measure(net, data, [measurers.SquaredError(data), measurers.AbsoluteError(data)])
    assert figures["mse"] == pytest.approx(metrics.mean_squared_error(data.y, net.predict(data)))
    assert figures["mae"] == pytest.approx(metrics.mean_absolute_error(data.y, net.predict(data)))
    with pytest.raises(pn.SettingError, match="Confusion measures nets that classify"):
        pn.measure(net, data, [measurers.Confusion(data)])


def test_five_measurers_cost_one_forward_pass(net, data, monkeypatch):
    pn.measure(net, data, five(data))
    launches, launch = [], Launch.__call__
    monkeypatch.setattr(Launch, "__call__", lambda self: launches.append(self) or launch(self))
    pn.measure(net, data, five(data))
    # Three batches, and each kernel once for each.
    assert {launches.count(each) for each in launches} == {3}
    assert len(launches) == 3 * len(
        next(x for key, x in net.runner.plans.items() if key[0][-1] is True).labels
    )


def test_hooks_and_several_sets(device, data, tmp_path):
    class Calls(pn.Measurer):
        def on_start(self):
            self.calls = ["start"]

        def on_batch(self, batch):
            self.calls.append(len(batch.rows))
            self.totals["sum"] += batch.predictions.max(1).sum()

        def on_epoch(self):
            self.calls.append("epoch")
            return {"confidence": self.totals["sum"] / self.examples}

        def on_finish(self):
            self.calls.append("finish")

    net, near, far = make_net(device, DENSE), data.head(100), data.head(90)
    own = [Calls(data), Calls(far), measurers.Outputs(data, tmp_path / "o.npy")]
    history = pn.Trainer(net, pn.SGD(0), 128).fit(
        data, {"near": near, "far": far}, 2, measurers=own
    )
    assert own[0].calls == ["start", *[128, 128, 44, "epoch"] * 2, "finish"]
    assert own[1].calls == ["start", *[90, "epoch"] * 2, "finish"]
    record, odds = history[-1], net.predict(data)
    assert record["train_confidence"] == pytest.approx(odds.max(1).mean())
    assert record["far_confidence"] == pytest.approx(odds[:90].max(1).mean())
    assert record["validation_loss"] == record["near_loss"] != record["far_loss"]
    assert_close(np.load(tmp_path / "o.npy"), odds)
    assert "<svg" in history._repr_html_()
    assert "dense1" in net._repr_html_()


def test_views_are_the_mean_of_separate_predictions(device):
    net = make_net(device, stack((2, 9, 8), "rp5-4n"))
    plain = pn.Net([pn.Input(2, 5, 5), *net.layers[2:]], device=device, weights=net.weights())
    x, y = draw_batch(net, 20)
    corners = [(2, 1), (0, 0), (0, 3), (4, 0), (4, 3)]
    grid = [(top, left) for top in (0, 2, 4) for left in (0, 1, 3)]
    for views, places in ("corners,mirror", corners), ("grid", grid), ("mirror", corners[:1]):
        crops = [x[:, :, top : top + 5, left : left + 5] for top, left in places]
        crops += [crop[..., ::-1] for crop in crops if "mirror" in views]
        mean = np.mean([plain.predict(crop) for crop in crops], 0)
        assert_close(net.predict(x, views=views), mean)
    assert_close(
        net.evaluate(pn.Dataset(x, y), views="mirror").loss, -np.log(mean[np.arange(20), y]).mean()
    )


def test_without_a_patch_layer_crops_are_enlarged(device):
    net = make_net(device, IMAGES)
    x, _ = draw_batch(net, 20)

    def crop(down, across):
        affine = torch.tensor([[7 / 8, 0, across / 8], [0, 7 / 8, down / 8]]).expand(20, 2, 3)
        grid = torch.nn.functional.affine_grid(affine, x.shape, align_corners=False)
        return torch.nn.functional.grid_sample(torch.tensor(x), grid, "bilinear", "border", False)

    crops = [crop(*place).numpy() for place in [(0, 0), (-1, -1), (-1, 1), (1, -1), (1, 1)]]
    assert_close(net.predict(x, views="corners"), np.mean(list(map(net.predict, crops)), 0))


def test_features_and_gradients_are_pytorchs(device):
    net = make_net(device, IMAGES)
    (x, _), theirs = draw_batch(net, 20), Reference(IMAGES, net.weights())
    inputs = torch.tensor(x).double().requires_grad_()
    scores = theirs(inputs).flatten(1)
    entropy = torch.distributions.Categorical(logits=scores).entropy()
    for label, of, quantity in (
        (2, "class", scores[:, 2]),
        (None, "class", scores.amax(1)),
        (None, "entropy", entropy),
    ):
        (gradient,) = torch.autograd.grad(quantity.sum(), inputs, retain_graph=True)
        assert_close(net.input_gradients(x, label, of=of), gradient)
    ((first, second),) = net.feature_batches(x, [1, "activation2"])
    weights = [torch.tensor(each) for each in net.weights().values()]
    assert_close(first, torch.nn.functional.conv2d(torch.tensor(x), *weights[:2]))
    assert_close(second, np.tanh(first))
    assert len(net.plans()[-1].labels) < 4


def test_gradcheck_passes_a_right_net_and_catches_a_wrong_rule(device, monkeypatch):
    net = pn.Net(stack((2, 8, 8), "4c3z-bn-relu-mp2-drop0.2-6n-tanh-3n"), device=device, seed=0)
    assert max(check.error for check in pn.gradcheck(net)) < 1e-3
    monkeypatch.setitem(RULES, "tanh", (lambda g, y, x: g * (1 - 0.9 * y * y),))
    verdicts = {check.name: check.passed for check in pn.gradcheck(net)}
    assert (
        verdicts["convolution1.weight"],
        verdicts["dense6.bias"],
        verdicts["dense8.weight"],
    ) == (False, False, True)
