"""Predict a column of numbers with a net of your own, and stop when it no longer improves.

python table.py FILE.csv COLUMN
"""

import sys

import pycl_net as pn


def main(path: str, target: str) -> float:
    """Returns the mean error, in the target's units, on the rows that were held out."""
    train, validate = pn.split(pn.load_dataset(path, target=target, task="regress"), 0.2)
    layers = [pn.Input(*train.shape), pn.Normalization.fit(train), *pn.netdef("64n-silu-1n")]
    net = pn.Net(layers, loss=pn.Huber.fit(train), seed=0)
    trainer = pn.Trainer(net, pn.AdamW(0.01, weight_decay=0.1), batch_size=32)
    trainer.fit(train, validate, epochs=200, patience=10)
    net.save("table.safetensors")  # pycl-predict now takes files with the same columns
    return pn.measure(net, validate, [pn.measurers.AbsoluteError(validate)])["mae"]


if __name__ == "__main__":
    print(f"Mean error: {main(*sys.argv[1:]):.4g}")
