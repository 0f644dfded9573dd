"""Run under mpiexec by test_ranks.py. Each team size is tried on the first so many ranks."""

import numpy as np
from mpi4py import MPI

import pycl_net as pn

WORLD = MPI.COMM_WORLD
DEVICE = pn.device_for(WORLD)
RANDOM = np.random.default_rng(0)
# The last batch has one example, so two ranks have no share of it.
TRAIN = pn.Dataset(RANDOM.standard_normal((45, 2, 6, 6), np.float32), RANDOM.integers(3, size=45))
CHECK = pn.Dataset(RANDOM.standard_normal((400, 2, 6, 6), np.float32), RANDOM.integers(3, size=400))


def train(size, netdef, epochs=2, fitting=None, **options):
    team = WORLD.Split(int(WORLD.rank < size))
    result = None
    if WORLD.rank < size:
        loss = pn.CrossEntropy(class_weights=(1, 3, 2))
        net = pn.Net([pn.Input(2, 6, 6), *pn.netdef(netdef)], device=DEVICE, seed=0, loss=loss)
        augmentation = pn.Augmentation(shift=1, flip=True, contrast=0.2)
        trainer = pn.Trainer(
            net, pn.SGD(0.02, 0.9), 11, augmentation=augmentation, communicator=team, **options
        )
        measurers = [pn.measurers.Confusion(TRAIN), pn.measurers.Confusion(CHECK)]
        record = trainer.fit(TRAIN, CHECK, epochs, measurers=measurers, **fitting or {})[-1]
        result = np.concatenate([each.ravel() for each in net.weights().values()]), record
        assert all(np.array_equal(each, result[0]) for each in team.allgather(result[0]))
    return WORLD.bcast(result)


def assert_alike(first, second):
    np.testing.assert_allclose(second[0], first[0], atol=1e-4)
    for name in "train", "validation":
        np.testing.assert_allclose(second[1][f"{name}_loss"], first[1][f"{name}_loss"], 1e-4)
        assert second[1][f"{name}_confusion"] == first[1][f"{name}_confusion"]


PLAIN, NORMALIZED = "4c3-tanh-drop0.3-3n", "4c3-bn-tanh-3n"
alone = train(1, PLAIN)
assert_alike(alone, train(2, PLAIN))
assert_alike(alone, train(3, PLAIN))
train(3, PLAIN, 1, {"checkpoint": "run.checkpoint"})
assert_alike(alone, train(2, PLAIN, 2, {"checkpoint": "run.checkpoint", "resume": True}))
alone = train(1, NORMALIZED)
assert_alike(alone, train(3, NORMALIZED, sync_batch_norm=True))
assert not np.allclose(alone[0], train(3, NORMALIZED)[0], atol=1e-4)
print("alike")
