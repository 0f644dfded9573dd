import contextlib
import io

import numpy as np
import pytest
import torch
from comparison import assert_close, make_net, stack
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torch.nn import functional

import pycl_net as pn
from pycl_net.data import boxes
from pycl_net.graph import BATCH, Shape
from pycl_net.layers import detection
from pycl_net.layers.moves import move_boxes
from pycl_net.training import precision
from pycl_net.trials import reference


def draw_boxes(random, images, most=6, classes=3):
    def one(count):
        low = random.uniform(0, 0.7, (count, 2))
        corners = np.column_stack([low, low + random.uniform(0.05, 0.3, (count, 2))])
        return boxes.centred(random.integers(classes, size=count), corners)

    return boxes.as_boxes(one(count) for count in random.integers(0, most + 1, images))


def in_order(rows):
    return rows[np.lexsort(rows.round(3).T)]


AUGMENTATIONS = st.builds(
    pn.Augmentation,
    shift=st.integers(0, 9),
    crop=st.sampled_from([1, 0.6]),
    scale=st.sampled_from([0, 0.3]),
    flip=st.booleans(),
    vertical_flip=st.booleans(),
)


@given(st.integers(0, 10**6), st.integers(1, 7), st.integers(1, 9), AUGMENTATIONS)
def test_encoding_then_decoding_returns_the_boxes(seed, rows, columns, augmentation):
    random, loss, image = np.random.default_rng(seed), pn.Detection(3, 6), Shape(BATCH, 1, 37, 50)
    shape = Shape(BATCH, loss.channels, rows, columns)
    y = move_boxes(draw_boxes(random, 4), augmentation.draw(random, 4, image), image)
    truth = loss.encode(y, shape).astype(float)
    offsets = truth[:, 1:3].clip(1e-9, 1 - 1e-9)
    scores = 30.0 * (truth[:, 5:] == np.arange(3)[:, None, None])
    perfect = np.concatenate(
        [60 * truth[:, :1] - 30, np.log(offsets / (1 - offsets)), truth[:, 3:5], scores], 1
    )
    (grids,) = reference.evaluate([loss.predictions(pn.graph.feed("x", shape))], {"x": perfect}, 4)
    for found, own in zip(detection.decode(grids, 0.5, 1), y, strict=True):
        np.testing.assert_allclose(
            in_order(boxes.centred(found[:, 0], found[:, 2:])), in_order(own), atol=1e-5
        )


def test_boxes_move_with_their_pixels(device):
    random, x = np.random.default_rng(0), np.zeros((100, 1, 40, 60), np.float32)
    corners = random.integers(0, 28, (100, 2)) * [1.5, 1] // 1
    corners = np.column_stack([corners, corners + np.array([16, 12])]).astype(int)
    for image, (left, top, right, bottom) in zip(x, corners, strict=True):
        image[0, top:bottom, left:right] = 1
    data = pn.Dataset(x, boxes=boxes.centred(np.zeros(100), corners / [60, 40, 60, 40])[:, None])
    net = pn.Net(stack((1, 40, 60), "6c4s4"), device=device, loss=pn.Detection())
    augmentation = pn.Augmentation(shift=12, crop=0.7, scale=0.3, flip=True, vertical_flip=True)
    images, moved = pn.Trainer(net, pn.SGD(), augmentation=augmentation).augmented(data)
    assert 50 < sum(map(len, moved)) < 100
    for image, rows in zip(images[:, 0] > 0.5, moved, strict=True):
        if len(rows):
            down, across = np.nonzero(image)
            seen = across.min(), down.min(), across.max() + 1, down.max() + 1
            np.testing.assert_allclose(boxes.corners(rows)[0] * [60, 40, 60, 40], seen, atol=1)


def torch_loss(outputs, y, slots):
    count, _, height, width = outputs.shape
    grid, total = outputs.reshape(count, -1, slots, height, width), 0
    present = torch.zeros_like(grid[:, 0])
    for image, rows in enumerate(y):
        for label, x, y, w, h in sorted(rows.tolist(), key=lambda row: row[3] * row[4]):
            column, row = int(x * width), int(y * height)
            if (slot := int(present[image, :, row, column].sum())) < slots:
                present[image, slot, row, column], own = 1, grid[image, :, slot, row, column]
                wanted = torch.tensor(
                    [x * width - column, y * height - row, np.log(w * width), np.log(h * height)]
                )
                total += 5 * (torch.cat([own[1:3].sigmoid(), own[3:5]]) - wanted).square().sum()
                total += functional.cross_entropy(own[5:], torch.tensor(int(label)))
    return (
        total + functional.binary_cross_entropy_with_logits(grid[:, 0], present, reduction="sum")
    ) / count


@pytest.mark.parametrize("forced", [{"gpu": False}, {"gpu": True}], ids=["cpu", "gpu"])
def test_the_loss_and_its_gradient_are_pytorchs(device, forced):
    random = np.random.default_rng(0)
    x, y = random.standard_normal((9, 4, 2, 3), np.float32), draw_boxes(random, 9, most=9)
    net = make_net(device, stack((4, 2, 3), "16c1"), forced, loss=pn.Detection(3, 2))
    assert detection.assign(y, net.output_shape)[3].max() >= 2
    weights = [torch.tensor(each).double().requires_grad_() for each in net.weights().values()]
    theirs = torch_loss(functional.conv2d(torch.tensor(x).double(), *weights), y, 2)
    theirs.backward()
    assert_close(float(pn.Trainer(net, pn.SGD(1), 9).step(x, y)), theirs)
    for ours, before in zip(net.weights().values(), weights, strict=True):
        assert_close(before.detach().numpy() - ours, before.grad)


def test_suppression():
    def row(left):
        return [left, 0, left + 10, 10]

    corners = np.array([row(0), row(3), row(6), row(0), row(40)], float)
    # The second goes, and so cannot take the third with it. The fourth is of another class.
    labels = np.array([0, 0, 0, 1, 0])
    assert detection.suppress(corners, labels, 0.45).tolist() == [True, False, True, True, True]
    assert detection.suppress(corners, labels, 0.2).tolist() == [True, False, False, True, True]
    assert detection.suppress(corners, labels, 0.6).all()


@given(st.integers(0, 10**6))
def test_average_precision_is_cocos(seed):
    random = np.random.default_rng(seed)
    truth, found = draw_boxes(random, 12, classes=2), []
    for own, false in zip(truth, draw_boxes(random, 12), strict=True):
        rows = np.concatenate([own[1:], own[::2], false])
        corners = boxes.corners(rows) + random.normal(0, 0.008, (len(rows), 4))
        guesses = np.column_stack([rows[:, 0], random.random(len(rows)), corners])
        found.append(guesses[np.argsort(-guesses[:, 1])])
    counts = np.bincount(np.concatenate(truth)[:, 0].astype(int), minlength=3)
    ours = precision.figures(list(map(precision.match, found, truth)), counts)

    def entry(image, label, corners, **more):
        box = [*corners[:2], *(corners[2:] - corners[:2])]
        return {"image_id": image, "category_id": int(label), "bbox": box, **more}

    known = [
        entry(n, row[0], boxes.corners(row), area=1, iscrowd=0)
        for n, each in enumerate(truth)
        for row in each
    ]
    with contextlib.redirect_stdout(io.StringIO()):
        coco = COCO()
        coco.dataset = {
            "info": {},
            "images": [{"id": n} for n in range(12)],
            "categories": [{"id": n} for n in range(3)],
            "annotations": [each | {"id": n} for n, each in enumerate(known, 1)],
        }
        coco.createIndex()
        results = [
            entry(n, row[0], row[2:], score=row[1]) for n, each in enumerate(found) for row in each
        ]
        theirs = COCOeval(coco, coco.loadRes(results), "bbox")
        theirs.evaluate()
        theirs.accumulate()
        theirs.summarize()
    assert [ours["map"], ours["map50"]] == pytest.approx(theirs.stats[:2])
    assert ours["classes"]["ap50"][1] == pytest.approx(
        theirs.eval["precision"][0, :, 1, 0, -1].mean()
    )


@pytest.mark.parametrize("count", [60, 400])
def test_suppression_is_the_greedy_one(count):
    random = np.random.default_rng(count)
    low, labels, kept = random.random((count, 2)), random.integers(3, size=count), []
    corners = np.column_stack([low, low + 0.3])
    for number, label in enumerate(labels):
        rivals = [other for other in kept if labels[other] == label]
        if (boxes.overlaps(corners[[number]], corners[rivals]) <= 0.45).all():
            kept.append(number)
    assert np.flatnonzero(detection.suppress(corners, labels, 0.45)).tolist() == kept
