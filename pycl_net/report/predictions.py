"""Predictions as a table, CSV or JSON lines."""

import csv
import json
from collections.abc import Callable, Iterator
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from pycl_net.recipes import Detections, Predictions
from pycl_net.text import aligned, inert

_EXACT = "%.9g"
"""Enough digits to give back the same float32."""

Column = tuple[str, list[str]]


def _numbers(values: NDArray[np.float32], pattern: str) -> list[str]:
    return [pattern % value for value in values.tolist()]


def _label_column(predictions: Predictions, separator: str) -> Column:
    heading = "labels" if predictions.task == "multilabel" else "label"
    return heading, [separator.join(labels) for labels in predictions.labels()]


def _top_columns(
    predictions: Predictions, top: int, pattern: str, escape: Callable[[str], str] = str
) -> Iterator[Column]:
    names, probabilities = predictions.top(top)
    for rank, column in enumerate(probabilities.T):
        suffix = f"_{rank + 1}" if rank else ""
        yield f"label{suffix}", [escape(row[rank]) for row in names]
        yield f"probability{suffix}", _numbers(column, pattern)


def _output_columns(predictions: Predictions, pattern: str) -> Iterator[Column]:
    prefix = "value" if predictions.task == "regress" else "probability"
    for name, column in zip(predictions.names, predictions.values.T, strict=True):
        yield f"{prefix}_{name}", _numbers(column, pattern)


def _rows(columns: list[Column]) -> list[tuple[str, ...]]:
    return list(zip(*([heading, *cells] for heading, cells in columns), strict=True))


def write_table(predictions: Predictions, top: int | None, file: TextIO) -> None:
    columns = [("input", predictions.inputs)]
    if predictions.task == "regress":
        columns += _output_columns(predictions, "%.6g")
    elif predictions.task == "multilabel" and top is None:
        columns.append(_label_column(predictions, ", "))
    else:
        columns += _top_columns(predictions, top or 1, "%.4f")
    file.writelines(line + "\n" for line in aligned(_rows(columns)))


def write_csv(predictions: Predictions, top: int | None, file: TextIO) -> None:
    columns = [("input", list(map(inert, predictions.inputs)))]
    if top is not None:
        columns += _top_columns(predictions, top, _EXACT, inert)
    else:
        if predictions.task != "regress":
            heading, labels = _label_column(predictions, "|")
            columns.append((heading, list(map(inert, labels))))
        columns += ((inert(name), cells) for name, cells in _output_columns(predictions, _EXACT))
    csv.writer(file, lineterminator="\n").writerows(_rows(columns))


def write_jsonl(predictions: Predictions, top: int | None, file: TextIO) -> None:
    fields: dict[str, list[Any]] = {"input": predictions.inputs}
    if predictions.task == "classify":
        fields["label"] = [label for (label,) in predictions.labels()]
    elif predictions.task == "multilabel":
        fields["labels"] = predictions.labels()
    key = "values" if predictions.task == "regress" else "probabilities"
    fields[key] = predictions.values.tolist()
    if top is not None:
        names, probabilities = predictions.top(top)
        fields["top"] = [
            [{"label": name, "probability": value} for name, value in zip(*row, strict=True)]
            for row in zip(names, probabilities.tolist(), strict=True)
        ]
    file.writelines(
        json.dumps(dict(zip(fields, row, strict=True))) + "\n"
        for row in zip(*fields.values(), strict=True)
    )


FORMATS = {"table": write_table, "csv": write_csv, "jsonl": write_jsonl}


def write_detections(found: Detections, form: str, file: TextIO) -> None:
    """JSON has a line for each image. A table has one for each box, or for an image with none."""
    every = (
        (
            name,
            [(found.names[int(label)], score, corners) for label, score, *corners in rows.tolist()],
        )
        for name, rows in zip(found.inputs, found.boxes, strict=True)
    )
    if form == "jsonl":
        for name, boxes in every:
            listed = [{"label": x, "score": score, "xyxy": corners} for x, score, corners in boxes]
            file.write(json.dumps({"input": name, "boxes": listed}) + "\n")
        return
    text, rows = (
        inert if form == "csv" else str,
        [["input", "label", "score", "left", "top", "right", "bottom"]],
    )
    for name, boxes in every:
        cells = [
            [text(x), f"{score:.4f}", *(f"{n:.1f}" for n in corners)] for x, score, corners in boxes
        ]
        rows += ([text(name), *each] for each in cells or [[""] * 6])
    if form == "csv":
        csv.writer(file, lineterminator="\n").writerows(rows)
    else:
        file.writelines(line + "\n" for line in aligned(rows, right=range(2, 7)))
