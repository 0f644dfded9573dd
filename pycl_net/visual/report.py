"""A run's page: one file with all its pictures inside, written again after each epoch."""

import functools
import os
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from pycl_net import markup
from pycl_net.atomic import writable, write_atomically
from pycl_net.data import Dataset, boxes
from pycl_net.layers import Convolution
from pycl_net.training import Callback, Epoch, History, Trainer, measure
from pycl_net.visual import drawing
from pycl_net.visual.samples import QuietConfusion, Samples

_INPUTS, _INPUTS_WITH_BOXES, _FILTERS = 24, 6, 64


class Tile(NamedTuple):
    source: str
    """Empty for an example that is no image."""
    lines: tuple[str, ...] = ()
    name: str = ""


class Report(Callback):
    """Give it the sets that `fit` gets. Mistakes are those on `validate`, if there is one."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        trainer: Trainer,
        train: Dataset,
        validate: Dataset | None = None,
        *,
        command: str = "",
    ) -> None:
        self._trainer, self._net, self._command = trainer, trainer.net, command
        self.path = writable("the report", path) if trainer.team.leads else None
        self._given, self._set = train, "training" if validate is None else "validation"
        judged = train if validate is None else validate
        self._samples, self._confusion = Samples(judged), QuietConfusion(judged)
        self.measurers = [self._samples, *[self._confusion] * (self._net.task == "classify")]
        self._written = False

    def on_start(self, history: History) -> None:
        self._history = history
        self._train, self._judged = map(self._net.check_data, (self._given, self._samples.data))

    def on_epoch(self, record: Epoch) -> None:
        if self.path is not None:
            page = markup.render("report", **self._parts(record))
            write_atomically(self.path, page.encode(errors="replace"))
            self._written = True

    def on_finish(self) -> None:
        # A run that was resumed after its last epoch has measured nothing.
        if self.path is not None and self._history and not self._written:
            measure(self._net, self._judged, self.measurers)
            self.on_epoch(self._history[-1])

    def _parts(self, record: Epoch) -> dict[str, Any]:
        net = self._net
        return {
            "title": self._train.name,
            "command": self._command,
            "device": str(net.device),
            "task": net.task,
            "names": net.class_names,
            "record": record,
            "seconds": sum(each["seconds"] for each in self._history),
            "examples": len(self._train),
            "judged": self._set,
            "curves": markup.curves(self._history),
            "layers": markup.table(net.stack.table(), "", (2, 3, 4)),
            "confusion": self._confusion.latest,
            "points": self._samples.latest.get("points"),
            "mistakes": [self._mistake(*each) for each in self._samples.latest.get("worst", ())],
            "detections": [
                self._detection(*each) for each in self._samples.latest.get("boxes", ())
            ],
            "inputs": self._inputs,
            "first_layer": self._filters(),
        }

    @property
    def _has_images(self) -> bool:
        return min(self._net.shape[1:]) > 1

    @functools.cached_property
    def _shown(self) -> Dataset:
        count = min(len(self._train), _INPUTS_WITH_BOXES if self._net.task == "detect" else _INPUTS)
        return self._train.subset(
            np.sort(np.random.default_rng(0).permutation(len(self._train))[:count])
        )

    @functools.cached_property
    def _limits(self) -> tuple[float, float]:
        x = self._shown.x[:]
        return float(x.min()), float(x.max())

    def _picture(self, example: Any) -> Image.Image:
        return drawing.picture(example, self._limits)

    def _boxed(self, example: Any, rows: Any, *, centred: bool) -> str:
        image = drawing.enlarged(self._picture(example))
        image = (
            image.resize((2 * image.width, 2 * image.height)) if max(image.size) < 320 else image
        )
        corners = (boxes.corners(rows) if centred else rows[:, -4:]) * (image.size * 2)
        boxed = drawing.with_boxes(
            image, np.column_stack([rows[:, :-4], corners]), self._net.class_names
        )
        return drawing.address(boxed)

    @functools.cached_property
    def _inputs(self) -> list[Tile]:
        if not self._has_images:
            return []
        pairs, names = (
            zip(*self._trainer.augmented(self._shown), strict=True),
            self._net.class_names,
        )
        if self._net.task == "detect":
            return [Tile(self._boxed(x, y, centred=True)) for x, y in pairs]
        labelled = self._shown.has_labels and self._net.task == "classify"
        return [
            Tile(drawing.address(self._picture(x)), (names[y],) if labelled else ())
            for x, y in pairs
        ]

    def _mistake(self, _: float, row: float, output: float, predicted: float, truth: float) -> Tile:
        names, (name,) = self._net.class_names, self._judged.inputs(np.array([int(row)]))
        lines: tuple[str, ...] = names[int(output)], f"said {predicted:.5g}", f"is {truth:.5g}"
        if self._net.task == "classify":
            lines = f"said {names[int(output)]}, {predicted:.0%}", f"is {names[int(truth)]}"
        source = (
            drawing.address(self._picture(self._judged.x[int(row)])) if self._has_images else ""
        )
        return Tile(source, lines, name)

    def _detection(self, row: int, found: list[list[float]]) -> tuple[Tile, Tile]:
        example, (name,) = self._judged.x[row], self._judged.inputs(np.array([row]))
        return (
            Tile(self._boxed(example, self._judged.targets()[row], centred=True), ("truth",), name),
            Tile(
                self._boxed(example, np.reshape(found, (-1, 6)), centred=False),
                ("prediction",),
                name,
            ),
        )

    def _filters(self) -> list[Tile]:
        net = self._net
        first = next((row for row in net.stack.rows if row.parameters), None)
        if first is None or not self._has_images:
            return []
        weights = net.weights().get(f"{net.members[0].prefix}{first.name}.weight")
        if weights is None or not (
            isinstance(first.layer, Convolution) or weights[0].size == np.prod(net.shape)
        ):
            return []
        filters = (weights if weights.ndim == 4 else weights.reshape(-1, *net.shape))[:_FILTERS]
        return [
            Tile(drawing.address(drawing.picture(x, (-abs(x).max(), abs(x).max()))))
            for x in filters
        ]
